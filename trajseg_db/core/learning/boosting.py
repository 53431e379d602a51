"""Gradient boosting of oblivious trees under the softmax loss, from histograms of binned features.

The hessian is taken as one for every example, so its sum in a leaf is the leaf's count n. With G the sum of the
gradients, a leaf's value is -G / (n + L2 penalty), and its gain is G² / (n + L2 penalty).
"""

from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import Bools, Bytes, Floats, Int32s, Ints, Singles
from trajseg_db.core.compiling import kernel
from trajseg_db.core.learning.binning import BINS
from trajseg_db.core.learning.trees import MAX_DEPTH, SCORE_LIMIT, SCORE_SCALE, Trees, clip_score, find_leaves

MIN_SAMPLE = 6000  # fewer examples are repeated up to this many, each copy with noise of its own
USUAL_FEATURES = 150  # with more, each split has more candidates
GOLDEN_RATIO = (5**0.5 - 1) / 2
MULTICLASS_DAMPING = 2.4  # divides the learning rate of three labels or more
GRADIENT_SCALE = 2048  # histograms sum gradients as whole multiples of one over this
EXP_STEP = 8  # a table of the exponential of every eighth score spares calling exp()
EXP_TABLE = np.exp(np.arange(-SCORE_LIMIT, SCORE_LIMIT, EXP_STEP) / SCORE_SCALE).astype(np.float32)


class Parameters(NamedTuple):
    n_trees: int
    depth: int  # at most MAX_DEPTH
    learning_rate: float
    n_rows: int  # examples for each tree
    l2_penalty: float
    n_candidates: int = 8  # features drawn for each split
    noise: float = 0.0  # the share of values swapped for another example's, so that no one feature decides


class _Sample(NamedTuple):
    """The resampled examples, and what was drawn for each tree."""

    bins: Bytes  # feature, example
    label: Ints
    gain_weight: Floats  # for each feature
    first_row: Ints  # for each tree; it learns from the `n_rows` examples that start here
    candidates: Ints  # tree, depth: the features among which that split is chosen


