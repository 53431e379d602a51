from itertools import combinations, pairwise, product
from math import dist, log2

import numpy as np
import pytest

from tests.real_data import labelled_set
from trajseg_db.core import evaluation, ranking
from trajseg_db.core.features import unit_vectors
from trajseg_db.core.fixes import MOTION_FEATURES
from trajseg_db.core.methods.rgrasp import evaluate_features
from trajseg_db.core.search import construction, reactive_grasp
from trajseg_db.core.search import description_length as mdl
from trajseg_db.core.segmenter import Training
from trajseg_db.core.sphere import distance_m

SECOND = 10**6


def random_problem(seed, size):
    random = np.random.default_rng(seed)
    lon, lat = random.normal(0, 1e-5, (2, size))
    time = np.cumsum(random.integers(1, 3, size)) * SECOND
    track = mdl.Track(random.normal(size=(size, 2)), time, unit_vectors(lon, lat))
    return (
        track,
        mdl.Semantics(random.normal(size=(3, 2)), random.normal(size=(3, 8)), random.random(8)),
        lon,
        lat,
    )


def cost_by_the_paper(track, semantics, lon, lat, bounds, landmarks):
    points, parts = track.points, list(pairwise(bounds))
    largest = dist(points.min(axis=0), points.max(axis=0))

    def segment_features(a, b):
        statistics = [f(column) for column in points[a:b].T for f in (np.mean, min, max)]
        metres = distance_m(lon[a], lat[a], lon[b - 1], lat[b - 1])
        return semantics.weight * [*statistics, metres, (track.time[b - 1] - track.time[a]) / SECOND]

    eq_4b = log2(1 + sum(largest - dist(points[a], points[b]) for a, b in pairwise(landmarks)))
    eq_4c = log2(1 + sum(min(dist(points[a], one) for one in semantics.point) for a in landmarks))
    eq_5b = log2(
        1 + sum(dist(points[m], p) for m, (a, b) in zip(landmarks, parts, strict=True) for p in points[a:b])
    )
    targets = semantics.segment * semantics.weight
    eq_5c = log2(
        1 + sum(min(dist(segment_features(a, b), one) for one in targets) * (b - a - 1) for a, b in parts)
    )
    return (eq_4b + eq_4c if len(parts) > 1 else 0) + eq_5b + eq_5c


def cost(track, semantics, bounds, landmarks):
    solution = construction.Solution(
        np.array(bounds), np.array(landmarks), np.empty(len(landmarks), np.int64)
    )
    sums = mdl.data_sums(track, semantics, solution, len(landmarks))
    to_semantic, _ = mdl.nearest_semantic_points(track.points, semantics.point)
    candidates = construction.ranked(track.points, track.time, to_semantic)
    return mdl.description_length(candidates, mdl.largest_distance(track.points), solution.landmark, sums)


@pytest.mark.parametrize("bounds", [(0, 20), (0, 7, 20), (0, 1, 5, 6, 19, 20)])
def test_the_cost_equals_the_equations(bounds):
    for seed in range(5):
        track, semantics, *places = random_problem(seed, 20)
        landmarks = np.random.default_rng(seed).integers(bounds[:-1], bounds[1:])
        expected = cost_by_the_paper(track, semantics, *places, bounds, landmarks)
        assert cost(track, semantics, bounds, landmarks) == pytest.approx(expected)


def test_a_border_moves_to_the_cheapest_feasible_place():
    for seed in range(30):
        track, semantics, *places = random_problem(seed, 20)
        time, bounds, landmarks = track.time, np.array([0, 10, 20]), np.array([2, 16])
        solution = construction.Solution(bounds, landmarks, np.zeros(2, np.int64))
        reactive_grasp.move_borders(track, semantics, 6 * SECOND, solution, 2)
        feasible = [b for b in range(3, 17) if min(time[b - 1] - time[0], time[-1] - time[b]) >= 6 * SECOND]
        costs = {b: cost_by_the_paper(track, semantics, *places, (0, b, 20), landmarks) for b in feasible}
        assert bounds[1] == min(costs, key=costs.get)


