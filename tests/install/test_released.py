"""The promise of stored data: a database that release 0.1.0 filled is whole after an upgrade, and works on."""

import hashlib
import shutil
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest

from tests.conftest import new_database
from tests.install import released
from tests.install.servers import definitions, new_login, sql
from tests.install.work import boats
from tests.tracks import count_invalid_geometries, still_tracks
from trajseg_db.db import schema
from trajseg_db.db.connection import Connection

FIRST_MIGRATION_SHA256 = "11f1c9e85bd8fe9d93c4fa91a4d0e654fffdfa231a556ad6c9b6dd882df46af7"
GUEST = "pg_monitor"  # a role that every server has, so that the test need not make one

FILLING = [
    "trajseg import first.csv --dataset boats",
    "trajseg label boats logbook.csv",
    "SELECT trajseg.add_context_feature('boats', 'to_port', 'SELECT ST_Point(-4.28, 47.79, 4326) AS geom')",
    "trajseg segment boats",
    "trajseg use boats learned --pin",
    "trajseg segment boats --method spd --name stops",
    "trajseg suggest boats",
    "trajseg places boats --eps 200 --min-points 1",
    "UPDATE trajseg.places SET name = 'Home of ' || subject",
    "UPDATE trajseg.labelled_points SET label = 'Pêche' WHERE trajectory = '2' AND time < '2024-06-01 00:20Z'",
    "trajseg refresh boats",
    # A second dataset follows a table, and borrows the first one's model.
    """CREATE TABLE ais AS SELECT trajectory, time, geom, (attributes ->> 'depth')::float8 AS depth
    FROM trajseg.points WHERE trajectory <> '0' AND time < '2024-06-01 08:00Z'""",
    "SELECT trajseg.create_dataset('fleet', max_gap => '1 hour')",
    "SELECT trajseg.follow('fleet', 'ais')",
    "SELECT trajseg.add_context_feature('fleet', 'to_port', 'SELECT ST_Point(-4.28, 47.79, 4326) AS geom')",
    "trajseg segment fleet --model boats",
    "trajseg places fleet --source slow --shared --eps 100 --min-points 5",
    "SELECT trajseg.schedule('fleet', '30 2 * * *')",
    "trajseg export boats saved.gpkg --layer points",
    # Work is left undone: a correction, fixes that are not cut yet, and a job.
    """UPDATE trajseg.segments SET label = 'steaming' WHERE id = (
        SELECT id FROM trajseg.segments WHERE (dataset, trajectory) = ('boats', '1') ORDER BY ended_at DESC LIMIT 1)""",
    """SELECT trajseg.add_points('boats', $$ SELECT 'late' AS trajectory, time, geom, depth FROM ais
        WHERE trajectory = '1' $$)""",
    "CALL trajseg.segment('fleet', method => 'spd', settings => '{\"radius_m\": 100}')",
]
USERS_OBJECTS = [
    "CREATE VIEW trajseg.mine AS SELECT label, count(*) FROM trajseg.labelled_points GROUP BY label",
    "CREATE VIEW trajseg_data.my_trips AS SELECT subject, duration FROM trajseg.trips('boats')",
    """CREATE FUNCTION trajseg_data.my_hours() RETURNS numeric LANGUAGE sql
    RETURN (SELECT round(sum(hours)::numeric, 6) FROM trajseg.daily_totals('boats'))
        + (SELECT count(*) FROM trajseg.segments)""",
]
GRANTS = [
    f"GRANT USAGE ON SCHEMA trajseg, trajseg_data TO {GUEST}",
    f"GRANT SELECT ON ALL TABLES IN SCHEMA trajseg TO {GUEST}",
    f"GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA trajseg, trajseg_data TO {GUEST}",
]
# The last view calls a private function.
GUESTS_QUERIES = [
    f"SELECT v::text FROM trajseg.{view} v" for view in ("labelled_points", "segments", "segment_features")
]
WORKING_ON = [
    "trajseg import second.csv --dataset boats",
    """INSERT INTO ais SELECT trajectory, time, geom, (attributes ->> 'depth')::float8 FROM trajseg.points
    WHERE trajectory IN ('1', '2') AND dataset = 'boats' AND time >= '2024-06-01 08:00Z'""",
    "SELECT trajseg.label('boats', '2', '2024-06-01 00:21Z', '2024-06-01 00:30Z', 'PÊCHE')",
    "trajseg refresh",
]
# Ids and the times of runs are left out, since they depend on a database's history.
RESULTS = [
    "SELECT dataset, subject, name, n_points, started_at, ended_at FROM trajseg.trajectories",
    "SELECT dataset, trajectory, time, is_outlier, attributes::text, geom FROM trajseg.points",
    "SELECT dataset, trajectory, time, label, source FROM trajseg.labelled_points",
    "SELECT dataset, trajectory, started_at, ended_at, label, origin FROM trajseg.examples",
    "SELECT dataset, trajectory, started_at, ended_at FROM trajseg.gaps",
    "SELECT dataset, name, method, is_current, is_pinned, labels::text, features::text FROM trajseg.segmentations",
    "SELECT dataset, trajectory, label, started_at, ended_at, duration, n_points, source, geom FROM trajseg.segments",
    "SELECT dataset, subject, name, n_visits, n_points, time_spent FROM trajseg.places",
    "SELECT dataset, place, trajectory, arrived_at, left_at FROM trajseg.visits",
    "SELECT dataset, n_stale_trajectories, places_are_stale, n_unfinished_jobs, error FROM trajseg.status",
]


