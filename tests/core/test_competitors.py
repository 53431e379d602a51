from itertools import pairwise
from math import dist, log2

import numpy as np
import pytest

from trajseg_db.core import methods
from trajseg_db.core.features import motion
from trajseg_db.core.methods.wkmeans import warped_k_means
from trajseg_db.core.search import unsupervised_grasp
from trajseg_db.core.segmenter import Training
from trajseg_db.core.tracks import make_fixes
from trajseg_db.errors import InputError

SECOND = 10**6


def wander(size=400):
    """Fast and straight by turns with slow and erratic."""
    random = np.random.default_rng(0)
    steps = random.normal(0, 1e-4, (2, size)) + 5e-4 * (np.arange(size) // 25 % 2)
    return make_fixes(
        np.cumsum(random.integers(5, 15, size)) * SECOND, *np.cumsum(steps, axis=1), np.arange(size) // 210
    )


def stops(method, fixes, **settings):
    model = methods.fit(method, Training(fixes), settings)
    found = model.segment(fixes)
    is_stop = found.label == model.labels.index("stop")
    return np.column_stack((found.start, found.end))[is_stop].tolist()


def test_cb_smot_stops_are_chains_of_core_neighbourhoods():
    fixes, expected = wander(), []
    path = np.nancumsum(motion(fixes).step)
    for i in range(len(fixes)):
        near = np.flatnonzero((abs(path - path[i]) <= 40) & (fixes.stretch == fixes.stretch[i]))
        if fixes.time[near[-1]] - fixes.time[near[0]] >= 50 * SECOND:
            start = expected.pop()[0] if expected and near[0] < expected[-1][1] else near[0]
            expected.append([start, near[-1] + 1])
    assert len(expected) > 5
    assert stops("cb-smot", fixes, eps_m=40, min_duration="50s") == expected


@pytest.mark.parametrize("tolerance", [0, 2])
def test_db_smot_stops_are_runs_of_turns(tolerance):
    fixes = wander()
    turns = np.flatnonzero(motion(fixes).turn >= 60)
    runs = np.split(
        turns, 1 + np.flatnonzero((np.diff(turns) > tolerance + 1) | (np.diff(fixes.stretch[turns]) > 0))
    )
    expected = [
        [run[0], run[-1] + 1] for run in runs if fixes.time[run[-1]] - fixes.time[run[0]] >= 30 * SECOND
    ]
    assert len(expected) > 5
    assert stops("db-smot", fixes, min_turn_deg=60, tolerance=tolerance, min_duration="30s") == expected


def test_no_single_move_improves_warped_k_means():
    def error(points, bounds):
        return sum(np.square(points[a:b] - points[a:b].mean(axis=0)).sum() for a, b in pairwise(bounds))

    for k in (1, 2, 7, 40):
        points = np.random.default_rng(k).normal(size=(40, 2)).cumsum(axis=0)
        bounds = np.append(warped_k_means(points, k), 40)
        assert len(bounds) == k + 1 and (np.diff(bounds) > 0).all()
        for move in np.vstack((np.eye(k + 1, dtype=int)[1:-1], -np.eye(k + 1, dtype=int)[1:-1])):
            if (np.diff(bounds + move) > 0).all():
                assert error(points, bounds + move) >= error(points, bounds) - 1e-9


def test_wkmeans_takes_k_or_a_duration_but_not_both():
    training = Training(wander(), features=("speed",))
    assert len(methods.fit("wkmeans", training, {"k": 3}).segment(training.fixes).start) == 2 * 3
    with pytest.raises(InputError, match="either k or duration"):
        methods.fit("wkmeans", training, {"k": 3, "duration": "1h"})


@pytest.mark.parametrize("method", ["spd", "cb-smot", "db-smot"])
def test_a_method_that_reads_no_features_refuses_a_list_of_them(method):
    with pytest.raises(InputError, match="takes no list of features"):
        methods.fit(method, Training(wander(), features=("speed",), features_are_fixed=True))


def test_grasp_uts_cost_matches_the_worked_example():
    points = np.array([[0.0], [0], [0], [1], [1], [1]])
    assert unsupervised_grasp.cost(points, np.array([0, 3, 6]), np.array([0, 3]), 0, 2) == 0
    assert unsupervised_grasp.cost(points, np.array([0, 6]), np.array([0]), 0, 1) == 3


def optimum_by_dynamic_programming(points, min_size):
    cheapest = [{} for _ in range(len(points) + 1)]  # by the end and the landmark of the last segment
    for end in range(min_size, len(points) + 1):
        for start in range(end - min_size + 1):
            for m in range(start, end):
                links = [
                    c + log2(1 + 2**0.5 - dist(points[m], points[n])) for n, c in cheapest[start].items()
                ]
                bits = sum(log2(1 + dist(points[m], p)) for p in points[start:end])
                bits += min(links, default=np.inf) if start else 0
                cheapest[end][m] = min(bits, cheapest[end].get(m, np.inf))
    return min(cheapest[-1].values())


def test_grasp_uts_finds_the_optimum_of_small_tracks():
    for seed in range(20):
        random = np.random.default_rng(seed)
        points = 0.8 * random.random((4, 2)).repeat(4, axis=0) + 0.2 * random.random((16, 2))
        starts, landmarks = unsupervised_grasp.search(points, np.arange(16), 2, 0.6, 300, seed)
        bounds = np.append(starts, 16)
        assert np.diff(bounds).min() >= 3
        found = unsupervised_grasp.cost(points, bounds, landmarks, 0, len(starts))
        assert found == pytest.approx(optimum_by_dynamic_programming(points, 3))
