"""Grow trees by gradient boosting, each on a few examples and with a few features to choose from."""

from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import Bools, Bytes, Floats, Ints, Shorts, Singles
from trajseg_db.core.compiling import kernel
from trajseg_db.core.learning.binning import BINS
from trajseg_db.core.learning.trees import DEPTH, NEVER, STEPS, Trees, as_score, find_leaves

POOL = 6000  # few examples are repeated up to this many
USUAL_FEATURES = 150  # with more, each question tries more
GOLDEN = (5**0.5 - 1) / 2
COARSE = 3  # low bits of a score that its odds ignore
ODDS = np.exp(np.arange(-32768, 32768, 1 << COARSE) / STEPS).astype(np.float32)
# Two labels' errors, in parts of one, and a count share a 64-bit number, so that one addition sums all three.
PARTS, FIRST_BIT, SECOND_BIT = 2048, 40, 16


class Recipe(NamedTuple):
    trees: int
    depth: int  # at most DEPTH
    rate: float
    rows: int  # examples for each tree, at most 4000
    tries: int  # features drawn for each question
    shrinkage: float  # examples' worth of doubt in each leaf
    noise: float = 0.0  # the share of values swapped for another example's, so that no one feature decides


@kernel
def _fill_pool(
    bins: Bytes, offered: Ints, own: Ints, other: Ints, is_swapped: Bools, at: Ints, out: Bytes
) -> None:
    """Each feature reads `is_swapped` from its own place `at`."""
    for f in range(len(offered)):
        column, swaps = bins[offered[f]], is_swapped[at[f] :]
        for i in range(len(own)):
            out[f, i] = column[np.uint64(own[i] + swaps[i] * (other[i] - own[i]))]


@kernel
def _find_errors(scores: Ints, label: Ints, start: int, errors: Singles) -> None:
    """For each label, whether it is the right one, less its probability. Two labels share a single score."""
    for r in range(errors.shape[1]):
        i, total = np.uint64(start + r), np.float32(len(scores) == 1)
        for k in range(len(scores)):
            errors[k, r] = ODDS[np.uint64((as_score(scores[k, i]) + 32768) >> COARSE)]
            total += errors[k, r]
        for k in range(len(scores)):
            errors[k, r] = np.float32(label[i] == k) - errors[k, r] / total


@kernel
def _explained(sums: int, has_third: bool, shrinkage: float) -> np.float32:
    """The squared errors that a leaf would remove. Of three labels, two tell the errors of the third."""
    first = np.float32(np.int32((sums + (1 << FIRST_BIT - 1)) >> FIRST_BIT))
    second = np.float32(np.int32(sums << 64 - FIRST_BIT >> 64 - FIRST_BIT + SECOND_BIT))
    third = first + second if has_third else np.float32(0)
    count = np.float32(np.int32(sums & (1 << SECOND_BIT) - 1))
    return (first * first + second * second + third * third) / (count + np.float32(shrinkage))


@kernel
def _best_edge(sums: Ints, has_third: bool, shrinkage: float, gains: Singles) -> int:
    """Given sums by leaf and bin, leave in `gains` how much a cut at each edge would lower the squared errors."""
    for b in range(len(gains)):
        gains[b] = 0
    for start in range(0, len(sums), BINS):
        total = 0
        for b in range(BINS):
            total += sums[np.uint64(start + b)]
            sums[np.uint64(start + b)] = total
        for b in range(len(gains) if total else 0):
            below = sums[np.uint64(start + b)]
            gains[b] += _explained(below, has_third, shrinkage) + _explained(
                total - below, has_third, shrinkage
            )
    best = 0
    for b in range(BINS - 1):
        best = b if gains[b] > gains[best] else best
    gains[best] -= gains[BINS - 1]  # the last edge cuts nothing off
    return best


