"""Points and examples from SQL: every row is accounted for, and the result is that of importing a file."""

import json
from datetime import UTC, datetime

import pytest

from tests.jobs.feed import assert_as_a_clean_run, make_fixes
from tests.tracks import stored_segments
from trajseg_db.db.datasets import dataset_id
from trajseg_db.errors import InputError
from trajseg_db.operations.loading.survey import survey
from trajseg_db.operations.refresh import refresh
from trajseg_db.readers import names


def add(db, query, options="", dataset="d"):
    db.rows("SELECT trajseg.create_dataset(%(name)s)", name=dataset)
    counts = db.row(
        f"SELECT * FROM trajseg.add_points(%(name)s, %(query)s {options})", name=dataset, query=query
    )
    return tuple(counts.values())


def add_both_ways(db, cli, folder, query):
    """The rows as dataset d, shuffled, and through a file as dataset f. The two must come out the same."""
    with db.driver.cursor().copy(f"COPY ({query}) TO STDOUT CSV HEADER") as rows:
        (folder / "f.csv").write_bytes(b"".join(rows))
    cli("import", folder / "f.csv")
    counts = add(db, f"{query} ORDER BY random(); ")
    survey(db, dataset_id(db, "d"))

    for listing in (
        "SELECT trajectory, time, is_outlier, attributes, geom::text FROM trajseg.points",
        "SELECT trajectory, label, started_at, ended_at FROM trajseg.examples",
        "SELECT c.name, is_feature, is_angle FROM trajseg_data.dataset_columns c"
        " JOIN trajseg.datasets d ON d.id = dataset_id",
    ):
        ours, theirs = (db.rows(f"{listing} WHERE dataset = '{name}' ORDER BY 1, 2, 3") for name in "df")
        assert ours == theirs != []
    return counts


def test_a_query_gives_what_the_same_rows_give_from_a_file(db, cli, tmp_path):
    make_fixes(db)
    query = """SELECT trajectory, time, lon, lat, CASE WHEN trajectory = 0 THEN activity END AS label, n AS tick,
        round(sin(n)::numeric, 3) AS depth, n % 7 * 50 AS heading, trajectory * 2 AS tonnage, n % 5 AS speed, 'x' AS note
        FROM simulated"""
    assert add_both_ways(db, cli, tmp_path, query) == (1800, 1800, 0, 0)
    refresh(db, "d"), refresh(db, "f")
    assert stored_segments(db, "d") == stored_segments(db, "f")
    assert add(db, query) == (1800, 0, 1800, 0)
    assert refresh(db, "d").n_trajectories == 0


def test_a_query_is_cleaned_as_a_file_is(db, cli, tmp_path):
    db.driver.execute(
        """CREATE TABLE ais AS SELECT 1 AS mmsi, to_timestamp(1.7e9 + n * 60) AS time, 10 + n / 1000.0 AS lon,
            50.0 AS lat, 'a' AS label, (ARRAY[5, 102.3, 6])[n % 3 + 1]::real AS sog,
            (ARRAY[511, 90, 20, 5])[n % 4 + 1] AS "TrueHeading",
            n % 5 AS "sensorId", n % 2 AS speed, n % 3 AS reported_speed, NULL::integer AS depth, NULL::text AS note
        FROM generate_series(0, 29) AS n;
        INSERT INTO ais SELECT mmsi, time, lon + shift, lat
        FROM ais, unnest('{-0.5, 0.5}'::numeric[]) AS shift WHERE lon = 10.01;
        INSERT INTO ais (mmsi, time, lon, lat, depth, note)
        SELECT mmsi, time, lon, lat, 7, 'late' FROM ais WHERE lon = 10.02;
        UPDATE ais SET lon = 0, lat = 0 WHERE lon = 10.025"""
    )
    assert add_both_ways(db, cli, tmp_path, "SELECT * FROM ais") == (33, 29, 1, 3)
    assert add(db, "SELECT 1 AS mmsi, now(), 0 AS lon, 0 AS lat") == (1, 0, 0, 1)


def test_a_fix_that_its_source_marks_invalid_is_an_outlier(db):
    query = """SELECT 1 AS trajectory, to_timestamp(n) AS timestamp, 1 AS location_long, 1 AS location_lat,
        n <> 2 AS visible FROM generate_series(1, 3) AS n"""
    add(db, query, ", lon_column => 'location_long', lat_column => 'location_lat'")
    assert db.value("SELECT array_agg(is_outlier ORDER BY time) FROM trajseg.points") == [False, True, False]


