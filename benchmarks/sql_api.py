"""The server's CPU time for the SQL API, beside one pass over the points. The server must be on this machine.

python -m benchmarks.sql_api URL [--fixes N]
"""

import argparse
from contextlib import closing

import psutil

from tests.conftest import new_database
from tests.jobs.feed import make_fixes
from trajseg_db.db.connection import connect
from trajseg_db.operations.places import find_places
from trajseg_db.operations.refresh import refresh

FIXES_PER_BOAT = 50_000
READ = "SELECT trajseg_data.read_followed(trajseg_data.dataset_id('d'))"
ZONES = """CREATE TABLE zones AS SELECT row_number() OVER () AS name, geom
    FROM ST_HexagonGrid(0.2, (SELECT ST_SetSRID(ST_Extent(geom), 4326) FROM trajseg.segments))"""
QUESTIONS = {
    "one pass over the points": "SELECT sum(ST_X(geom)) FROM trajseg_data.points",
    "daily_totals": "SELECT count(*) FROM trajseg.daily_totals('d', 'Europe/Paris')",
    "grid_totals, 0.01 degrees": "SELECT count(*) FROM trajseg.grid_totals('d', 0.01)",
    "grid_totals, 0.5 degrees": "SELECT count(*) FROM trajseg.grid_totals('d', 0.5)",
    "zone_totals, hexagons over everything": "SELECT count(*) FROM trajseg.zone_totals('d', 'TABLE zones')",
    "trips between places": "SELECT count(*) FROM trajseg.trips('d')",
    "trips between ports": "SELECT count(*) FROM trajseg.trips('d', 'SELECT trajectory % 5 AS name, "
    "ST_Point(lon, lat, 4326) AS geom FROM feed WHERE n = 0', 1000)",
    "transitions": "SELECT count(*) FROM trajseg.transitions('d')",
    "label_at, 10,000 times": "SELECT count(trajseg.label_at('d', trajectory::text, time))"
    " FROM (TABLE feed LIMIT 10000) f",
    "hours by cell from labelled_points, for comparison": """SELECT count(*) FROM (
        SELECT label, ST_SnapToGrid(geom, 0.01), sum(step) FROM (
            SELECT *, lead(time) OVER (PARTITION BY trajectory ORDER BY time) - time AS step FROM trajseg.labelled_points
        ) steps GROUP BY 1, 2) cells""",
}


def measure(db, name, statement):
    backend = psutil.Process(db.value("SELECT pg_backend_pid()"))
    before = sum(backend.cpu_times()[:2])
    db.rows(statement)
    print(f"| {name} | {sum(backend.cpu_times()[:2]) - before:.2f} |", flush=True)


def run(db, n_fixes):
    db.rows("SET max_parallel_workers_per_gather = 0")  # whose time would go uncounted
    make_fixes(db, n_fixes // FIXES_PER_BOAT, FIXES_PER_BOAT)
    db.rows(f"INSERT INTO feed SELECT * FROM simulated WHERE n < {FIXES_PER_BOAT * 0.99}")
    db.rows("CREATE VIEW feed_view AS TABLE feed")
    db.rows("VACUUM ANALYZE feed")
    db.rows("SELECT trajseg.create_dataset('d')")
    print("| Step | Server CPU (s) |\n|---|---|")
    measure(db, "follow a table, first reading", "SELECT trajseg.follow('d', 'feed')")
    measure(db, "the same with nothing new", READ)
    db.rows(f"INSERT INTO feed SELECT * FROM simulated WHERE n >= {FIXES_PER_BOAT * 0.99}")
    measure(db, "the same with 1% more", READ)
    measure(db, "follow a view, all repeats", "SELECT trajseg.follow('d', 'feed_view')")
    measure(db, "the same with nothing new", READ)
    db.rows("SELECT trajseg.unfollow('d')")
    refresh(db, "d")
    find_places(db, "d")
    db.rows(ZONES)
    for name, statement in QUESTIONS.items():
        measure(db, name, statement)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="a superuser's; a scratch database is made there")
    parser.add_argument("--fixes", type=int, default=1_000_000)
    options = parser.parse_args()
    with new_database(options.url) as (_, url), closing(connect(url)) as db:
        run(db, options.fixes)


if __name__ == "__main__":
    main()
