"""Gradient-boosted oblivious trees: every node at one depth asks the same question.

Such a tree is a few comparisons and one table look-up, which run in SIMD lanes over many fixes at once.
It also overfits less than a free-form tree, which matters with few examples.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trajseg_db.core.arrays import Floats, Ints
from trajseg_db.core.compiling import kernel
from trajseg_db.core.learning.windows import Singles

Bytes = NDArray[np.uint8]

BINS = 32
TILE = 1024  # fixes scored together, so that their features stay in the cache


class Recipe(NamedTuple):
    trees: int = 150
    depth: int = 4
    rate: float = 0.08
    tries: int = 8  # features drawn for each question
    rows: int = 1000  # examples drawn for each tree
    shrinkage: float = 5.0  # examples' worth of doubt in each leaf


class Trees(NamedTuple):
    feature: Ints  # tree, depth: a row of the feature table
    threshold: Singles  # tree, depth: the answer is yes above it, and no for a missing value
    leaves: Singles  # tree, label, answers as bits: added to the label's score. The last label scores zero.


class Binned(NamedTuple):
    bins: Bytes  # feature, example: how many edges lie below the value
    edges: Singles  # feature, edge


def bin_features(table: Singles) -> Binned:
    """Edges lie halfway between neighbouring values, at quantiles. The first parts missing from present."""
    edges = np.full((len(table), BINS - 1), np.finfo(np.float32).max, np.float32)
    edges[:, 0] *= -1
    bins = np.zeros(table.shape, np.uint8)
    for values, row_edges, row_bins in zip(table, edges, bins, strict=True):
        ordered = np.sort(values[np.isfinite(values)])
        distinct = np.unique(ordered)
        if len(distinct) > 1:
            low = (
                distinct
                if len(distinct) < BINS
                else ordered[np.arange(1, BINS - 1) * len(ordered) // (BINS - 1)]
            )
            below = np.unique(np.minimum(np.searchsorted(distinct, low), len(distinct) - 2))
            row_edges[1 : 1 + len(below)] = distinct[below] / 2 + distinct[below + 1] / 2
        row_bins[:] = np.where(np.isnan(values), 0, np.searchsorted(row_edges, values))
    return Binned(bins, edges)


@kernel
def _best_cut(sums: Floats, n_leaves: int, shrinkage: float) -> tuple[float, int]:
    """The best gain and its edge. `sums` is leaf, label and (gradient, curvature), bin."""
    gains = np.zeros(BINS)
    for leaf in range(n_leaves):
        for k in range(0, sums.shape[1], 2):
            gradient, curvature = sums[leaf, k], sums[leaf, k + 1]
            for b in range(1, BINS):
                gradient[b] += gradient[b - 1]
                curvature[b] += curvature[b - 1]
            all_g, all_c = gradient[BINS - 1], curvature[BINS - 1]
            for b in range(BINS):
                g, c = gradient[b], curvature[b]
                gains[b] += g * g / (c + shrinkage) + (all_g - g) * (all_g - g) / (all_c - c + shrinkage)
    best = 0
    for b in range(BINS - 1):
        if gains[b] > gains[best]:
            best = b
    return gains[best], best


@kernel
def _boost(
    bins: Bytes, label: Ints, weight: Floats, rows: Ints, tries: Ints, rate: float, shrinkage: float,
    feature: Ints, edge: Ints, leaves: Singles,
) -> None:  # fmt: skip
    """Grow each tree on its own draw of `rows`, choosing each question among its own draw of `tries`."""
    n_trees, n_scores, n_leaves = leaves.shape
    n_rows = rows.shape[1]
    scores = np.zeros((n_scores + 1, len(label)), np.float32)
    slopes = np.empty((2 * n_scores, n_rows))
    sums = np.empty((n_leaves, 2 * n_scores, BINS))
    leaf = np.empty(len(label), np.uint8)
    cell = np.empty(n_rows, np.uint32)
    odds = np.empty(n_scores + 1)
    flat = sums.reshape(-1)
    for t in range(n_trees):
        drawn = rows[t]
        for r in range(n_rows):
            i, total = drawn[r], 1.0
            for k in range(n_scores):
                odds[k] = np.exp(scores[k, i])
                total += odds[k]
            for k in range(n_scores):
                p = odds[k] / total
                slopes[2 * k, r] = weight[i] * ((label[i] == k) - p)
                slopes[2 * k + 1, r] = weight[i] * p * (1 - p)
        for i in range(len(leaf)):
            leaf[i] = 0
        for d in range(feature.shape[1]):
            best = -1.0
            for f in tries[t, d]:
                column = bins[f]
                for j in range((2 * n_scores * BINS) << d):
                    flat[j] = 0
                for r in range(n_rows):
                    at = np.uint32(drawn[r])
                    cell[r] = leaf[at] * 2 * n_scores * BINS + column[at]
                for k in range(n_scores):
                    gradient, curvature = flat[2 * k * BINS :], flat[(2 * k + 1) * BINS :]
                    for r in range(n_rows):
                        gradient[cell[r]] += slopes[2 * k, r]
                        curvature[cell[r]] += slopes[2 * k + 1, r]
                gain, cut = _best_cut(sums, 1 << d, shrinkage)
                if gain > best:
                    best, feature[t, d], edge[t, d] = gain, f, cut
            column, limit, bit = bins[feature[t, d]], np.uint8(edge[t, d]), np.uint8(1 << d)
            for i in range(len(leaf)):
                leaf[i] |= bit if column[i] > limit else np.uint8(0)
        for k in range(n_scores):
            for j in range(2 * n_leaves):
                flat[j] = 0
            for r in range(n_rows):
                flat[2 * leaf[drawn[r]]] += slopes[2 * k, r]
                flat[2 * leaf[drawn[r]] + 1] += slopes[2 * k + 1, r]
            values, score = leaves[t, k], scores[k]
            for j in range(n_leaves):
                values[j] = rate * flat[2 * j] / (flat[2 * j + 1] + shrinkage)
            for i in range(len(leaf)):
                score[i] += values[leaf[i]]


def grow(
    binned: Binned, label: Ints, n_labels: int, rows: Ints, features: Ints, recipe: Recipe, seed: int
) -> Trees:
    """Learn from the given rows and features, with every label weighing the same."""
    random = np.random.default_rng(seed)
    label = label[rows]
    counts = np.bincount(label, minlength=n_labels)
    weight = (len(label) / np.count_nonzero(counts) / np.maximum(counts, 1))[label]
    drawn = random.integers(len(rows), size=(recipe.trees, min(recipe.rows, len(rows))))
    tries = random.choice(features, (recipe.trees, recipe.depth, recipe.tries))
    feature, edge = np.zeros((2, recipe.trees, recipe.depth), np.int64)
    leaves = np.zeros((recipe.trees, n_labels - 1, 2**recipe.depth), np.float32)
    bins = binned.bins.take(rows, axis=1)
    _boost(bins, label, weight, drawn, tries, recipe.rate, recipe.shrinkage, feature, edge, leaves)
    return Trees(feature, binned.edges[feature, edge], leaves)


@kernel
def _add_scores(table: Singles, feature: Ints, threshold: Singles, leaves: Singles, out: Singles) -> None:
    leaf = np.empty(TILE, np.uint32)
    for start in range(0, table.shape[1], TILE):
        end = min(start + TILE, table.shape[1])
        for t in range(len(feature)):
            for i in range(end - start):
                leaf[i] = 0
            for d in range(feature.shape[1]):
                column, limit, bit = table[feature[t, d], start:end], threshold[t, d], np.uint32(1 << d)
                for i in range(len(column)):
                    leaf[i] |= bit if column[i] > limit else np.uint32(0)
            for k in range(leaves.shape[1]):
                values, score = leaves[t, k], out[k, start:end]
                for i in range(len(score)):
                    score[i] += values[leaf[i]]


def scores(trees: Trees, table: Singles) -> Singles:
    """Label, fix: the log of the label's probability, plus a constant for each fix."""
    out = np.zeros((trees.leaves.shape[1] + 1, table.shape[1]), np.float32)
    _add_scores(table, *trees, out)
    return out