def test_a_column_name_means_the_same_in_a_query_as_in_a_file(db):
    words = {word for known in vars(names).values() if isinstance(known, frozenset) for word in known}
    spellings = ("{}", "{}_no", "{}ID", "GPS{}", "wind_{} (deg)", "{} accuracy", "{}2")
    columns = [
        s.format(w) for word in words if word.isascii() for w in (word, word.title()) for s in spellings
    ]
    found = db.rows(
        "SELECT name, trajseg_data.is_bookkeeping(name) FROM unnest(%(all)s::text[]) AS name",
        all=columns,
    )
    assert [tuple(row.values()) for row in found] == [(c, names.is_bookkeeping(c)) for c in columns]


def test_bad_rows_are_rejected_with_a_reason_and_only_once(db):
    query = """SELECT trajectory, time::timestamptz, geom::geometry FROM (VALUES
        ('a', '2024-01-01Z', 'SRID=4326;POINT(350 1)'), ('a', '2024-01-01Z', 'SRID=4326;POINT Z(-10 1 5)'),
        ('a', '2024-01-01Z', 'SRID=4326;POINT(-20 2)'), (' ', '2024-01-02Z', 'SRID=4326;POINT(1 1)'),
        ('a', NULL, 'SRID=4326;POINT(1 1)'), ('a', 'infinity', 'SRID=4326;POINT(1 1)'), ('a', '2024-01-03Z', NULL),
        ('a', '2024-01-04Z', 'SRID=4326;POINT EMPTY'), ('a', '2024-01-05Z', 'POINT(1 1)'),
        ('a', '2024-01-06Z', 'SRID=4326;LINESTRING(1 1, 2 2)'), ('a', '2024-01-07Z', 'SRID=4326;POINT(181 91)'),
        ('a', '2024-01-08Z', 'SRID=32631;POINT(1e12 1e12)'), ('a', '2024-01-09Z', 'SRID=32631;POINT(500000 0)')
    ) AS given (trajectory, time, geom)"""
    assert add(db, query) == (13, 2, 1, 10)
    db.rows("SET timezone = 'Asia/Kathmandu'")
    assert add(db, query) == (13, 0, 3, 10)
    rejected = db.rows("SELECT row, reason, content FROM trajseg.rejected_rows ORDER BY row")
    assert [row["row"] for row in rejected] == list(range(3, 13))
    assert len({row["reason"] for row in rejected}) == 8
    assert json.loads(rejected[0]["content"])["lon"] == -20
    assert json.loads(rejected[6]["content"])["geom"] == "POINT(1 1)"
    assert db.value("SELECT array_agg(round(ST_X(geom)) ORDER BY time) FROM trajseg.points") == [-10, 3]
    assert add(db, "SELECT 'a' AS trajectory, date '2024-01-01', 5 AS lon, 5 AS lat") == (1, 0, 0, 1)


def test_columns_have_any_name_and_the_query_sees_the_callers_search_path(db):
    db.rows("CREATE SCHEMA mine")
    db.rows(
        """CREATE TABLE mine.points AS SELECT 7 AS "Boat; No", 'Ann' AS owner, timestamp '2024-07-01 12:00' AS "at",
        ST_Point(1, 2, 4326)::geography AS "where", 9007199254740993 AS message_id, -999 AS "50%", true AS geom,
        'x' AS texts"""
    )
    db.rows("SET search_path = mine")
    options = ", trajectory_column => 'boat; no', subject_column => 'owner', timezone => 'Europe/Paris'"
    assert add(db, "TABLE points -- mine", options) == (1, 1, 0, 0)
    assert db.row("SELECT subject, trajectory, time, attributes FROM trajseg.points") == {
        "subject": "Ann",
        "trajectory": "7",
        "time": datetime(2024, 7, 1, 10, tzinfo=UTC),
        "attributes": {"message_id": 9007199254740993, "50%": None, "geom": True, "texts": "x"},
    }


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ("SELECT 1 AS id, now(), 1 AS lon, 1 AS lat", "", "trajectory_column.*id, now, lon, lat"),
        ("SELECT 1 AS mmsi, now() AS a, now() AS b, 1 AS lon, 1 AS lat", "", "time_column"),
        ("SELECT 1 AS mmsi, 'noon' AS time, 1 AS lon, 1 AS lat", "", '"time" is of type text'),
        ("SELECT 1 AS mmsi, now(), 1 AS lon", "", "position"),
        ('SELECT 1 AS mmsi, now(), 1 AS lon, 1 AS lat, 1 AS "A", 2 AS a', "", "letter case"),
        ("SELECT 1 AS mmsi, now(), 1 AS lon, 1 AS lat", ", label_column => 'state'", 'no column "state"'),
        ("SELECT 1 AS mmsi, now(), 1 AS lon, 1 AS lat", ", timezone => 'Mars'", "Mars"),
        ("SELECT 1 AS mmsi, now(), 1 AS lon, 1 AS lat", ", timezone => '+02:00'", "by name"),
        ("SELECT 1 AS mmsi, now(), 1 AS lon, 1 AS lat", ", timezone => 'cet'", "by name"),
    ],
)
def test_an_unclear_query_is_refused(db, query, options, message):
    with pytest.raises(InputError, match=message):
        add(db, query, options)


