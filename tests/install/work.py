"""The whole job of each role, as commands and SQL, to be done under each kind of installation."""

from contextlib import closing

import polars as pl

from trajseg_db.core.simulation import LABELS, simulate
from trajseg_db.db.connection import connect
from trajseg_db.operations.loading.importing import import_tracks
from trajseg_db.operations.places import find_places
from trajseg_db.operations.segmenting.segment import segment

EVERY_VIEW = """DO $$ DECLARE name regclass; BEGIN
    FOR name IN SELECT oid FROM pg_class WHERE relnamespace = 'trajseg'::regnamespace LOOP
        EXECUTE format('SELECT count(whole::text) FROM %s whole', name);
    END LOOP;
END $$"""

# Each works on the dataset that `fill` makes, with the files that `write_files` makes.
READER_JOB = [
    EVERY_VIEW,
    "trajseg export boats boats.gpkg",
    "trajseg qgis boats",
    "trajseg status",
    "trajseg report boats",
    "SELECT * FROM trajseg.daily_totals('boats', 'Asia/Kolkata')",
    "SELECT * FROM trajseg.grid_totals('boats', 0.01)",
    "SELECT * FROM trajseg.zone_totals('boats', 'SELECT id AS name, geom FROM trajseg.places', 500)",
    "SELECT * FROM trajseg.trips('boats', 'SELECT id AS name, geom FROM trajseg.places', 500)",
    "SELECT trajseg.label_at('boats', '1', '2024-06-01 01:00Z') FROM trajseg.transitions('boats')",
    "SELECT * FROM trajseg.dbscan('SELECT id, geom FROM trajseg.points', 50, 5)",
    "SELECT * FROM trajseg.djcluster('SELECT id, geom FROM trajseg.points', 50, 5)",
]
LABELLER_JOB = [
    "SELECT trajseg.label('boats', '1', '2024-06-01 05:00Z', '2024-06-01 06:00Z', 'fishing')",
    "trajseg label boats --trajectory 1 --start 2024-06-01T01:00Z --end 2024-06-01T02:00Z --label fishing",
    "trajseg label boats logbook.csv --otherwise steaming",
    "UPDATE trajseg.labelled_points SET label = 'fishing' WHERE trajectory = '1' AND time < '2024-06-01 00:10Z'",
    "UPDATE trajseg.segments SET label = 'fishing' WHERE id = (SELECT max(id) FROM trajseg.segments)",
    "UPDATE trajseg.labelled_points SET label = 'fishing' WHERE trajectory = '1' AND time < '2024-06-01 00:30Z'",
    "UPDATE trajseg.segments SET label = label WHERE trajectory = '1'",
    "DELETE FROM trajseg.examples WHERE origin = 'correction'",
    "UPDATE trajseg.places SET name = 'Home'",
    "SELECT trajseg.name_places('boats', 'SELECT ''Port'' AS name, geom FROM trajseg.place_areas', true)",
]
OPERATOR_JOB = [
    "SELECT trajseg.create_dataset('copy')",
    "SELECT trajseg.add_points('copy', 'SELECT trajectory, time, geom FROM trajseg.points')",
    "SELECT trajseg.delete_points('copy', '2')",
    "SELECT trajseg.follow('copy', 'trajseg.segment_landmarks')",
    "SELECT trajseg.schedule('copy', '@daily')",
    "CALL trajseg.train('copy')",
    "SELECT trajseg.cancel_jobs('copy')",
    "CALL trajseg.segment('copy')",
    "CALL trajseg.refresh('copy')",
    "trajseg refresh copy",
    "SELECT trajseg.unschedule('copy'), trajseg.unfollow('copy'), trajseg.drop_dataset('copy')",
    "trajseg import longer.csv --dataset boats --max-gap 1h",
    "trajseg run longer.csv",
    "trajseg label longer logbook.csv",
    "trajseg evaluate longer --method spd",
    "trajseg features longer",
    "SELECT trajseg.add_context_feature('boats', 'port', 'trajseg.place_areas')",
    "SELECT trajseg.drop_context_feature('boats', 'port')",
    "trajseg train boats",
    "trajseg suggest boats",
    "trajseg segment boats",
    "trajseg segment boats --method spd",
    "trajseg segment longer --model boats",
    "trajseg places boats",
    "CALL trajseg.find_places('longer', source => 'all', eps_m => 50, min_points => 5)",
    "SELECT trajseg.drop_places('longer')",
    "trajseg use boats spd",
    "trajseg drop boats --segmentation learned",
    "trajseg drop longer --yes",
]
EVERY_JOB = LABELLER_JOB + OPERATOR_JOB + READER_JOB


def boats(fixes_per_track):
    """Three simulated tracks, the first of them labelled."""
    fixes = pl.DataFrame(simulate(3, fixes_per_track)._asdict())
    return fixes.with_columns(
        pl.from_epoch("time", "us"),
        pl.when(track=0).then(pl.col("label").replace_strict(dict(enumerate(LABELS)))).alias("label"),
    ).rename({"track": "trajectory"})


def write_files(folder):
    boats(900).write_csv(folder / "longer.csv")
    (folder / "logbook.csv").write_text(
        "trajectory,start,end,label\n2,2024-06-01 03:00,2024-06-01 04:00,fishing\n"
    )


def fill(url):
    with closing(connect(url)) as db:
        import_tracks(db, "boats", [boats(600)])
        segment(db, "boats")
        find_places(db, "boats", min_points=1)
