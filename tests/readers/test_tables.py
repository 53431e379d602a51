import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.readers.reading import read, saved
from trajseg_db.errors import InputError
from trajseg_db.readers.formats import delimited

CLEAN = """id,time,lon,lat,label,depth
007,2020-03-20 10:00:00,-1.5,50.25,On foot,1234.5
007,2020-03-20 10:01:00,-1.25,50.5,On foot,2.5
007,2020-03-20 10:02:00,1.125,50.75,On foot,
08,2020-03-20 10:00:00,2.5,51.5,Bus,7.25
"""
HEAD, *ROWS = CLEAN.splitlines()
FIXES = [
    ("007", "2020-03-20 10:00:00", -1.5, 50.25, "On foot"),
    ("007", "2020-03-20 10:01:00", -1.25, 50.5, "On foot"),
    ("007", "2020-03-20 10:02:00", 1.125, 50.75, "On foot"),
    ("08", "2020-03-20 10:00:00", 2.5, 51.5, "Bus"),
]
AS_SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "titles": "sep=,\nTracks of March, by time\nExported,2020-04-01,,,,\n\n" + CLEAN,
    "units": "\n".join([HEAD, ",UTC,degrees east,degrees north,,m", *ROWS]),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n,,,,,\n  \n"),
    "header case": CLEAN.replace("id,time,lon,lat,label", "ID,TIME,Longitude (deg),LAT,Label"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": "\n".join(", ".join(f'"{c}"' for c in r.split(",")) for r in [HEAD, *ROWS]),
    "trailing separators": HEAD + "\n" + ",,\n".join(ROWS) + ",\n",
    "reversed": "\n".join([HEAD, *ROWS[::-1]]),
    "label spellings": CLEAN.replace("On foot,2", "ON  FOOT,2"),
    "0 to 360": CLEAN.replace("-1.5", "358.5").replace("-1.25", "358.75"),
    "hemispheres": CLEAN.replace("-1.5", "1.5W").replace("50.25", "50°15'00\"N"),
    "degrees west": CLEAN.replace("lon", "Longitude (°W)").replace(":00,", ":00,-").replace("--", ""),
    "date and clock apart": CLEAN.replace("time", "date,time").replace("20 10", "20,10"),
    "clock as digits": CLEAN.replace("time", "date,time").replace("-03-20 10:", "0320,10").replace(":", ""),
    "calendar columns": CLEAN.replace("time", "year,month,day,hour,minute")
    .replace("-03-20 10:", ",3,20,10,")
    .replace(":00", ""),
    "zone in the header": CLEAN.replace("time", "Time (EST)").replace(" 10:", " 05:"),
    "place in the header": CLEAN.replace("time", "Time (Europe/Paris)").replace(" 10:", " 11:"),
    "french clock": CLEAN.replace("time", "date,heure").replace(" 10:", ",10h").replace(":00", ""),
    "not available": CLEAN.replace("foot,\n", "foot,NA\n"),
    "missing code": CLEAN.replace("foot,\n", "foot,-9999\n"),
}


@pytest.mark.parametrize("text", AS_SAVED.values(), ids=AS_SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, text):
    result = read(saved(tmp_path, text))
    assert result.fixes == FIXES
    assert result.cells == [{"depth": 1234.5}, {"depth": 2.5}, {}, {"depth": 7.25}]
    assert (result.imported.n_rows, result.rejected) == (4, [])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_its_name(tmp_path, encoding):
    path = saved(tmp_path, CLEAN.replace("Bus", "Vélo"), encoding=encoding)
    with pytest.raises(InputError, match="--encoding"):
        read(path)
    assert read(path, encoding=encoding).fixes[-1][-1] == "Vélo"


