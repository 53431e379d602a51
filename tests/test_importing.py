import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests.readers.reading import gpx, saved
from tests.real_data import data_file
from trajseg_db.core.sphere import EARTH_RADIUS_M
from trajseg_db.db.connection import connect
from trajseg_db.errors import InputError
from trajseg_db.operations.loading.importing import Limits, import_tracks
from trajseg_db.operations.loading.label import label_range
from trajseg_db.operations.progress import Progress
from trajseg_db.readers.formats import table
from trajseg_db.readers.options import ReadOptions

START = datetime(2020, 3, 20, tzinfo=UTC)
FORMATS = """movebank_grey_seal.csv movebank_fishers.csv.gz marinecadastre_ais.csv danish_ais.csv
suez_ais_dayfirst.csv halifax_ais.csv multi_track_multi_segment.gpx multi_track_partly_untimed.gpx
garmin_extensions_run.gpx.gz ibtracs_active.csv argos_locations.csv semicolon_posmo.csv swiss_lv95_wild_boar.csv
harvester_chinese_headers.xlsx"""
FLAGS = {
    "halifax_ais.csv": {"--lon": "location.coordinates.0", "--lat": "location.coordinates.1"},
    "swiss_lv95_wild_boar.csv": {"--crs": "EPSG:2056", "--id": "TierID"},
}
TABLES = ("points", "trajectories", "examples", "gaps", "rejected_rows", "dataset_columns", "datasets")


def track(minutes, metres, name="a", **columns):
    """Metres east of 0 E 0 N."""
    times = [START + timedelta(minutes=int(minute)) for minute in minutes]
    lon = np.degrees(np.array(metres, float) / EARTH_RADIUS_M)
    return pl.DataFrame({"trajectory": name, "time": times, "lon": lon, "lat": 0.0, **columns})


def points(db, dataset="d", columns="trajectory"):
    rows = db.rows(
        f"SELECT {columns}, extract(epoch FROM time - %(start)s)::float8 / 60 AS minute,"
        f" round(radians(ST_X(geom)) * {EARTH_RADIUS_M}) AS x"
        " FROM trajseg.points WHERE dataset = %(dataset)s ORDER BY trajectory, time",
        start=START,
        dataset=dataset,
    )
    return [tuple(row.values()) for row in rows]


def labels(db):
    return db.value(
        "SELECT string_agg(coalesce(left(e.label, 1), '.'), '' ORDER BY p.trajectory, p.time) FROM trajseg.points p"
        " LEFT JOIN trajseg.examples e ON e.trajectory = p.trajectory AND p.time BETWEEN e.started_at AND e.ended_at"
    )


def everything(db):
    return [
        db.value(f"SELECT array_agg(t::text ORDER BY t::text) FROM trajseg_data.{name} t") for name in TABLES
    ]


@pytest.mark.parametrize("name", FORMATS.split())
def test_a_real_file_gives_what_is_expected_and_then_changes_nothing(cli, db, name):
    expected = json.loads(data_file("formats/expected.json").read_text("utf-8"))[name]
    flags = FLAGS.get(name, {})
    assert set(flags) <= set(expected["may_need"])
    command = ("import", data_file(f"formats/{name}"), "--dataset", "d", *sum(flags.items(), ()))
    assert (
        f"{expected['rows']:,} rows read = {expected['distinct_trajectory_time']:,} stored"
        in cli(*command).out
    )
    # The expected box is that of all valid fixes, those that lost to a rival at the same instant too.
    found = db.row(
        """SELECT count(trajectory) AS n, count(DISTINCT trajectory) AS tracks, min(time) AS first, max(time) AS last,
            ARRAY[min(lon), min(lat), max(lon), max(lat)] AS bbox
        FROM (SELECT trajectory, time, ST_X(geom) AS lon, ST_Y(geom) AS lat FROM trajseg.points UNION ALL
              SELECT NULL, NULL, (content::json ->> 'lon')::float8, (content::json ->> 'lat')::float8
              FROM trajseg.rejected_rows WHERE reason LIKE 'another position%') valid"""
    )
    assert found == {
        "n": expected["distinct_trajectory_time"],
        "tracks": expected["trajectories"],
        "first": datetime.fromisoformat(expected["first_time"]),
        "last": datetime.fromisoformat(expected["last_time"]),
        "bbox": pytest.approx(expected["bbox"], abs=2e-6),
    }
    unusable = db.value(
        "SELECT count(*) FROM trajseg.rejected_rows WHERE reason NOT LIKE 'another position%'"
    )
    assert unusable == expected["rows"] - expected["valid_fixes"]
    assert db.value("SELECT count(*) FROM trajseg.examples") == 0
    before = everything(db)
    assert " = 0 stored" in cli(*command).out
    assert everything(db) == before


