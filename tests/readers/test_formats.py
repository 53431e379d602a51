import gzip
import json
import shutil
import zipfile
from contextlib import suppress
from datetime import datetime, timedelta

import geopandas
import polars as pl
import pytest
import shapely
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.readers.reading import gpx, read, saved
from trajseg_db.errors import InputError

FRAME = pl.DataFrame(
    {
        "id": ["007", "007", "b"],
        "time": [datetime(2020, 3, 20, 10, minute, 5) for minute in range(3)],
        "lon": [1.5, 1.25, -2.0],
        "lat": [50.0, 50.5, 51.0],
        "depth": [1.5, None, 3.0],
    }
)
HURDAT = """AL012000,            EXAMPLE,      2,
20000607, 1800,  , TD, 21.0N,  93.0W,  25, 1008, -999, -999, -999, -999, -999, -999, -999, -999, -999, -999, -999, -999,
20000608, 0030, L, TS, 20.9N   7.5E, -99, -999,   60,    0,    0,    0,    0,    0,    0,    0,    0,    0,    0,    0,   15
CP022000,            UNNAMED,      1,
20000701, 0000,  , HU, 10.0S, 190.0E,  70,  990,    0,    0,    0,    0,    0,    0,    0,    0,    0,    0,    0,    0,
"""  # noqa: E501
PLT = "Geolife trajectory\r\nWGS 84\r\nAltitude is in Feet\r\nReserved 3\r\n"
PLT += "0,2,255,My Track,0,0,2,8421376\r\n0\r\n"
PLT += "".join(f"39.9,116.{i},0,{-777 if i else 492},39744.1,2008-10-23,02:5{i}:00\r\n" for i in range(4))
MODES = "Start Time\tEnd Time\tTransportation Mode\n2008/10/23 02:50:00\t2008/10/23 02:52:00\twalk\n"
MODES += "2008/10/23 02:51:00\t2008/10/23 02:51:30\tbus\n"


def geo_frame(crs="EPSG:32631"):
    points = geopandas.points_from_xy(FRAME["lon"], FRAME["lat"], crs=4326).to_crs(crs)
    return geopandas.GeoDataFrame(FRAME.drop("lon", "lat").to_dict(as_series=False), geometry=points)


def write_workbook(path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write_row(0, 0, ["Collected by", "the crew"])
        sheet = book.add_worksheet("Fixes")
        sheet.write(1, 1, "A title")
        sheet.write_row(3, 1, ["id", "Date", "Time", "lon", "lat", "depth"])
        for row, (name, time, *numbers) in enumerate(FRAME.rows(), 4):
            sheet.write_row(row, 1, [name, None, None, *numbers])
            sheet.write_datetime(row, 2, time.date(), book.add_format({"num_format": "dd/mm/yyyy"}))
            sheet.write_datetime(row, 3, time.time(), book.add_format({"num_format": "hh:mm:ss"}))


def write_geoparquet(path):
    shapes = pl.Series("shape", geo_frame().geometry.to_wkb().tolist())
    geo = f'{{"primary_column": "shape", "columns": {{"shape": {{"crs": {geo_frame().crs.to_json()}}}}}}}'
    FRAME.drop("lon", "lat").with_columns(shapes).write_parquet(path, metadata={"geo": geo})


def write_shapefile(path):
    geo_frame().astype({"time": str}).to_file(path)


def write_zipped_shapefile(path):
    (path.parent / "parts").mkdir()
    write_shapefile(path.parent / "parts" / "a.shp")
    shutil.make_archive(path.with_suffix(""), "zip", path.parent / "parts")


WRITERS = {
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(FRAME.write_csv().encode())),
    "a.parquet": FRAME.write_parquet,
    "geo.parquet": write_geoparquet,
    "a.xlsx": write_workbook,
    "a.geojson": lambda path: geo_frame(4326).to_file(path),
    "a.gpkg": lambda path: geo_frame().to_file(path),
    "a.shp": write_shapefile,
    "a.zip": write_zipped_shapefile,
}