def test_each_bad_row_is_rejected_with_its_row_and_reason(tmp_path):
    bad = {
        "a,2020-03-20 10:00:00,,50": "no position",
        "a,2020-03-20 10:00:00,x,50": "unreadable position",
        "a,2020-03-20 10:00:00,1,91": "position out of range",
        "007,2020-03-20 11:00:00,200,50": "position out of range",
        "a,,1,50": "no time",
        "a,2020-02-30 10:00:00,1,50": "unreadable time",
        "a,0001-01-01 00:00:00,1,50": "time out of range",
        ",2020-03-20 10:00:00,1,50": "no trajectory id",
        "a,2020-03-20 10:00:00,1,5,50,2,,7": "more cells than the header",
    }
    result = read(saved(tmp_path, "Title\n" + CLEAN + "\n" + "\n".join(bad) + "\n"))
    assert result.fixes == FIXES
    assert result.rejected == [("tracks.csv", row, reason) for row, reason in enumerate(bad.values(), 8)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (HEAD + "\n", "no rows"),
        ("a,b,c\n1,2,3\n", r"--time COLUMN --lon COLUMN --lat COLUMN.*'a', 'b', 'c'"),
        (CLEAN.replace("label", "tag_id"), r"'id', 'tag_id'.*--id"),
        (CLEAN.replace("id,", "kind,", 1), r"several trajectories.*'kind'.*--id"),
        (CLEAN.replace("2020-03-20", "03/04/2020"), r"day-first \(3 April 2020\).*month-first \(4 March"),
        (CLEAN.replace("2020-03-20 10:01", "03/20/2020 10:01").replace("2020-03-20", "20/03/2020"), "orders"),
        ("id,time,x,y\na,2020-03-20,500000,4000000\n", "--crs"),
        ("id,time,easting,northing\na,2020-03-20,5,40\n", "--crs"),
        ("id,time,lon,lat\na,2020-03-20,35,139\n", "swapped"),
        ("id,time,lon,lat\na,12,1,1\n", "--time-format epoch"),
        ("id,time,lon,lat\na,noon,1,1\n", "unreadable time.*--time-format.*noon"),
        ("id,start_time,end_time,lon,lat\na,2020-03-20 10:00,2020-03-20 11:00,1,1\n", "'end_time'.*--time"),
        (CLEAN.replace("007", "3.67E+08"), "rounded its ids"),
        (CLEAN.replace("time", "time_CST"), "CST.*--timezone"),
        (CLEAN.replace("label", "timezone"), "several time zones"),
        (CLEAN + CLEAN.replace("lon,lat", "lat,lon"), "row 6 is another header"),
        ("id,date,lon,lat\n" + "".join(f"a,2020-03-20,1,{i}\n" for i in range(9)), "no time of day"),
        ("<!DOCTYPE html>\n<p>Please log in, then try again", "web page"),
        (CLEAN[:-12], "truncated"),
        (CLEAN.replace("On foot,2", '"On foot,2'), "row 3 opens a quote"),
        (CLEAN + "\0" * 100, "not a text file"),
        ("x" * 200_000, "limit"),
        (",".join(f"c{i}" for i in range(1001)), "limit"),
    ],
    ids=lambda value: value[:25],
)
def test_what_cannot_be_told_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match="^tracks.csv: .*" + message):
        read(saved(tmp_path, text))


def test_a_row_number_called_id_is_no_trajectory(tmp_path):
    text = "id,time,lon,lat\n" + "".join(f"{i},2020-03-20 10:0{i},1,1\n" for i in range(5))
    assert read(saved(tmp_path, text)).names == ["tracks"]


def test_trips_numbered_within_each_subject_stay_apart(tmp_path):
    text = "boat,trip,time,lon,lat\nA,1,2020-03-20,1,1\nB,1,2020-03-20,2,2\nB,2,2020-03-21,2,2\n"
    assert read(saved(tmp_path, text), id="trip", subject="boat").names == ["2", "A/1", "B/1"]