@pytest.mark.parametrize("seed", range(3))
def test_repeats_collapse_and_the_same_rival_wins_in_any_order(db, seed):
    rows = pl.concat([track([0, 1, 1, 1, 2], [0, 10, 10, 500, 20]), track([1], [77], "b")])
    rows = rows.sample(fraction=1, shuffle=True, seed=seed)
    result = import_tracks(db, "d", [rows])
    assert (result.n_rows, result.n_stored, result.n_repeats, result.n_rejected) == (6, 4, 1, 1)
    assert points(db) == [("a", 0, 0), ("a", 1, 10), ("a", 2, 20), ("b", 1, 77)]
    assert db.value("SELECT row FROM trajseg.rejected_rows") == rows["lon"].arg_max() + 1


@pytest.mark.parametrize("split", [11, 5])
def test_only_the_spike_is_flagged(db, split):
    rows = track(range(11), [0] * 5 + [100_000] + [0] * 5)
    parts = [part for part in (rows[:split], rows[split:]) if part.height]
    assert (
        sum(import_tracks(db, "d", [part], limits=Limits.parse("15min", 50)).n_spikes for part in parts) == 1
    )
    assert [minute for is_outlier, minute, _ in points(db, columns="is_outlier") if is_outlier] == [5]


def test_clock_changes_keep_true_durations_and_order(cli, db, tmp_path):
    times = ["2018-03-25 01:55+01", "2018-03-25 03:05+02", "2018-10-28 02:50+02", "2018-10-28 02:10+01"]
    cli("import", saved(tmp_path, "time,lon,lat\n" + "".join(f"{t},{i},0\n" for i, t in enumerate(times))))
    _, minutes, x = zip(*points(db, "tracks"), strict=True)
    assert (minutes[1] - minutes[0], minutes[3] - minutes[2], list(x)) == (10, 20, sorted(x))


def test_years_between_fixes_are_a_gap_and_its_line_does_not_cross_the_map(db):
    rows = track([*range(5), 10**6], [0] * 6).with_columns(lon=pl.Series([179.5] * 5 + [180.5]))
    assert import_tracks(db, "d", [rows]).n_gaps == 1
    assert db.value("SELECT ST_Length(geom) FROM trajseg_data.gaps") == pytest.approx(1)


def test_rows_that_the_source_marks_invalid_are_stored_and_flagged(cli, db, tmp_path):
    text = "visible,timestamp,location-long,location-lat,individual-local-identifier\n"
    text += "true,2020-03-20 00:00:00,0,0,a\nfalse,2020-03-20 00:01:00,0,0,a\n"
    cli("import", saved(tmp_path, text), "--dataset", "d")
    assert points(db, columns="is_outlier") == [(False, 0, 0), (True, 1, 0)]


