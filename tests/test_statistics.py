"""Statistics of a small earlier dataset would make the joins on a large new one quadratic."""

import numpy as np
import polars as pl
import pytest

import trajseg_db

N_TRACKS = 3000


@pytest.mark.parametrize("analyzed_while_empty", [False, True])
def test_the_planner_knows_how_large_the_tables_have_become(db_url, analyzed_while_empty):
    def load_and_find_places(n_tracks):
        track = np.arange(n_tracks).repeat(4)
        time = np.datetime64("2024-01-01", "ms") + np.tile(np.arange(4), n_tracks) * 600_000
        tracks = db.load(pl.DataFrame({"id": track, "time": time, "lon": track / 100, "lat": 1.0}), "d")
        assert tracks.find_places().n_places == n_tracks
        return tracks

    with trajseg_db.connect(db_url) as db:
        small = load_and_find_places(2)
        if analyzed_while_empty:
            small.drop()
        db.sql("ANALYZE")
        load_and_find_places(N_TRACKS)
        for table in ("trajectories", "segments", "place_subjects", "place_points", "places", "visits"):
            (known,) = db.sql(f"SELECT reltuples FROM pg_class WHERE oid = 'trajseg_data.{table}'::regclass")
            assert known["reltuples"] >= N_TRACKS / 2, table
