"""Gradient-boosted oblivious trees: every node at one depth asks the same question.

Such a tree is a few comparisons and one table look-up, which run in SIMD lanes over many fixes at once.
It also overfits less than a free-form tree, which matters with few examples.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trajseg_db.core.arrays import Floats, Ints
from trajseg_db.core.compiling import kernel
from trajseg_db.core.learning.windows import Indices, Singles

Bytes = NDArray[np.uint8]

BINS = 32
POOL = 6000  # few examples are repeated up to this many
VOTERS = 3  # labels that choose a tree's questions
USUAL_FEATURES = 150  # with more, each question tries more
TILE = 2048  # fixes scored together, so that their features stay in the cache
STEPS = 4096  # leaves are added as whole numbers of these parts, which no order of adding can change


class Recipe(NamedTuple):
    trees: int  # a multiple of four
    depth: int  # at most eight
    rate: float
    rows: int  # examples drawn for each tree
    tries: int  # features drawn for each question
    shrinkage: float  # examples' worth of doubt in each leaf
    noise: float = 0.0  # the share of values swapped for another example's, so that no one feature decides


class Trees(NamedTuple):
    feature: Ints  # tree, depth: a row of the feature table
    threshold: Singles  # tree, depth: the answer is yes above it, and no for a missing value
    leaves: Singles  # tree, label, answers as bits. The last label scores zero.


class Binned(NamedTuple):
    bins: Bytes  # feature, example: how many edges lie below the value
    edges: Singles  # feature, edge


def bin_features(table: Singles, label: Ints) -> Binned:
    """Edges lie halfway between neighbouring values. The first parts missing values from the others.

    Most are at quantiles. Some are above a label's highest value, so that a sharp rule is found exactly.
    """
    edges = np.full((len(table), BINS - 1), np.finfo(np.float32).max, np.float32)
    edges[:, 0] *= -1
    bins = np.empty(table.shape, np.uint8)
    tops = np.array([np.fmax.reduce(table[:, label == one], axis=1) for one in np.unique(label)[: BINS // 4]])
    shares = np.arange(1, BINS - 1 - len(tops)) / (BINS - 1 - len(tops))
    for f, values in enumerate(table):
        ordered = np.sort(values[np.isfinite(values)])
        distinct = np.append(ordered[:-1][ordered[1:] > ordered[:-1]], ordered[-1:])
        below = np.arange(len(distinct) - 1)
        if len(distinct) >= BINS:
            marks = np.append(ordered[(shares * len(ordered)).astype(np.int64)], tops[:, f])
            below = np.unique(np.minimum(np.searchsorted(distinct, marks), len(distinct) - 2))
        edges[f, 1 : 1 + len(below)] = distinct[below] / 2 + distinct[below + 1] / 2
    _count_edges_below(table, edges, bins)
    return Binned(bins, edges)


@kernel
def _count_edges_below(table: Singles, edges: Singles, bins: Bytes) -> None:
    for f in range(len(table)):
        for i in range(table.shape[1]):
            count = 0
            for e in range(BINS - 1):
                count += table[f, i] > edges[f, e]
            bins[f, i] = count


@kernel
def _add_gains(errors: Singles, cell: Indices, sums: Singles, shrinkage: float, gains: Singles) -> None:
    """How much a cut at each edge would lower the squared errors. `sums` is scratch space, two a cell."""
    for j in range(len(sums)):
        sums[j] = 0
    for r in range(len(cell)):
        sums[cell[r]] += errors[r]
        sums[cell[r] + np.uint32(BINS)] += np.float32(1)
    doubt = np.float32(shrinkage)
    for start in range(0, len(sums), 2 * BINS):
        totals, counts = sums[start : start + BINS], sums[start + BINS : start + 2 * BINS]
        total = count = np.float32(0)
        for b in range(BINS):
            total, count = total + totals[b], count + counts[b]
            totals[b], counts[b] = total, count
        uncut = total * total / (count + doubt)
        for b in range(len(gains)):
            low, high = totals[b], total - totals[b]
            gains[b] += low * low / (counts[b] + doubt) + high * high / (count - counts[b] + doubt) - uncut


@kernel
def _boost(
    bins: Bytes, label: Ints, rows: Indices, tries: Ints, trust: Floats, step: float, shrinkage: float,
    feature: Ints, edge: Ints, leaves: Singles, usefulness: Floats,
) -> None:  # fmt: skip
    """Grow each tree on its own draw of `rows`, choosing each question among its own draw of `tries`."""
    n_trees, n_scores, n_leaves = leaves.shape
    n_rows = rows.shape[1]
    scores = np.zeros((n_scores, len(label)), np.float32)
    errors = np.empty((n_scores, n_rows), np.float32)
    sums, gains = np.empty(2 * BINS * n_leaves, np.float32), np.empty(BINS, np.float32)
    leaf, cell = np.empty(len(label), np.uint8), np.empty(n_rows, np.uint32)
    for t in range(n_trees):
        drawn = rows[t]
        for r in range(n_rows):
            total = np.float32(n_scores == 1)
            for k in range(n_scores):
                errors[k, r] = np.exp(scores[k, drawn[r]])
                total += errors[k, r]
            for k in range(n_scores):
                errors[k, r] = (label[drawn[r]] == k) - errors[k, r] / total
        for i in range(len(leaf)):
            leaf[i] = 0
        for d in range(feature.shape[1]):
            best = -np.inf
            for f in tries[t, d]:
                column = bins[f]
                for r in range(n_rows):
                    cell[r] = leaf[drawn[r]] * 2 * BINS + column[drawn[r]]
                for b in range(BINS):
                    gains[b] = 0
                # Labels take turns at choosing the questions, so that twenty cost little more than two.
                for turn in range(min(n_scores, VOTERS)):
                    k = (t * VOTERS + turn) % n_scores
                    _add_gains(errors[k], cell, sums[: 2 * BINS << d], shrinkage, gains)
                for b in range(BINS - 1):
                    if gains[b] * trust[f] > best:
                        best, feature[t, d], edge[t, d] = gains[b] * trust[f], f, b
            usefulness[feature[t, d]] += max(best, 0.0) / n_rows
            column, limit, bit = bins[feature[t, d]], np.uint8(edge[t, d]), np.uint8(1 << d)
            for i in range(len(leaf)):
                leaf[i] |= bit if column[i] > limit else np.uint8(0)
        for k in range(n_scores):
            for j in range(2 * n_leaves):
                sums[j] = 0
            for r in range(n_rows):
                sums[2 * leaf[drawn[r]]] += errors[k, r]
                sums[2 * leaf[drawn[r]] + 1] += 1
            values, score = leaves[t, k], scores[k]
            for j in range(n_leaves):
                values[j] = step * sums[2 * j] / (sums[2 * j + 1] + shrinkage)
            for i in range(len(leaf)):
                score[i] += values[leaf[i]]


def grow(
    binned: Binned, label: Ints, n_labels: int, weight: Floats, trust: Floats, recipe: Recipe, seed: int
) -> tuple[Trees, Floats]:
    """Trees, and how much each feature helped them.

    Examples are drawn in proportion to `weight`. A feature's gain is discounted by its `trust`; zero bars it.
    """
    random = np.random.default_rng(seed)
    offered = np.flatnonzero(trust)
    # The pool holds each example as often as its weight asks, each copy with noise of its own.
    size = max(POOL, len(label))
    pool = np.searchsorted(np.cumsum(weight) / weight.sum(), (np.arange(size) + 0.5) / size)
    bins = binned.bins[offered].take(pool, axis=1)
    if recipe.noise:
        is_swapped = random.integers(256, size=bins.shape, dtype=np.uint8) < 256 * recipe.noise
        bins = np.where(is_swapped, bins.take(random.permutation(size), axis=1), bins)
    # One row from each slice of the pool is a steadier sample than a free draw.
    slices = np.arange(recipe.rows) + random.random((recipe.trees, recipe.rows))
    rows = np.minimum(slices * (size / recipe.rows), size - 1).astype(np.uint32)
    n_tries = round(recipe.tries * max(1, len(offered) / USUAL_FEATURES) ** 0.5)
    tries = random.integers(len(offered), size=(recipe.trees, recipe.depth, n_tries))
    feature, edge = np.zeros((2, recipe.trees, recipe.depth), np.int64)
    leaves = np.zeros((recipe.trees, 1 if n_labels == 2 else n_labels, 2**recipe.depth), np.float32)
    helped, usefulness = np.zeros(len(offered)), np.zeros(len(trust))
    # With many labels each has small errors and needs longer steps. Two labels share a single score.
    step = recipe.rate * (1 if n_labels == 2 else n_labels**0.5 / 2.4)
    _boost(
        bins, label[pool], rows, tries, trust[offered], step, recipe.shrinkage, feature, edge, leaves, helped
    )
    usefulness[offered] = helped
    if n_labels > 2:
        leaves = leaves[:, :-1] - leaves[:, -1:]
    return Trees(offered[feature], binned.edges[offered[feature], edge], leaves), usefulness


@kernel
def _add_scores(table: Singles, feature: Ints, threshold: Singles, leaves: Ints, out: Ints) -> None:
    """Four trees at a time, since loading and storing the scores costs as much as the look-ups."""
    leaf = np.empty((4, TILE), np.uint8)
    a, b, c, d = leaf[0], leaf[1], leaf[2], leaf[3]
    for start in range(0, table.shape[1], TILE):
        end = min(start + TILE, table.shape[1])
        for t in range(0, len(feature), 4):
            for u in range(4):
                answers = leaf[u]
                for i in range(end - start):
                    answers[i] = 0
                for depth in range(feature.shape[1]):
                    column, limit = table[feature[t + u, depth], start:end], threshold[t + u, depth]
                    bit = np.uint8(1 << depth)
                    for i in range(len(column)):
                        answers[i] |= bit if column[i] > limit else np.uint8(0)
            for k in range(leaves.shape[1]):
                first, second, third, fourth = (
                    leaves[t, k],
                    leaves[t + 1, k],
                    leaves[t + 2, k],
                    leaves[t + 3, k],
                )
                score = out[k, start:end]
                for i in range(len(score)):
                    score[i] += (first[a[i]] + second[b[i]]) + (third[c[i]] + fourth[d[i]])


def scores(forests: Sequence[Trees], table: Singles, n_labels: int) -> Singles:
    """Label, fix: the log of the label's probability, plus a constant for each fix."""
    # Two labels share each 64-bit number, which halves the look-ups.
    pairs = np.zeros((n_labels // 2, table.shape[1]), np.int64)
    for feature, threshold, leaves in forests:
        steps = np.rint(leaves * STEPS).astype(np.int64)
        packed = steps[:, ::2].copy()
        packed[:, : steps.shape[1] // 2] += steps[:, 1::2] << 32
        _add_scores(table, feature, threshold, packed, pairs)
    low = pairs.astype(np.int32)
    out = np.zeros((n_labels, table.shape[1]), np.float32)
    out[: 2 * len(pairs) : 2], out[1::2] = low, (pairs - low) >> 32
    out /= STEPS
    return out