@kernel
def _fill_gradients(scores: Ints, label: Ints, start: int, gradients: Singles) -> None:
    """Each label's probability, less one if it is the true label. Of two labels, the second scores zero."""
    for r in range(gradients.shape[1]):
        i, total = np.uint64(start + r), np.float32(len(scores) == 1)
        for k in range(len(scores)):
            gradients[k, r] = EXP_TABLE[np.uint64((clip_score(scores[k, i]) + SCORE_LIMIT) // EXP_STEP)]
            total += gradients[k, r]
        for k in range(len(scores)):
            gradients[k, r] = gradients[k, r] / total - np.float32(label[i] == k)


@kernel
def _leaf_gain(sum_a: int, sum_b: int, count: int, n_scores: int, l2_penalty: float) -> np.float32:
    """For two labels' sums of gradients. All gradients add up to zero, so those of a third label follow."""
    a, b = np.float32(np.int32(sum_a)), np.float32(np.int32(sum_b))
    c = a + b if n_scores == 3 else np.float32(0)
    return (a * a + b * b + c * c) / (np.float32(np.int32(count)) + np.float32(l2_penalty))


@kernel
def _best_split(
    histogram: Int32s, n_leaves: int, n_scores: int, l2: float, gains: Singles
) -> tuple[int, float]:
    """The edge at which splitting every leaf gains most, and that gain. The histogram becomes cumulative."""
    sum_a, sum_b, count = histogram[0], histogram[1], histogram[2]
    for edge in range(BINS):
        gains[edge] = 0
    for start in range(0, n_leaves * BINS, BINS):
        all_a = all_b = all_count = 0
        for i in range(np.uint64(start), np.uint64(start + BINS)):
            all_a, all_b, all_count = all_a + sum_a[i], all_b + sum_b[i], all_count + count[i]
            sum_a[i], sum_b[i], count[i] = all_a, all_b, all_count
        for edge in range(len(gains) if all_count else 0):
            at = np.uint64(start + edge)
            left = _leaf_gain(sum_a[at], sum_b[at], count[at], n_scores, l2)
            right = _leaf_gain(all_a - sum_a[at], all_b - sum_b[at], all_count - count[at], n_scores, l2)
            gains[edge] += left + right
    best = 0
    for edge in range(BINS - 1):
        best = edge if gains[edge] > gains[best] else best
    return best, gains[best] - gains[BINS - 1]  # the last edge leaves every leaf whole


@kernel
def _choose_splits(
    sample: _Sample, gradients: Singles, l2: float, trees: Trees, t: int, importance: Floats
) -> None:
    """Choose the splits of tree t, from the top down.

    Two labels choose for each tree, in turn, so that twenty labels cost little more than two.
    """
    n_scores, n_rows = gradients.shape
    a, b = np.empty(n_rows, np.int32), np.empty(n_rows, np.int32)
    for r in range(n_rows):
        a[r] = np.rint(gradients[2 * t % n_scores, r] * GRADIENT_SCALE)
        b[r] = np.rint(gradients[(2 * t + 1) % n_scores, r] * GRADIENT_SCALE)
    histogram, gains = np.empty((3, BINS << MAX_DEPTH), np.int32), np.empty(BINS, np.float32)
    sum_a, sum_b, count = histogram[0], histogram[1], histogram[2]
    leaf_start = np.zeros(n_rows, np.uint16)  # where the bins of each row's leaf start in the histogram
    for depth in range(sample.candidates.shape[1]):
        best = -np.inf
        for feature in sample.candidates[t, depth]:
            column = sample.bins[feature, sample.first_row[t] :]
            for i in range(BINS << depth):
                sum_a[i] = sum_b[i] = count[i] = 0
            for r in range(n_rows):
                cell = np.uint64(leaf_start[r] + column[r])
                sum_a[cell] += a[r]
                count[cell] += 1
                if n_scores > 1:
                    sum_b[cell] += b[r]
            edge, gain = _best_split(histogram, 1 << depth, n_scores, l2, gains)
            if gain * sample.gain_weight[feature] > best:
                best = gain * sample.gain_weight[feature]
                trees.feature[t, depth], trees.edge[t, depth] = feature, edge
        importance[trees.feature[t, depth]] += max(best, 0.0)
        column, limit = sample.bins[trees.feature[t, depth], sample.first_row[t] :], trees.edge[t, depth]
        for r in range(n_rows):
            leaf_start[r] += np.uint16(BINS << depth) if column[r] > limit else np.uint16(0)


@kernel
def _boost(sample: _Sample, n_rows: int, learning_rate: float, l2: float, trees: Trees) -> Floats:
    """Fill in the trees one after another. Returns each feature's total gain."""
    n_trees, n_scores, n_leaves = trees.leaves.shape
    scores, leaf = np.zeros((n_scores, len(sample.label)), np.int64), np.empty(len(sample.label), np.uint8)
    gradients, importance = np.empty((n_scores, n_rows), np.float32), np.zeros(len(sample.bins))
    for t in range(n_trees):
        _fill_gradients(scores, sample.label, sample.first_row[t], gradients)
        _choose_splits(sample, gradients, l2, trees, t, importance)
        find_leaves(sample.bins, trees.feature[t], trees.edge[t], 0, leaf)
        row_leaf = leaf[sample.first_row[t] :]
        for k in range(n_scores):
            sum_gradient, count = np.zeros(n_leaves, np.float32), np.zeros(n_leaves, np.int32)
            for r in range(n_rows):
                sum_gradient[row_leaf[r]] += gradients[k, r]
                count[row_leaf[r]] += 1
            values, label_scores = trees.leaves[t, k], scores[k]
            for j in range(n_leaves):
                values[j] = np.rint(-SCORE_SCALE * learning_rate * sum_gradient[j] / (count[j] + l2))
            for i in range(len(leaf)):
                label_scores[i] += values[leaf[i]]
    return importance


def _draw_sample(
    bins: Bytes, label: Ints, weight: Floats, gain_weight: Floats, parameters: Parameters, seed: int
) -> _Sample:
    """Each example occurs about as often as its weight asks."""
    random = np.random.default_rng(seed)
    size = max(MIN_SAMPLE, int(np.count_nonzero(weight)))
    in_order = np.searchsorted(np.cumsum(weight) / weight.sum(), (np.arange(size) + 0.5) / size)
    # A low-discrepancy order: any run of it represents the whole better than a random draw does.
    position = np.arange(size + parameters.n_rows) * GOLDEN_RATIO % 1
    rows = in_order[(position * size).astype(np.int64)]
    # One long mask serves every feature, each from an offset of its own.
    is_swapped = random.random(2 * len(rows)) < parameters.noise
    offset = random.integers(size, size=len(bins))
    donors = rows[random.integers(size, size=len(rows))]
    noisy = _swap_values(bins, rows, donors, is_swapped, offset)
    first_row = random.integers(size, size=parameters.n_trees)
    n_candidates = round(parameters.n_candidates * max(1, len(bins) / USUAL_FEATURES) ** 0.5)
    candidates = random.integers(len(bins), size=(parameters.n_trees, parameters.depth, n_candidates))
    return _Sample(noisy, label[rows], gain_weight, first_row, candidates)


@kernel
def _swap_values(bins: Bytes, rows: Ints, donors: Ints, is_swapped: Bools, offset: Ints) -> Bytes:
    """The bins of the rows, or where swapped of their donors. Arithmetic avoids an unpredictable branch."""
    out = np.empty((len(bins), len(rows)), np.uint8)
    for f in range(len(bins)):
        column, swaps = bins[f], is_swapped[offset[f] :]
        for i in range(len(rows)):
            out[f, i] = column[np.uint64(rows[i] + swaps[i] * (donors[i] - rows[i]))]
    return out


def grow(
    bins: Bytes, label: Ints, weight: Floats, gain_weight: Floats, parameters: Parameters, seed: int
) -> tuple[Trees, Floats]:
    """Trees, and each feature's total gain. A gain is multiplied by `gain_weight`, so zero bars a feature."""
    n_labels, offered = label.max() + 1, np.flatnonzero(gain_weight)
    sample = _draw_sample(bins[offered], label, weight, gain_weight[offered], parameters, seed)
    feature, edge, leaves = trees = Trees.empty(parameters.n_trees, 1 if n_labels == 2 else n_labels)
    # With many labels each has small gradients, and needs longer steps.
    rate = parameters.learning_rate * (1 if n_labels == 2 else n_labels**0.5 / MULTICLASS_DAMPING)
    importance = np.zeros(len(bins))
    importance[offered] = _boost(sample, parameters.n_rows, rate, float(parameters.l2_penalty), trees)
    feature[:, parameters.depth :] = feature[:, :1]  # so that unused levels name no further feature
    if n_labels > 2:
        leaves = leaves[:, :-1] - leaves[:, -1:]  # the last label scores zero
    return Trees(offered[feature], edge, leaves), importance