def test_projected_coordinates_and_wkt_become_degrees(tmp_path):
    utm = saved(tmp_path, "time;E;N\n2020-03-20;500.000,0;0,0\n")
    assert read(utm, crs="EPSG:32631").fixes[0][2:4] == pytest.approx((3, 0))
    assert read(saved(tmp_path, "time,WKT\n2020-03-20,POINT (3 4)\n")).fixes[0][2:4] == (3, 4)


def test_a_projected_crs_is_never_applied_to_degrees(tmp_path):
    both = saved(tmp_path, "time,lon,lat,x,y\n2020-03-20,3,0,500000,0\n")
    assert read(both, crs="EPSG:32631").fixes[0][2:4] == pytest.approx((3, 0))
    with pytest.raises(InputError, match="holds degrees"):
        read(both, crs="EPSG:32631", lon="lon", lat="lat")


def test_ids_written_as_floats_and_an_epoch_of_zero(tmp_path):
    result = read(saved(tmp_path, "mmsi,time,lon,lat,track\n12.0,1584698400,1,1,271.5\n12.0,0,1,1,3\n"))
    assert (result.names, result.rejected) == (["12"], [("tracks.csv", 3, "unreadable time")])


def test_only_measurements_can_be_features(tmp_path):
    rows = [
        f"{i},{i // 30},{1_600_000_000 + 60 * i},1,1,{i * 7 % 11},{i * 3 % 7},{i * 5 % 13},{i // 30},"
        f"{1000 + 3 * i},{i * 7 % 5},{511 if i == 0 else i * 37 % 360},0{i % 3}"
        for i in range(60)
    ]
    header = "n,mmsi,time,lon,lat,wind,Speed,usa_lat,length,ticks,sensor_id,heading,zip_code"
    result = read(saved(tmp_path, "\n".join([header, *rows])))
    assert result.features == ["wind", "reported_speed", "heading"]
    assert result.angles == ["heading"]
    assert "heading" not in result.cells[0]
    assert result.cells[1]["zip_code"] == "01"


@pytest.mark.parametrize("words_first", [True, False])
def test_all_of_a_columns_cells_decide_whether_it_is_numeric(tmp_path, monkeypatch, words_first):
    monkeypatch.setattr(delimited, "BLOCK", 150)
    cells = [("off", "1")] * 8 + [("1.50", "on")] * 92
    cells = cells if words_first else cells[::-1]
    rows = [f"a,{1_600_000_000 + i},1,1,{depth},{note}" for i, (depth, note) in enumerate(cells)]
    result = read(saved(tmp_path, "\n".join(["id,time,lon,lat,depth,note", *rows])))
    assert result.cells == [
        {"depth": 1.5 if depth == "1.50" else depth, "note": note} for depth, note in cells
    ]


def test_a_stray_word_among_numbers_is_kept(tmp_path):
    rows = [f"a,{1_600_000_000 + i},1,1,{'error' if i == 3 else i % 4}" for i in range(20)]
    result = read(saved(tmp_path, "\n".join(["id,time,lon,lat,hr", *rows])))
    assert (result.features, result.cells[2:4]) == (["hr"], [{"hr": 2}, {"hr": "error"}])


ROW = st.tuples(
    st.sampled_from("abc"),
    st.sampled_from(["01/02", "02/02", "03/02"]),
    st.sampled_from(["1", "1.5", "2", ""]),
    st.sampled_from(["", "x", "y"]),
    st.sampled_from(["", "1", "2.5", '"two\nlines"']),
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(ROW, max_size=25), st.randoms())
def test_neither_row_order_nor_chunk_size_changes_the_result(tmp_path_factory, rows, random):
    folder = tmp_path_factory.mktemp("order")
    lines = ["{},{}/2020 10:00,{},5,{},{}\n".format(*row) for row in rows] + ["a,20/02/2020 10:00,1,5,,\n"]
    whole = read(saved(folder, HEAD + "\n" + "".join(lines)))
    random.shuffle(lines)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK", 150)
        pieces = read(saved(folder, HEAD + "\n" + "".join(lines)))
    assert (pieces.fixes, pieces.cells, pieces.imported.rejected) == (
        whole.fixes,
        whole.cells,
        whole.imported.rejected,
    )
    assert len(whole.fixes) == len({row[:2] for row in rows if row[2]}) + 1


