"""The compiled parts of the default method, against plain numpy and scipy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

from trajseg_db.core.features import motion, unit_vectors
from trajseg_db.core.learning.binning import choose_edges, to_bins
from trajseg_db.core.learning.logistic import fit_logistic
from trajseg_db.core.learning.trees import NO_SPLIT, Trees
from trajseg_db.core.learning.windows import TILE, Feature, Plan
from trajseg_db.core.simulation import simulate
from trajseg_db.core.sphere import distance_m
from trajseg_db.core.tracks import make_fixes


@pytest.mark.parametrize(("size", "n_scores"), [(1, 1), (31, 2), (32, 3), (2100, 7)])
def test_trees_add_up_their_leaves(size, n_scores):
    random = np.random.default_rng(size)
    bins = random.integers(32, size=(9, size), dtype=np.uint8)
    feature, edge = random.integers(9, size=(20, 6)), random.integers(31, size=(20, 6), dtype=np.uint8)
    edge[:5, 3:] = edge[5:10, 5:] = NO_SPLIT
    leaves = random.integers(-999, 999, (20, n_scores, 64), dtype=np.int16)
    leaf = ((bins[feature] > edge[..., None]) << np.arange(6)[:, None]).sum(axis=1)
    expected = np.take_along_axis(leaves, leaf[:, None], axis=2).sum(axis=0)
    np.testing.assert_array_equal(Trees(feature, edge, leaves).scores(bins), [*expected, np.zeros(size)])
    assert (Trees(feature, edge, np.full_like(leaves, 30_000)).scores(bins)[:-1] == 32_767).all()


def test_a_bin_counts_the_edges_below_and_missing_values_have_their_own():
    random = np.random.default_rng(0)
    table = np.float32(
        [random.normal(size=1003), random.integers(3, size=1003), random.integers(99, size=1003)]
    )
    table[:, ::7] = np.nan
    edges = choose_edges(table, np.arange(1003) % 2)
    bins = to_bins(table, np.arange(3), 0, 1003, edges)
    np.testing.assert_array_equal(bins, (table[..., None] > edges[:, None]).sum(axis=2))
    np.testing.assert_array_equal(bins == 0, np.isnan(table))
    assert len(np.unique(bins[0])) > 28 and len(np.unique(bins[1])) == 4


def test_window_features_match_their_definitions_across_tiles_and_gaps():
    boats = simulate(1, TILE + 500)
    stretch = np.searchsorted([1, 3, 40, 300, TILE + 20], np.arange(TILE + 500), "right")
    fixes = replace(make_fixes(boats.time, boats.lon, boats.lat), stretch=stretch)
    every, speed = np.arange(len(fixes)), motion(fixes).speed
    first, last = fixes.bounds[stretch], fixes.bounds[stretch + 1] - 1

    def at(shift):
        return np.clip(every + shift, first, last)

    def metres(a, b):
        return distance_m(fixes.lon[a], fixes.lat[a], fixes.lon[b], fixes.lat[b])

    def lagged(lags):
        return [np.where(at(lag) == every + lag, metres(every, at(lag)), np.nan) for lag in lags]

    with np.errstate(invalid="ignore"):
        expected = {
            Feature("speed", "value", 0, -1): speed[at(-1)],
            Feature("speed", "high", 2): np.fmax.reduce([speed[at(shift)] for shift in range(-4, 5)]),
            Feature("speed", "net", 3): metres(at(-13), at(13)) / (60 * (at(13) - at(-13))),
            Feature("step", "behind", 3): np.fmin.reduce(lagged(range(-63, -5))),
            Feature("step", "revisit", 2): np.fmin.reduce(lagged([*range(-19, -5), *range(6, 20)])),
        }
    np.testing.assert_allclose(
        Plan(list(expected)).describe(fixes, every), list(expected.values()), rtol=1e-5
    )


def test_unit_vectors_are_exact_to_nanometres():
    lon, lat = np.random.default_rng(0).uniform((-360, -90), (360, 90), (5000, 2)).T.copy()
    east, north = np.radians(lon), np.radians(lat)
    expected = np.column_stack((np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)))
    np.testing.assert_allclose(unit_vectors(lon, lat), expected, rtol=0, atol=2e-15)


@pytest.mark.parametrize("q", [0, 0.5])
def test_logistic_regression_finds_the_minimum_and_keeps_weights_from_going_negative(q):
    random = np.random.default_rng(1)
    label, weight, prior = random.integers(3, size=400), random.random(400), np.full(3, 0.3)
    terms = random.normal(size=(3, 3, 400)) + np.multiply.outer([2, 0.5, -1], label == np.arange(3)[:, None])

    def loss(values):
        right = softmax(np.tensordot(values[:3], terms, 1) + values[3:, None], axis=0)[label, np.arange(400)]
        losses = (1 - right**q) / q if q else -np.log(right)
        return weight @ losses + 2 * ((values[:3] - prior) ** 2).sum() + (values[3:] ** 2).sum()

    expected = minimize(loss, np.zeros(6), bounds=[(0, None)] * 3 + [(None, None)] * 3).x
    found = np.concatenate(fit_logistic(terms, label, weight, prior, (2, 1), q))
    assert found == pytest.approx(expected, abs=0.02) and found[2] == 0
