"""Suggestions, from the database to the command."""

import numpy as np
import pytest

from tests.tracks import add_examples, add_line, add_simulated, at_minutes
from trajseg_db.core.simulation import simulate
from trajseg_db.operations.learning import suggest as operation
from trajseg_db.operations.learning.suggest import suggest
from trajseg_db.operations.refresh import refresh
from trajseg_db.operations.segmenting.segment import segment

OVERLAPS = """SELECT count(*) FROM trajseg.suggestions s JOIN (
        SELECT 0 AS id, trajectory, started_at, ended_at FROM trajseg.examples
        UNION ALL SELECT id, trajectory, started_at, ended_at FROM trajseg.suggestions
    ) other ON other.trajectory = s.trajectory AND other.id <> s.id
        AND other.started_at <= s.ended_at AND other.ended_at >= s.started_at"""


@pytest.fixture
def boats(db):
    boats = simulate(4, 1500)
    add_simulated(db, "boats", boats, labelled=(boats.track == 0) & (np.arange(6000) < 1000))
    return boats


def test_with_no_examples_the_first_suggestion_shows_more_than_one_kind_of_movement(db):
    pace = np.where((np.arange(1000) >= 610) & (np.arange(1000) < 660), 10, 300)
    add_line(db, "walk", range(1000), np.cumsum(pace))
    [first] = suggest(db, "walk", count=1)
    start, end = (first[key].timestamp() * 1e6 for key in ("started_at", "ended_at"))
    assert start < at_minutes(660) and end > at_minutes(610)
    assert first["confidence"] is None


def test_suggestions_are_unlabelled_apart_and_rich_in_borders(db, boats):
    segment(db, "boats")
    rows = suggest(db, "boats", count=5, points=60)
    assert [row["rank"] for row in rows] == [1, 2, 3, 4, 5]
    assert db.value(OVERLAPS) == 0
    borders = db.value(
        """SELECT count(*) FROM trajseg.suggestions s JOIN trajseg.segments g ON g.trajectory = s.trajectory
            AND g.started_at BETWEEN s.started_at AND s.ended_at"""
    )
    usual = db.value("SELECT 1 / avg(n_points)::float8 FROM trajseg.segments")
    assert borders / sum(row["n_points"] for row in rows) > 1.3 * usual
    counted = db.rows(
        """SELECT s.n_points, ST_NPoints(s.geom) AS drawn, count(*) AS inside FROM trajseg.suggestions s
        JOIN trajseg.points p ON p.trajectory = s.trajectory AND p.time BETWEEN s.started_at AND s.ended_at
        WHERE NOT p.is_outlier GROUP BY s.id, 1, 2"""
    )
    assert all(row["n_points"] == row["drawn"] == row["inside"] <= 60 for row in counted)


def test_suggesting_stores_no_model_and_agrees_with_a_stored_one(db, boats):
    before = suggest(db, "boats")
    assert db.value("SELECT count(*) FROM trajseg.segmentations") == 0
    segment(db, "boats")
    assert suggest(db, "boats") == before


def test_a_labelled_suggestion_leaves_the_view_and_a_refresh_replaces_it(cli, db, boats):
    name, start, end, *_ = cli("suggest", "boats", "--count", 3).out.splitlines()[2].split()
    cli("label", "boats", "--trajectory", name, "--start", start, "--end", end, "--label", "fishing")
    assert db.value("SELECT array_agg(rank ORDER BY rank) FROM trajseg.suggestions") == [2, 3]
    refresh(db, "boats")
    ids = db.value("SELECT array_agg(id ORDER BY id) FROM trajseg.suggestions")
    assert len(ids) == 3 and db.value(OVERLAPS) == 0
    refresh(db, "boats")
    assert db.value("SELECT array_agg(id ORDER BY id) FROM trajseg.suggestions") == ids


def test_a_large_dataset_is_sampled_from_end_to_end(db, monkeypatch):
    monkeypatch.setattr(operation, "SEARCHED_POINTS", 1000)
    monkeypatch.setattr(operation, "PIECE_POINTS", 50)
    add_line(db, "long", range(5000), np.arange(5000) * 100)
    rows = suggest(db, "long", count=1000)
    assert sum(row["n_points"] for row in rows) == pytest.approx(1000, abs=60)
    starts = [row["started_at"].timestamp() * 1e6 for row in rows]
    assert min(starts) < at_minutes(1000) and max(starts) > at_minutes(4000)


def test_nothing_is_suggested_where_nothing_is_left(cli, db):
    add_line(db, "done", range(10), np.arange(10) * 100)
    add_examples(db, "done", ["a"], at_minutes([0]), at_minutes([9]), ["walk"])
    add_line(db, "invalid", range(3), [0, 0, 0], is_invalid=[True] * 3)
    for dataset in ("done", "invalid"):
        assert "nothing left" in cli("suggest", dataset).out


def test_bad_requests_name_their_cause(cli, db):
    add_line(db, "walk", range(10), np.arange(10) * 100)
    assert "no dataset" in cli("suggest", "missing", status=1).err
    assert "count" in cli("suggest", "walk", "--count", 0, status=1).err
    assert "points" in cli("suggest", "walk", "--points", 1, status=1).err