def assert_is_the_frame(result):
    assert [fix[:2] for fix in result.fixes] == [(name, str(time)) for name, time, *_ in FRAME.rows()]
    assert [fix[2:4] for fix in result.fixes] == [pytest.approx(row[2:4], abs=1e-9) for row in FRAME.rows()]
    assert result.cells == [{"depth": 1.5}, {}, {"depth": 3}]


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_fixes(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_is_the_frame(read(tmp_path / name))


def test_frames_give_the_same_fixes():
    local = geo_frame().set_index("time").tz_localize("UTC").tz_convert("Asia/Tokyo")
    plain = geopandas.pd.DataFrame(FRAME.to_dict(as_series=False))
    for frame in (FRAME, FRAME.lazy(), plain, geo_frame(), local):
        assert_is_the_frame(read(frame))


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_refused(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match=name):
        read(path)


@pytest.mark.parametrize("name", [*WRITERS, "a.csv", "a.gpx", "a.plt"])
@pytest.mark.parametrize("content", [bytes(range(256)) * 9, b"<html><p>Not found</p></html>\n", b""], ids=len)
def test_a_file_of_another_kind_is_refused(tmp_path, name, content):
    with pytest.raises(InputError, match=name):
        read(saved(tmp_path, content, name))


def test_lines_and_a_choice_of_layers_are_refused(tmp_path):
    geo_frame().set_geometry([shapely.LineString([(0, 0), (1, 1)])] * 3, crs=4326).to_file(
        tmp_path / "lines.gpkg"
    )
    with pytest.raises(InputError, match="LineString"):
        read(tmp_path / "lines.gpkg")
    for layer in ("one", "two"):
        geo_frame().to_file(tmp_path / "a.gpkg", layer=layer)
    with pytest.raises(InputError, match=r"--layer.*one, two"):
        read(tmp_path / "a.gpkg")
    assert_is_the_frame(read(tmp_path / "a.gpkg", layer="TWO"))


def test_geojson_lines_need_a_time_for_each_position(tmp_path):
    line = {"geometry": {"type": "LineString", "coordinates": [[1, 2, 30], [3, 4, 50]]}, "properties": {}}
    with pytest.raises(InputError, match="no times"):
        read(saved(tmp_path, json.dumps(line), "a.geojson"))
    timed = line | {"properties": {"coordinateProperties": {"times": [1584698400, 1584698460]}}}
    result = read(saved(tmp_path, json.dumps({"features": [timed, line]}), "a.geojson"))
    assert result.fixes == [
        ("a/1", "2020-03-20 10:00:00", 1, 2, None),
        ("a/1", "2020-03-20 10:01:00", 3, 4, None),
    ]
    assert result.rejected == [("a.geojson", 3, "not a point")]


def test_a_sheet_with_a_stray_cell_far_away_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "time")
        sheet.write("ZZ100000", "x")
    with pytest.raises(InputError, match="limit"):
        read(tmp_path / "a.xlsx")


def test_columns_of_any_type_are_kept():
    typed = FRAME.with_columns(
        pl.col("id").cast(pl.Categorical),
        flag=True,
        nothing=None,
        exact=pl.lit(1.5).cast(pl.Decimal(4, 2)),
        many=pl.lit([1, 2]),
        raw=b"\0",
        wait=timedelta(seconds=5),
        serial=2**60 + 1,
    )
    kept = {
        "flag": "true",
        "exact": 1.5,
        "many": "[1,2]",
        "raw": "0x00",
        "wait": "PT5S",
        "serial": str(2**60 + 1),
    }
    assert read(typed).cells[1] == kept


def test_a_zip_that_unpacks_to_far_more_than_tracks_would_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", bytes(101_000_000))
    with pytest.raises(InputError, match="limit"):
        read(tmp_path / "a.zip")


def test_a_folder_is_read_to_any_depth_and_says_what_it_skipped(tmp_path):
    saved(tmp_path, FRAME[:2].write_csv(), "in/a.csv")
    saved(tmp_path, FRAME[1:].write_csv(), "in/deeper/b.CSV")
    for name in ("in/README.txt", "in/photo.jpg", "in/.hidden.csv"):
        saved(tmp_path, "words", name)
    result = read(tmp_path / "in")
    assert_is_the_frame(result)
    assert result.imported.skipped_files == ["in/README.txt", "in/photo.jpg"]