def test_overlapping_pieces_in_small_batches_give_what_the_whole_gives(db, monkeypatch):
    random = np.random.default_rng(0)
    whole = pl.concat(
        track(np.cumsum(random.choice([1, 2, 500], 80, p=[0.5, 0.48, 0.02])), random.normal(0, 50, 80), name,
              depth=random.choice([1.5, 2.5, np.nan], 80), note=random.choice(['"é\\', "", "x"], 80))
        for name in "abc"
    ).sort("time")  # fmt: skip
    limits = Limits.parse("1h", 20)
    import_tracks(db, "whole", [whole], limits=limits)
    monkeypatch.setattr(table, "CELLS_PER_CHUNK", 300)
    results = [
        import_tracks(db, "d", [part], limits=limits) for part in (whole[150:], whole[:100], whole[80:170])
    ]
    assert [(r.n_stored, r.n_repeats, r.n_enriched) for r in results] == [
        (90, 0, 0),
        (100, 0, 0),
        (50, 40, 0),
    ]
    shown = "trajectory, is_outlier, attributes"
    assert points(db, "d", shown) == points(db, "whole", shown)
    assert {row[2].get("note") for row in points(db, "d", shown)} == {'"é\\', None, "x"}
    for view, columns in (("trajectories", "n_points, max_gap"), ("gaps", "duration")):
        sql = f"SELECT trajectory, started_at, ended_at, {columns} FROM trajseg.{view} WHERE dataset = %(d)s "
        sql += "ORDER BY 1, 2"
        assert db.rows(sql, d="d") == db.rows(sql, d="whole") != []