def write_sources(folder):
    """Tracks with further columns, a gap and a spike, in two files. The first has two rows to reject."""
    row = pl.int_range(pl.len())
    fixes = (
        boats(900)
        .with_columns(
            depth=(row % 37).cast(pl.Float64),
            gear=pl.when(row % 3 == 0).then(pl.lit("trawl")).otherwise(pl.lit("net")),
            lat=pl.when(row == 1000).then(60).when(row.is_in([5, 950])).then(95).otherwise("lat"),
        )
        .filter(~row.is_between(2000, 2150))
    )
    is_early = pl.col("time").dt.hour() < 10
    fixes.filter(is_early).write_csv(folder / "first.csv")
    fixes.filter(~is_early).write_csv(folder / "second.csv")
    (folder / "logbook.csv").write_text(
        "trajectory,start,end,label\n1,2024-06-01 03:00,2024-06-01 04:00,fishing\n"
    )


def rows_of(url, queries, role="NONE"):
    return {query: Counter(sql(url, f"SET ROLE {role}", query)) for query in queries}


class Filled(NamedTuple):
    source: str  # the release's code
    folder: Path  # the files that it read and wrote
    database: str
    rows: dict[str, Counter]  # of every view, by a query that names the release's columns


@pytest.fixture(scope="module")
def filled(server_url, tmp_path_factory):
    source = released.export_source(tmp_path_factory.mktemp("release"))
    folder = tmp_path_factory.mktemp("files")
    write_sources(folder)
    with new_database(server_url) as (name, url):
        released.take_steps(source, folder, url, FILLING + USERS_OBJECTS + GRANTS)
        assert sql(url, "SELECT split_part(trajseg.version(), '+', 1)") == [(released.VERSION,)]
        # The last digits of a sum depend on the order of the rows on disk, which a migration may change.
        views = sql(
            url,
            """SELECT format('SELECT %s FROM trajseg.%I', string_agg(format(
                CASE WHEN table_name = 'label_totals' AND column_name = 'length_m' THEN 'round(%I::numeric, 6)'
                ELSE '%I::text' END, column_name), ', '), table_name)
            FROM information_schema.columns WHERE table_schema = 'trajseg' GROUP BY table_name""",
        )
        rows = rows_of(url, [query for (query,) in views])
        assert [query for query in rows if not rows[query]] == []
        yield Filled(source, folder, name, rows)