@kernel
def _boost(
    bins: Bytes, label: Ints, starts: Ints, n_rows: int, tries: Ints, trust: Floats, step: float, shrinkage: float,
    feature: Ints, edge: Bytes, leaves: Shorts, usefulness: Floats,
) -> None:  # fmt: skip
    """Grow each tree on `n_rows` examples from its start, choosing each question among its own `tries`."""
    n_trees, n_scores, n_leaves = leaves.shape
    scores, errors = np.zeros((n_scores, len(label)), np.int64), np.empty((n_scores, n_rows), np.float32)
    packed, cell, leaf = (
        np.empty(n_rows, np.int64),
        np.empty(n_rows, np.uint16),
        np.empty(len(label), np.uint8),
    )
    sums, gains = np.empty(BINS * n_leaves, np.int64), np.empty(BINS, np.float32)
    totals, counts = np.empty(n_leaves, np.float32), np.empty(n_leaves, np.int32)
    for t in range(n_trees):
        _find_errors(scores, label, starts[t], errors)
        # Labels take turns at choosing the questions, so that twenty cost little more than two.
        first, second = errors[2 * t % n_scores], errors[(2 * t + 1) % n_scores]
        for r in range(n_rows):
            packed[r] = (int(np.rint(first[r] * PARTS)) << FIRST_BIT) + 1
            packed[r] += (int(np.rint(second[r] * PARTS)) << SECOND_BIT) * (n_scores > 1)
            cell[r] = 0
        for d in range(tries.shape[1]):
            best = -np.inf
            for f in tries[t, d]:
                column = bins[f, starts[t] :]
                for j in range(BINS << d):
                    sums[j] = 0
                for r in range(n_rows):
                    sums[np.uint64(cell[r] + column[r])] += packed[r]
                b = _best_edge(sums[: BINS << d], n_scores == 3, shrinkage, gains)
                if gains[b] * trust[f] > best:
                    best, feature[t, d], edge[t, d] = gains[b] * trust[f], f, b
            usefulness[feature[t, d]] += max(best, 0.0)
            column, limit, bit = bins[feature[t, d], starts[t] :], edge[t, d], np.uint16(BINS << d)
            for r in range(n_rows):
                cell[r] |= bit if column[r] > limit else np.uint16(0)
        for k in range(n_scores):
            for j in range(n_leaves):
                totals[j] = counts[j] = 0
            for r in range(n_rows):
                own = np.uint64(cell[r] // BINS)
                totals[own], counts[own] = totals[own] + errors[k, r], counts[own] + 1
            for j in range(n_leaves):
                leaves[t, k, j] = np.rint(STEPS * step * totals[j] / (counts[j] + shrinkage))
        find_leaves(bins, feature[t], edge[t], 0, leaf)
        for k in range(n_scores):
            added, own_scores = leaves[t, k], scores[k]
            for i in range(len(leaf)):
                own_scores[i] += added[leaf[i]]


def grow(
    bins: Bytes, label: Ints, n_labels: int, weight: Floats, trust: Floats, recipe: Recipe, seed: int
) -> tuple[Trees, Floats]:
    """Trees, and how much each feature helped them.

    Examples are drawn in proportion to `weight`. A feature's gain is discounted by its `trust`; zero bars it.
    """
    random = np.random.default_rng(seed)
    offered = np.flatnonzero(trust)
    # The pool holds each example as often as its weight asks, each copy with noise of its own.
    size = max(POOL, int(np.count_nonzero(weight)))
    in_order = np.searchsorted(np.cumsum(weight) / weight.sum(), (np.arange(size) + 0.5) / size)
    # In steps of the golden ratio, any run of it is a steadier sample than a free draw.
    turns = np.arange(size + recipe.rows) * GOLDEN
    pool = in_order[((turns - np.floor(turns)) * size).astype(np.int64)]
    pooled = np.empty((len(offered), len(pool)), np.uint8)
    is_swapped, at = random.random(2 * len(pool)) < recipe.noise, random.integers(size, size=len(offered))
    _fill_pool(bins, offered, pool, pool[random.integers(size, size=len(pool))], is_swapped, at, pooled)

    starts = random.integers(size, size=recipe.trees)
    n_tries = round(recipe.tries * max(1, len(offered) / USUAL_FEATURES) ** 0.5)
    tries = random.integers(len(offered), size=(recipe.trees, recipe.depth, n_tries))
    feature, edge = np.zeros((recipe.trees, DEPTH), np.int64), np.full((recipe.trees, DEPTH), NEVER, np.uint8)
    leaves = np.zeros((recipe.trees, 1 if n_labels == 2 else n_labels, 2**DEPTH), np.int16)
    helped, usefulness = np.zeros(len(offered)), np.zeros(len(trust))
    # With many labels each has small errors and needs longer steps.
    step = recipe.rate * (1 if n_labels == 2 else n_labels**0.5 / 2.4)
    _boost(
        pooled, label[pool], starts, recipe.rows, tries, trust[offered], step, float(recipe.shrinkage),
        feature, edge, leaves, helped,
    )  # fmt: skip
    usefulness[offered] = helped
    feature[:, recipe.depth :] = feature[:, :1]
    return Trees(
        offered[feature], edge, leaves if n_labels == 2 else leaves[:, :-1] - leaves[:, -1:]
    ), usefulness