def test_a_late_label_does_not_cover_the_stored_fixes_between(db):
    def fixes(minutes, label):
        return f"""SELECT 'a' AS trajectory, to_timestamp(m * 60) AS time, 0 AS lon, 0 AS lat, '{label}' AS label
            FROM unnest(ARRAY{minutes}) AS m"""

    add(db, fixes([2, 3], "resting"))
    add(db, fixes([0, 1, 4], "feeding"))
    labels = db.value("SELECT array_agg(label ORDER BY started_at) FROM trajseg.examples")
    assert labels == ["feeding", "resting", "feeding"]


def test_deleting_points_ends_as_a_clean_run(db):
    make_fixes(db)
    add(db, "TABLE simulated")
    assert add(db, "TABLE feed") == (0, 0, 0, 0)
    refresh(db, "d")
    with pytest.raises(InputError, match="Give a trajectory or a time"):
        db.rows("SELECT trajseg.delete_points('d')")
    start = "(SELECT min(time) FROM simulated) + interval"
    for arguments in (
        "'2'",
        f"before => {start} '1 h'",
        f"'0', {start} '4 h', {start} '5 h'",
        f"since => {start} '9 h'",
    ):
        assert db.value(f"SELECT trajseg.delete_points('d', {arguments})") > 0
        assert not refresh(db, "d").failures
        assert_as_a_clean_run(db)
    assert db.value("SELECT n_points FROM trajseg.datasets") == db.value(
        "SELECT count(*) FROM trajseg.points"
    )


def test_a_label_replaces_and_null_erases(db):
    make_fixes(db)
    add(db, "TABLE simulated")
    db.rows("SELECT trajseg.label('d', '0', '2024-06-01 01:00Z', '2024-06-01 05:00Z', 'fishing')")
    db.rows("SELECT trajseg.label('d', '0', '2024-06-01 02:00Z', '2024-06-01 03:00Z', label => NULL)")
    assert db.value("SELECT count(*) FROM trajseg.examples WHERE label = 'fishing'") == 2
    with pytest.raises(InputError, match='no trajectory "9"'):
        db.rows("SELECT trajseg.label('d', '9', now(), now(), 'fishing')")


def test_a_null_time_is_not_taken_for_a_limit_or_for_none(db):
    add(db, "SELECT 'a' AS trajectory, now(), 1 AS lon, 1 AS lat")
    for side in ("since", "before"):
        with pytest.raises(InputError, match=f"{side} is NULL"):
            db.rows(f"SELECT trajseg.delete_points('d', 'a', {side} => NULL)")


def test_the_same_rows_in_another_time_zone_are_refused(db):
    query = "SELECT 1 AS mmsi, to_timestamp(n)::timestamp AS time, n AS lon, 1 AS lat FROM generate_series(1, 9) n"
    add(db, query)
    with pytest.raises(InputError, match="another time zone"):
        add(db, query, ", timezone => 'Europe/Paris'")


def test_a_first_load_does_not_hold_up_readers_and_an_unfilled_dataset_can_be_dropped(db):
    db.rows("SELECT trajseg.create_dataset('d'), trajseg.create_dataset('unfilled')")
    with db.another() as loader, loader.transaction():
        add(loader, "SELECT 'a' AS trajectory, now(), 1 AS lon, 1 AS lat")
        db.rows("SET lock_timeout = '1s'")
        assert db.value("SELECT count(*) FROM trajseg.points") == 0
    db.rows("SELECT trajseg.drop_dataset('unfilled')")
    assert db.value("SELECT array_agg(dataset) FROM trajseg.points") == ["d"]