@pytest.mark.parametrize(("lat", "rejected"), [(52, [2, 5]), (0.01, [])])
def test_zero_zero_is_no_position_unless_the_track_is_there(tmp_path, lat, rejected):
    rows = [f"2020-03-20 10:0{i}," + (f"0.0{i},{lat}" if i % 3 else "0.000,0.000") for i in range(6)]
    result = read(saved(tmp_path, "\n".join(["time,lon,lat", *rows])))
    assert result.rejected == [("tracks.csv", row, "no position") for row in rejected]


@pytest.mark.parametrize("position", ["70.5,33.5", "-70.5,-33.5", "70.5W,33.5S"])
def test_a_hemisphere_in_the_header_counts_once(tmp_path, position):
    assert read(saved(tmp_path, f"time,lon_W,Lat (S)\n2020-03-20,{position}\n")).fixes[0][2:4] == (
        -70.5,
        -33.5,
    )


@pytest.mark.parametrize("time", ["2020-03-20 11:00", "2020-03-20 10:00Z", "1584698400"])
def test_a_column_of_zones_applies_to_times_without_one(tmp_path, time):
    result = read(saved(tmp_path, f"time,Time zone,lon,lat\n{time},Europe/Paris,1,1\n"))
    assert result.times == ["2020-03-20 10:00:00"]


@pytest.mark.parametrize(
    "header",
    [
        "Program No.;Platform ID No.;Latitude;Longitude;Loc. quality;Loc. date;Msg Date",
        "programNumber;platformId;latitude;longitude;locationClass;locationDate;bestMsgDate",
    ],
)
def test_argos_exports_need_no_flags(tmp_path, header):
    result = read(saved(tmp_path, header + "\n1;45678;-54;200;Z;2019/03/04 10:00:00;2019/03/04 10:07:00\n"))
    assert result.fixes == [("45678", "2019-03-04 10:00:00", -160, -54, None)]
    assert result.imported.n_invalid == 1


def test_a_repeated_header_costs_only_its_row(tmp_path):
    result = read(saved(tmp_path, CLEAN + CLEAN))
    assert ([fix[:4] for fix in result.fixes], len(result.rejected)) == ([fix[:4] for fix in FIXES], 1)


def test_the_apostrophe_that_guards_our_exports_is_taken_off(tmp_path):
    result = read(saved(tmp_path, "trajectory,subject,time,lon,lat,label\n'-5,'@b,2020-03-20,1,1,'=1+1\n"))
    assert (result.names, result.subjects, result.fixes[0][-1]) == (["-5"], ["@b"], "=1+1")


def test_degrees_and_minutes_in_columns_of_their_own(tmp_path):
    result = read(saved(tmp_path, "time;lat_deg;lat_min;lon_deg;lon_min\n2020-03-20;52;7,5;-0;15\n"))
    assert (result.fixes[0][2:4], result.cells) == ((-0.25, 52.125), [{}])


@pytest.mark.parametrize("time_format", ["year-first", "%y%m%d %H%M%S"])
def test_a_date_of_six_digits_needs_only_its_order(tmp_path, time_format):
    path = saved(tmp_path, "DATE,TIME,lon,lat\n200321,90507,1,1\n")
    with pytest.raises(InputError, match="year-first"):
        read(path)
    assert read(path, time_format=time_format).times == ["2020-03-21 09:05:07"]


@pytest.mark.parametrize("header", ["s_lon,s_lat", "lon_s,lat_s", "Longitude E/W,Latitude N/S"])
def test_other_letters_in_the_header_are_no_hemisphere(tmp_path, header):
    assert read(saved(tmp_path, f"time,{header}\n2020-03-20,70,33\n")).fixes[0][2:4] == (70, 33)