@pytest.fixture
def old_url(filled, server_url, tmp_path):
    """A copy of the filled database, with its files in the folder where `do` works."""
    shutil.copytree(filled.folder, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.dist-info"))
    with new_database(server_url, filled.database) as (_, url):
        yield url


def test_the_first_migration_is_as_it_was_released():
    migration = schema.MIGRATIONS / "versions" / "0001_tables.py"
    assert hashlib.sha256(migration.read_bytes()).hexdigest() == FIRST_MIGRATION_SHA256


@pytest.mark.parametrize("way", ["command", "extension"])
def test_an_upgraded_database_is_whole_and_works_on_as_a_fresh_one(
    way, extension_folder, do, cli, filled, old_url, db_url, tmp_path
):
    users_queries = ["TABLE trajseg_data.my_trips", "SELECT trajseg_data.my_hours()"]
    users_rows = rows_of(old_url, users_queries)
    if way == "command":
        cli("db", "upgrade", "--db", old_url)
    else:
        install = [
            f"trajseg db extension {extension_folder}",
            "CREATE EXTENSION trajseg",
            "CALL trajseg.install()",
        ]
        released.take_steps(filled.source, tmp_path, old_url, install)
        cli("db", "extension", extension_folder)
        sql(old_url, "ALTER EXTENSION trajseg UPDATE; CALL trajseg.install();")
    assert rows_of(old_url, filled.rows) == filled.rows
    assert rows_of(old_url, GUESTS_QUERIES, GUEST) == rows_of(old_url, GUESTS_QUERIES)
    assert rows_of(old_url, users_queries) == users_rows

    (tmp_path / "saved.gpkg").unlink()
    do(db_url, FILLING + WORKING_ON)
    do(old_url, WORKING_ON)
    assert rows_of(old_url, RESULTS) == rows_of(db_url, RESULTS)

    # Without what the user added, the schema is that of a fresh install.
    sql(
        old_url,
        "DROP VIEW trajseg.mine, trajseg_data.my_trips; DROP FUNCTION trajseg_data.my_hours",
        f"REVOKE ALL ON SCHEMA trajseg, trajseg_data FROM {GUEST}",
        f"REVOKE ALL ON ALL TABLES IN SCHEMA trajseg FROM {GUEST}",
        f"REVOKE ALL ON ALL ROUTINES IN SCHEMA trajseg, trajseg_data FROM {GUEST}",
    )
    assert definitions(old_url) == definitions(db_url)


def test_objects_on_a_function_that_gains_columns_keep_their_rows_options_and_grants(old_url, cli):
    with new_login(old_url, "IN ROLE trajseg_reader") as (analyst, _):
        sql(
            old_url,
            """CREATE VIEW guarded WITH (security_barrier) AS SELECT d.*, (SELECT count(*) FROM trajseg.trips('boats'))
            FROM trajseg.daily_totals('boats', last_day => '2030-01-01') d""",
            "CREATE MATERIALIZED VIEW cells AS SELECT * FROM trajseg.grid_totals('boats', 0.1)",
            f"GRANT EXECUTE ON FUNCTION trajseg.daily_totals TO {analyst} WITH GRANT OPTION",
        )
        queries = [
            "SELECT trajectory, day, label, hours, count FROM guarded",
            "TABLE cells",
            "SELECT reloptions::text FROM pg_class WHERE relname = 'guarded'",
            """SELECT proname, unnest(proacl)::text FROM pg_proc
            WHERE proname IN ('daily_totals', 'grid_totals', 'zone_totals', 'trips')""",
        ]
        before = rows_of(old_url, queries)
        for _ in range(2):
            cli("db", "upgrade", "--db", old_url)
            sql(old_url, "REFRESH MATERIALIZED VIEW cells")
            assert rows_of(old_url, queries) == before
        left = "SELECT split_part(proname, '_replaced_', 1) FROM pg_proc WHERE proname ~ '_replaced_'"
        assert sql(old_url, left) == [("grid_totals",)]


def test_lines_that_the_release_stored_become_valid(filled, empty_url, cli, tmp_path):
    still_tracks().write_csv(tmp_path / "still.csv")
    steps = [
        "trajseg import still.csv --max-gap 15min",
        "trajseg suggest still",
        "trajseg segment still --method learned",
        "trajseg places still --eps 50 --min-points 1",
    ]
    released.take_steps(filled.source, tmp_path, empty_url, steps)
    with closing(Connection(empty_url)) as db:
        before = count_invalid_geometries(db)
        assert all(before[name] for name in ("segments", "gaps", "suggestions", "semantic_landmarks")), before
        cli("db", "upgrade", "--db", empty_url)
        assert not any(count_invalid_geometries(db).values())


def test_points_that_the_release_exported_are_imported_with_their_examples(filled, cli, db_url):
    cli("import", filled.folder / "saved.gpkg", "--dataset", "saved")
    labelled = "SELECT count(*), count(label), count(DISTINCT label) FROM trajseg.labelled_points"
    n_fixes = pl.read_csv(filled.folder / "first.csv").filter(pl.col("lat") <= 90).height
    assert sql(db_url, labelled) == [
        (n_fixes, 599 + 61 + 20, 4)
    ]  # from the file, the logbook and a correction


def test_a_users_view_on_a_private_function_stops_the_upgrade_and_is_named(old_url, cli):
    sql(old_url, "CREATE VIEW nosy AS SELECT trajseg_data.hours('1 day')")
    assert "view nosy depends on" in cli("db", "upgrade", "--db", old_url, status=1).err
    assert sql(old_url, "TABLE nosy") == [(24,)]
