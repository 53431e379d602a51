"""A refresh redoes only what changed, and ends where a run from scratch does."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.tracks import (
    add_examples,
    add_line,
    add_simulated,
    assert_segments_tile,
    at_minutes,
    stored_segments,
)
from trajseg_db.core.cutting import cut
from trajseg_db.core.methods import METHODS
from trajseg_db.core.simulation import simulate
from trajseg_db.operations import manage
from trajseg_db.operations.refresh import refresh
from trajseg_db.operations.segmenting import catch_up, splice
from trajseg_db.operations.segmenting.segment import segment


def from_scratch(db, dataset):
    """With the stored model and limits, but no stored segment, gap or spike."""
    db.rows("DELETE FROM trajseg_data.segments")
    db.rows("DELETE FROM trajseg_data.gaps")
    db.rows("UPDATE trajseg_data.points SET is_spike = false WHERE is_spike")
    db.rows(
        "UPDATE trajseg_data.trajectories SET unsurveyed_from = '0002-01-01Z', unsurveyed_until = '9999-01-01Z'"
    )
    db.rows("SELECT trajseg_data.mark_all_stale(id) FROM trajseg.datasets")
    refresh(db, dataset)
    return stored_segments(db, dataset)


def rough_boats(random, n_tracks=3, size=6000):
    """A simulation with spikes, and which of its rows are not lost in gaps."""
    boats = simulate(n_tracks, size, seed=int(random.integers(1000)))
    boats.lat[random.integers(len(boats.lat), size=20)] += 1
    return boats, np.repeat(random.random(len(boats.lat) // 30) > 0.01, 30)


@pytest.mark.parametrize("method", METHODS)
def test_late_and_appended_fixes_give_the_result_of_a_clean_run(db, method):
    random = np.random.default_rng(len(method))
    boats, is_logged = rough_boats(random)
    position = np.arange(len(boats.time)) % 6000
    load = np.maximum(0, position // 500 - 8)
    load[(position // 40 == 60) | (position == 1200)] = 4
    load[(position < 100) & (boats.track > 0)] = 5
    add_simulated(db, "d", boats, is_logged & (load == 0), labelled=(boats.track == 0) & (position < 2000))
    segment(db, "d", method)
    for step in range(1, 6):
        add_simulated(db, "d", boats, is_logged & (load == step))
        assert not refresh(db, "d").failures
    assert_segments_tile(db, "d")
    assert stored_segments(db, "d") == from_scratch(db, "d")


@pytest.mark.parametrize("method", ["spd", "learned"])
def test_piece_and_batch_sizes_do_not_change_the_result(db, monkeypatch, method):
    boats, is_logged = rough_boats(np.random.default_rng(1))
    add_simulated(db, "d", boats, is_logged, labelled=np.arange(len(boats.time)) < 2000)
    segment(db, "d", method)
    in_one_piece = stored_segments(db, "d")
    monkeypatch.setattr(splice, "PIECE_POINTS", 700)
    monkeypatch.setattr("trajseg_db.db.points.PIECE_POINTS", 900)
    monkeypatch.setattr(catch_up, "BATCH_POINTS", 1000)
    assert from_scratch(db, "d") == in_one_piece


def test_an_append_reads_little_history_and_keeps_ids(db):
    boats = simulate(2, 20_000)
    is_old = boats.time < np.quantile(boats.time, 0.99)
    add_simulated(db, "d", boats, is_old)
    segment(db, "d")
    ids = "SELECT array_agg(id ORDER BY id) FROM trajseg.segments WHERE ended_at < '2024-06-14'"
    before, sizes = db.value(ids), []

    def counting(segmenter, fixes):
        sizes.append(len(fixes))
        return cut(segmenter, fixes)

    add_simulated(db, "d", boats, ~is_old)
    refresh(db, "d", compute=catch_up.Compute(counting))
    assert 400 <= sum(sizes) < 4000
    assert db.value(ids) == before
    assert refresh(db, "d").n_trajectories == 0


def test_new_examples_retrain_unless_the_model_is_pinned(db):
    boats = simulate(3, 1500)
    add_simulated(db, "d", boats)
    assert refresh(db, "d").segmentation.method == "spd"
    add_simulated(db, "d", boats, labelled=boats.track == 0)
    assert refresh(db, "d").segmentation.method == "learned"
    add_simulated(db, "d", boats, labelled=boats.track == 1)
    assert refresh(db, "d").was_trained
    manage.use(db, "d", pin=True)
    add_examples(db, "d", "2", at_minutes([100]), at_minutes([102]), ["drifting"])
    assert not refresh(db, "d").was_trained
    assert db.value("SELECT n_points FROM trajseg.segments WHERE label = 'drifting'") == 3
    assert stored_segments(db, "d") == from_scratch(db, "d")


def test_stays_and_moves_stand_in_while_there_is_one_label(db):
    add_simulated(db, "d", simulate(2, 500))
    add_examples(db, "d", "0", at_minutes([10]), at_minutes([90]), ["fishing"])
    assert refresh(db, "d").segmentation.method == "spd"
    add_examples(db, "d", "0", at_minutes([200]), at_minutes([290]), ["steaming"])
    assert refresh(db, "d").segmentation.method == "learned"


def test_an_interrupted_first_run_still_gives_way_to_learning(db):
    def interrupt(segmenter, fixes):
        raise KeyboardInterrupt

    boats = simulate(2, 1500)
    add_simulated(db, "d", boats)
    with pytest.raises(KeyboardInterrupt):
        segment(db, "d", compute=catch_up.Compute(interrupt))
    add_simulated(db, "d", boats, labelled=boats.track == 0)
    assert refresh(db, "d").segmentation.method == "learned"


def test_a_corrected_stay_survives_more_data(db):
    add_line(db, "d", range(60), [0] * 20 + list(range(500, 10_500, 500)) + [11_000] * 20)
    segment(db, "d")
    listed = "SELECT id, label, duration FROM trajseg.segments ORDER BY started_at LIMIT 2"
    first, second = db.rows(listed)
    add_examples(db, "d", "a", at_minutes([0]), at_minutes([19]), ["lunch"], "correction")
    add_line(db, "d", range(60, 90), [11_000] * 30)
    for _ in range(2):
        refresh(db, "d")
    assert db.rows(listed) == [first | {"label": "lunch"}, second]


def test_a_bad_trajectory_fails_alone_and_is_not_retried_for_ever(db):
    add_simulated(db, "d", simulate(5, 300))
    db.rows("ALTER TABLE trajseg_data.segments ADD CONSTRAINT cursed CHECK (trajectory_id <> 3)")
    for _ in range(catch_up.MAX_FAILURES + 1):
        failures = refresh(db, "d").failures
    assert list(failures) == ["2"]
    assert "cursed" in failures["2"]
    assert db.value("SELECT count(DISTINCT trajectory) FROM trajseg.segments") == 4
    assert db.value("SELECT failures FROM trajseg_data.stale_ranges") == catch_up.MAX_FAILURES


def test_runs_imports_and_labelling_at_once_end_as_a_clean_run(db, monkeypatch):
    monkeypatch.setattr(catch_up, "BATCH_POINTS", 1000)
    boats = simulate(8, 2000)
    load = np.arange(len(boats.time)) % 2000 // 200
    add_simulated(db, "d", boats, load < 5)
    segment(db, "d")

    def repeat(action):
        with db.another() as session:
            for step in range(5, 10):
                action(session, step)

    actions = [
        lambda session, step: add_simulated(session, "d", boats, load == step),
        lambda session, step: add_examples(
            session, "d", "3", at_minutes([step * 90]), at_minutes([step * 90 + 30]), ["stay"], "correction"
        ),
        *[lambda session, _: refresh(session, "d")] * 2,
    ]
    with ThreadPoolExecutor(len(actions)) as pool:
        list(pool.map(repeat, actions))
    assert not refresh(db, "d").failures
    assert_segments_tile(db, "d")
    assert stored_segments(db, "d") == from_scratch(db, "d")