def test_a_long_trajectory_in_pieces_gives_what_it_gives_whole(db, monkeypatch):
    metres = np.where(np.arange(2000) % 100 == 50, 1e5, 0)
    long = track(np.arange(2000) + (np.arange(2000) // 300) ** 2 * 999, metres, "b", label="x")
    rows = pl.concat([track([0], [0], "a", label="y"), long, long[::7], track([0], [0], "c", label="z")])
    whole = import_tracks(db, "whole", [rows])
    monkeypatch.setattr(table, "CELLS_PER_CHUNK", 1500)
    monkeypatch.setattr("trajseg_db.db.points.PIECE_POINTS", 700)
    pieces = import_tracks(db, "d", [rows.sample(fraction=1, shuffle=True, seed=0)])
    assert pieces.n_examples == whole.n_examples == 3
    for result in (whole, pieces):
        assert (result.n_stored, result.n_spikes, result.n_gaps) == (2002, 20, 6)
    assert points(db, "d", "trajectory, is_outlier") == points(db, "whole", "trajectory, is_outlier")
    assert (
        db.value("SELECT count(DISTINCT (name, n_points, started_at, ended_at)) FROM trajseg.trajectories")
        == 3
    )
    assert import_tracks(db, "d", [rows]).n_examples == 0


def test_a_stored_fix_is_not_moved_by_a_later_file(db):
    import_tracks(db, "d", [track([0, 1], [0, 10])])
    result = import_tracks(db, "d", [track([1, 2], [500, 20])])
    assert (result.n_stored, result.n_repeats, result.n_rejected) == (1, 0, 1)
    assert points(db) == [("a", 0, 0), ("a", 1, 10), ("a", 2, 20)]
    assert db.value("SELECT row FROM trajseg.rejected_rows") == 1


def test_labels_and_columns_added_later_are_taken_but_corrections_stay(db):
    rows = track(range(6), range(6), "007", depth=[1, 3, None, 1, 3, 1])
    import_tracks(db, "d", [rows.with_columns(label=pl.Series(["Fish", "Fish", None, None, None, None]))])
    label_range(db, "d", "007", START + timedelta(minutes=1), START + timedelta(minutes=2), "Corrected")
    edited = rows.with_columns(
        trajectory=7, label=pl.Series(["FISH"] * 4 + ["Steam"] * 2), depth=9, wind=rows["depth"]
    )
    assert import_tracks(db, "d", [edited]).n_enriched == 6
    assert labels(db) == "FCCFSS"
    assert db.value("SELECT count(DISTINCT label) FROM trajseg.examples") == 3
    assert [row[0] for row in points(db, columns="attributes")[1:3]] == [
        {"depth": 3, "wind": 3},
        {"depth": 9, "wind": None},
    ]
    assert db.value(
        "SELECT array_agg(name ORDER BY name) FROM trajseg_data.dataset_columns WHERE is_feature"
    ) == [
        "depth",
        "wind",
    ]


@pytest.mark.parametrize("shown", [pl.col("time").dt.truncate("1m"), pl.col("time").dt.round("1s")])
@pytest.mark.parametrize(("name", "saved_as"), [("a", "a"), ("007", "7")])
def test_fixes_whose_times_a_spreadsheet_cut_short_are_repeats(db, shown, name, saved_as):
    rows = track(range(7), [0, 0, 0, 10, 20, 30, 30], name)
    rows = rows.with_columns(pl.col("time") + timedelta(seconds=17.6))
    import_tracks(db, "d", [rows[:6]])
    before = points(db)
    edited = rows.with_columns(shown, trajectory=pl.lit(saved_as), label=pl.Series([*"AABBBCC"]))
    result = import_tracks(db, "d", [edited])
    assert (result.n_stored, result.n_repeats) == (1, 6)
    assert points(db)[:6] == before
    assert labels(db) == "AABBBCC"


def test_a_subject_added_later_is_taken_and_another_subjects_trip_stays_apart(db):
    import_tracks(db, "d", [track([0], [0], "1")])
    for subject in ("A", "B", "B", "A"):
        import_tracks(db, "d", [track([0], [0], "1", subject=subject)])
    assert points(db, columns="trajectory, subject") == [("1", "A", 0, 0), ("B/1", "B", 0, 0)]


def test_tracks_without_a_real_id_are_known_by_their_fixes(db, tmp_path):
    walk = [(minute, minute) for minute in range(30)]
    elsewhere = [(minute, -minute) for minute in range(30)]
    for fixes, name in ((walk[:20], "log.gpx"), (elsewhere, "log.gpx"), (walk[10:], "renamed.gpx")):
        assert import_tracks(db, "d", [saved(tmp_path, gpx(("ACTIVE LOG", fixes)), name)]).n_rejected == 0
    sizes = db.value("SELECT json_object_agg(name, n_points) FROM trajseg.trajectories")
    assert sizes == {"log/ACTIVE LOG": 30, "log/ACTIVE LOG (2)": 30}


def test_a_track_without_an_id_that_is_given_twice_is_stored_once(db, tmp_path):
    path = saved(tmp_path, gpx(("ACTIVE LOG", [(minute, minute) for minute in range(10)])), "log.gpx")
    assert import_tracks(db, "d", [path, path]).n_stored == 10


@pytest.mark.parametrize("dataset", ["d", "new"])
def test_an_import_is_all_or_nothing(db, tmp_path, dataset):
    class Interrupting(Progress):
        def begin(self, task, total=None):
            if task == "Finding gaps and spikes":
                raise KeyboardInterrupt

    import_tracks(db, "d", [track([0], [0])])
    before, more = everything(db), track([1, 1, 2], [1, 500, 2], label="x")
    with pytest.raises(InputError, match=r"bad\.csv"):
        import_tracks(db, dataset, [saved(tmp_path, more.write_csv()), saved(tmp_path, b"\0\1", "bad.csv")])
    with pytest.raises(KeyboardInterrupt):
        import_tracks(db, dataset, [more], progress=Interrupting())
    assert everything(db) == before


def test_two_first_imports_at_once_merge(db, db_url):
    def run(first):
        with closing(connect(db_url)) as connection:
            return import_tracks(connection, "d", [track(range(first, first + 20), [0] * 20)]).n_stored

    with ThreadPoolExecutor(2) as pool:
        assert sum(pool.map(run, (0, 10))) == len(points(db)) == 30


def test_statements_do_not_grow_with_the_number_of_trajectories(db, monkeypatch):
    statements = []
    monkeypatch.setattr(
        db, "rows", lambda sql, rows=db.rows, **given: statements.append(sql) or rows(sql, **given)
    )
    counts = []
    for size in (2, 2000):
        for minute in (0, 1):
            statements.clear()
            rows = track([minute] * size, [0] * size, label="x").with_columns(trajectory=pl.int_range(size))
            import_tracks(db, str(size), [rows])
            counts.append(len(statements))
    assert counts[:2] == counts[2:]


def test_a_dry_run_shows_the_reading_and_stores_nothing(cli, db, tmp_path):
    path = saved(tmp_path, "Boat;Zeit;Lat;Lon;Activity\nA;20.03.2020 10:00;1,5;2,5;x\nA;;1,5;2,5;x\n")
    shown = cli("import", path, "--dry-run", "--timezone", "Europe/Berlin").out
    assert everything(db) == [None] * len(TABLES)
    for line in (
        "trajectory: Boat",
        "Europe/Berlin; read as day-first",
        "--label Activity",
        "1 rejected: no time",
    ):
        assert line in shown


def test_hostile_names_stay_text(db):
    name = "x'); DROP TABLE y; --%s\\"
    import_tracks(db, name, [track([0, 1], [0, None], name, label=name, **{name: name})])
    assert points(db, name, "trajectory, attributes") == [(name, {name: name}, 0, 0)]
    assert json.loads(db.value("SELECT content FROM trajseg.rejected_rows"))[name] == name


@pytest.mark.parametrize("columns", [pl.all(), pl.exclude("trajectory")])
@pytest.mark.parametrize("size", [3, 5000])
def test_the_same_rows_in_another_time_zone_are_refused(db, columns, size):
    rows = track(range(size), np.arange(size) * 10).with_columns(pl.col("time").dt.replace_time_zone(None))
    import_tracks(db, "d", [rows.select(columns)])
    before, nepal = everything(db), ReadOptions(timezone="Asia/Kathmandu")
    with pytest.raises(InputError, match=r"5\.75 hours later.*another time zone"):
        import_tracks(db, "d", [rows.select(columns)], nepal)
    assert everything(db) == before
    elsewhere = rows.with_columns(pl.col("time") + timedelta(days=5), lat=1)
    assert import_tracks(db, "d", [elsewhere.select(columns)], nepal).n_stored == size


def test_a_moored_boat_and_a_repeated_route_are_not_taken_for_a_shifted_track(db):
    moored = track(range(600), np.random.default_rng(0).integers(4, size=600))
    import_tracks(db, "d", [moored[:300]])
    assert import_tracks(db, "d", [moored[300:]], ReadOptions(timezone="+02:00")).n_stored == 300
    for hour in (0, 1):
        assert import_tracks(db, "ferry", [track(np.arange(20) + 60 * hour, range(20))]).n_stored == 20


def test_the_account_counts_one_spike_in_the_singular(cli, tmp_path):
    track(range(11), [0] * 5 + [100_000] + [0] * 5).write_csv(tmp_path / "d.csv")
    assert "1 spike flagged as an outlier" in cli("import", tmp_path / "d.csv", "--max-speed", 50).out


def test_a_speed_limit_in_knots_is_refused_with_the_unit_to_use(cli, tmp_path):
    track(range(11), range(11)).write_csv(tmp_path / "d.csv")
    assert "metres a second" in cli("import", tmp_path / "d.csv", "--max-speed", "30kn", status=1).err


def test_a_dataset_that_was_set_up_first_gets_what_a_new_one_gets(db):
    rows = track([*range(11), 500], [0] * 5 + [100_000] + [0] * 6)
    new = import_tracks(db, "new", [rows], limits=Limits.parse("15min", 50))
    db.rows("SELECT trajseg.create_dataset('d', '15 min', 50)")
    db.rows("CREATE TABLE port AS SELECT ST_Point(0, 0, 4326) AS geom")
    db.rows("SELECT trajseg.add_context_feature('d', 'to_port', 'port')")
    assert import_tracks(db, "d", [rows]) == new
    assert (new.n_spikes, new.n_gaps) == (1, 1)
    assert points(db, "d", "is_outlier") == points(db, "new", "is_outlier")
    assert all(round(values["to_port"]) == x for values, _, x in points(db, columns="attributes"))


def test_imports_at_once_give_no_two_points_one_id(db):
    def run(dataset):
        with db.another() as connection:
            for first in range(0, 600, 150):
                import_tracks(connection, dataset, [track(range(first, first + 150), [0] * 150)])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, "abc"))
    assert db.value("SELECT count(DISTINCT id) FROM trajseg.points") == 1800