def test_tracks_with_local_names_join_only_where_they_share_fixes(tmp_path):
    walk = [(minute, minute) for minute in range(20)]
    saved(tmp_path, gpx(("ACTIVE LOG", walk[:12]), ("ACTIVE LOG", [(30, 1)])), "a/log.gpx")
    saved(tmp_path, gpx(("ACTIVE LOG", [(minute, -minute) for minute in range(20)])), "b/log.gpx")
    saved(tmp_path, gpx(("Other", walk[8:])), "c/more.gpx")
    result = read(tmp_path)
    sizes = sorted(sum(fix[0] == name for fix in result.fixes) for name in result.names)
    assert (sizes, result.rejected) == ([1, 20, 20], [])


def test_hurdat2(tmp_path):
    result = read(saved(tmp_path, HURDAT, "hurdat2.txt"))
    assert result.fixes == [
        ("AL012000", "2000-06-07 18:00:00", -93, 21, None),
        ("AL012000", "2000-06-08 00:30:00", 7.5, 20.9, None),
        ("CP022000", "2000-07-01 00:00:00", -170, -10, None),
    ]
    assert result.cells[0] == {"name": "EXAMPLE", "status": "TD", "wind": 25, "pressure": 1008}
    assert "wind" not in result.cells[1]
    for cut in (HURDAT[: HURDAT.index("20000701")], HURDAT[:-60]):
        with pytest.raises(InputError, match="truncated"):
            read(saved(tmp_path, cut, "hurdat2.txt"))


def test_geolife_takes_users_as_subjects_and_modes_as_labels(tmp_path):
    saved(tmp_path, PLT, "Data/000/Trajectory/20081023.plt")
    saved(tmp_path, PLT, "Data/010/Trajectory/20081023.plt")
    saved(tmp_path, MODES, "Data/010/labels.txt")
    result = read(tmp_path / "Data")
    assert (result.names, result.subjects) == (["000/20081023", "010/20081023"], ["000", "010"])
    assert [fix[-1] for fix in result.fixes] == [None] * 4 + ["walk", "bus", "walk", None]
    assert result.fixes[1][1:4] == ("2008-10-23 02:51:00", 116.1, 39.9)
    assert result.cells[:2] == [{"altitude_ft": 492}, {}]


EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 30), st.text(',\t\n\r" -.:0179NWé\0', max_size=4)),
    min_size=1,
    max_size=4,
)
SEEDS = {
    "u/storms.txt": HURDAT,
    "u/Trajectory/a.plt": PLT,
    "u/labels.txt": MODES,
    "u/a.csv": FRAME.write_csv(),
}
SEEDS["u/a.geojson"] = geo_frame(4326).astype({"time": str}).to_json()
SEEDS["u/a.gpx"] = gpx(("a", [(0, 1), (1, 2)]))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.sampled_from(sorted(SEEDS)), EDITS)
def test_a_damaged_text_file_is_refused_or_accounted_for(tmp_path_factory, name, edits):
    folder, text = tmp_path_factory.mktemp("damaged"), SEEDS[name]
    for where, length, insert in edits:
        start = int(where * len(text))
        text = text[:start] + insert + text[start + length :]
    track = saved(folder, PLT, "u/Trajectory/a.plt")
    path = saved(folder, text, name)
    with suppress(InputError):
        result = read(track if name == "u/labels.txt" else path)
        assert 0 < len(result.fixes) <= result.imported.n_rows - len(result.rejected)
        assert all(abs(lon) <= 180 and abs(lat) <= 90 for _, _, lon, lat, _ in result.fixes)


def test_geojson_text_loses_its_padding(tmp_path):
    point = {"type": "Point", "coordinates": [1, 2]}
    feature = {"properties": {"id": "a\0\0", "time": "2020-03-20"}, "geometry": point}
    assert read(saved(tmp_path, json.dumps(feature), "a.geojson")).names == ["a"]