@pytest.mark.parametrize(("alpha", "seconds"), list(product((0.1, 0.6), (1, 7, 1000))))
def test_construction_covers_the_track_with_segments_of_the_minimum_time(alpha, seconds):
    track, *_ = random_problem(0, 100)
    bounds, landmarks, _ = solution = construction.empty_solution(100)
    candidates = construction.ranked(track.points, track.time, track.points[:, 0].copy())
    count = construction.construct(candidates, alpha, seconds * SECOND, solution)
    start, end = bounds[:count], bounds[1 : count + 1]
    assert (start[0], end[-1]) == (0, 100)
    assert ((start <= landmarks[:count]) & (landmarks[:count] < end)).all()
    assert (
        count == 1 if seconds == 1000 else (track.time[end - 1] - track.time[start] >= seconds * SECOND).all()
    )


def test_the_search_finds_the_brute_force_optimum_of_tiny_tracks():
    levels = np.array([[0.0], [5.0]])
    semantics = mdl.Semantics(
        levels, np.pad(levels.repeat(3, 1), ((0, 0), (0, 2))), np.array([1.0, 1, 1, 0, 0])
    )
    for seed in range(20):
        random = np.random.default_rng(seed)
        sizes = random.integers(3, 5, random.integers(1, 4))
        points = levels[np.arange(len(sizes)).repeat(sizes) % 2] + random.normal(0, 0.3, (sizes.sum(), 1))
        size = len(points)
        track = mdl.Track(points, np.arange(size) * SECOND, np.zeros((size, 3)))
        costs = {
            bounds: min(
                cost(track, semantics, bounds, landmarks)
                for landmarks in product(*(range(a, b) for a, b in pairwise(bounds)))
            )
            for cuts in range(size // 2)
            for inner in combinations(range(2, size - 1), cuts)
            if min(np.diff(bounds := (0, *inner, size))) >= 2
        }
        starts, _ = reactive_grasp.search(
            track, semantics, reactive_grasp.Settings(np.array([SECOND]), 50, 5), seed
        )
        assert (*starts, size) == min(costs, key=costs.get)


def test_values_that_gave_cheaper_solutions_are_drawn_more_often():
    table = np.array([[0.0, 0, 0], [2, 1, 0], [22, 12, 0]])
    reactive_grasp.update_odds(table, 10.0)
    odds = np.array([(10 / 11) ** 10, (10 / 12) ** 10, 1])
    assert table[reactive_grasp.ODDS] == pytest.approx(odds)
    shares = np.bincount([reactive_grasp.draw(table) for _ in range(20_000)]) / 20_000
    assert shares == pytest.approx(odds / odds.sum(), abs=0.025)


@pytest.mark.parametrize(
    ("labels", "expected"), [("AAAABBBB", 8), ("ABABABAB", 0), ("A" * 20 + "B" * 20 + "A" * 20, 60), ("A", 0)]
)
def test_chi_squared_scores_the_accepted_bins(labels, expected):
    codes = np.array([letter == "B" for letter in labels], np.int64)
    assert ranking.chi_squared(np.arange(len(labels), dtype=float), codes) == pytest.approx(expected)


def test_constant_and_missing_features_rank_last():
    features = {"constant": np.ones(8), "missing": np.full(8, np.nan), "useful": np.arange(8.0)}
    assert list(ranking.rank(features, np.arange(8) // 4).items()) == [
        ("useful", 8),
        ("constant", 0),
        ("missing", 0),
    ]


def test_hurricanes_select_the_three_wind_features_as_in_the_paper():
    curve, _ = evaluate_features(Training(*labelled_set("hurricanes"), (*MOTION_FEATURES, "wind")))
    assert {point.feature for point in curve if point.is_selected} == {"mean_wind", "min_wind", "max_wind"}


def test_hurricanes_reach_the_published_accuracy():
    data = Training(*labelled_set("hurricanes"), ("wind",), features_are_fixed=True)
    assert evaluation.evaluate("rgrasp", data).mean("auc") >= 0.935
