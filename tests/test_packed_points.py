"""The packed copy always reads as the rows do."""

import numpy as np
import polars as pl
import pytest

from tests.tracks import add_simulated
from trajseg_db.core.simulation import simulate
from trajseg_db.db import points
from trajseg_db.db.datasets import dataset_id
from trajseg_db.db.wire import select_arrays
from trajseg_db.operations import manage
from trajseg_db.operations.loading import survey
from trajseg_db.operations.loading.importing import import_tracks


def assert_reads_as_rows(db, random):
    ids, first, last = select_arrays(
        db, ("id", "started_at", "ended_at"), "trajseg_data.trajectories WHERE n_points > 0"
    )
    parts = np.sort(random.integers(first, last + 1, (2, len(ids))), axis=0)
    for ranges in (points.whole(ids), points.Ranges(ids, *parts)):
        found = points.read_points(db, dataset_id(db, "d"), ranges, slots=[3, 1, 9, 2])
        rows = points.read_point_rows(db, dataset_id(db, "d"), ranges, slots=[3, 1, 9, 2])
        for name in ("range", "time", "lon", "lat", "is_outlier", "measurements"):
            np.testing.assert_equal(getattr(found, name), getattr(rows, name))


@pytest.mark.parametrize("piece_points", [400, points.PIECE_POINTS])
def test_any_order_of_adding_and_deleting_leaves_the_copy_true(db, monkeypatch, piece_points):
    monkeypatch.setattr("trajseg_db.db.points.PIECE_POINTS", piece_points)
    random = np.random.default_rng(piece_points)
    boats = simulate(3, 3000)
    boats.lat[random.integers(9000, size=30)] += 1
    load = random.integers(6, size=180).repeat(50)
    table = pl.DataFrame(
        {"trajectory": boats.track, "time": boats.time.view("M8[us]"), "lon": boats.lon, "lat": boats.lat}
    )
    for step in range(6):
        further = {f"column {n}": random.normal(size=9000) for n in range(step % 4)}
        import_tracks(db, "d", [table.with_columns(**further).filter(load == step)])
        if step == 3:
            db.rows("SELECT trajseg.add_context_feature('d', 'port', 'SELECT ST_Point(0, 0, 4326) AS geom')")
        since, before = np.sort(random.choice(boats.time, 2)).view("datetime64[us]")
        if step % 2:
            db.rows(f"SELECT trajseg.delete_points('d', '{step % 3}', '{since}Z', '{before}Z')")
        assert_reads_as_rows(db, random)
        survey.survey(db, dataset_id(db, "d"))
        assert_reads_as_rows(db, random)
        assert db.value("SELECT sum(length(fixes)) / 26 FROM trajseg_data.packed_points") == db.value(
            "SELECT count(*) FROM trajseg.points"
        )
    manage.drop(db, "d")
    assert not db.rows("SELECT 1 FROM trajseg_data.packed_points")


def test_small_appends_fill_blocks_up(db):
    boats = simulate(1, 1000)
    for step in range(25):
        add_simulated(db, "d", boats, np.arange(1000) // 40 == step)
        survey.survey(db, dataset_id(db, "d"))
    assert db.value("SELECT count(*) FROM trajseg_data.packed_points") == 4
