"""A user's own table of simulated fixes, and what a clean run over it gives."""

import numpy as np

from tests.test_refresh import from_scratch
from tests.tracks import assert_segments_tile, stored_segments
from trajseg_db.core.simulation import LABELS, simulate
from trajseg_db.db.wire import timestamps


def make_fixes(db, n_tracks=3, size=600):
    """Table `simulated`, whose `n` counts each boat's fixes, and `feed`, which is like it but empty."""
    boats = simulate(n_tracks, size)
    db.rows(
        """CREATE TABLE simulated AS SELECT trajectory, time, lon, lat, (%(labels)s::text[])[label + 1] AS activity, n
        FROM unnest(%(track)s, %(time)s, %(lon)s, %(lat)s, %(label)s, %(n)s)
            AS f (trajectory, time, lon, lat, label, n)""",
        labels=list(LABELS),
        track=boats.track,
        time=timestamps(boats.time),
        lon=boats.lon,
        lat=boats.lat,
        label=boats.label,
        n=np.arange(len(boats.time)) % size,
    )
    db.rows("CREATE TABLE feed (LIKE simulated)")


def feed(db, condition, table="feed"):
    db.rows(f"INSERT INTO {table} SELECT * FROM simulated WHERE {condition}")


def following(db, condition="true", **size):
    """Dataset d, following `feed` with the rows that meet the condition."""
    make_fixes(db, **size)
    feed(db, condition)
    db.rows("SELECT trajseg.create_dataset('d'), trajseg.follow('d', 'feed')")


def n_points(db):
    return db.value("SELECT count(*) FROM trajseg.points")


def assert_as_a_clean_run(db):
    assert db.value("SELECT n_stale_trajectories FROM trajseg.status") == 0
    assert_segments_tile(db, "d")
    assert stored_segments(db, "d") == from_scratch(db, "d")
