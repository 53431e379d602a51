"""Oblivious trees: every node at one depth has the same split.

Such a tree is a few comparisons, which run in SIMD lanes over many fixes at once, and one table look-up.
It also overfits less than a free-form tree, which matters with few examples.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from trajseg_db.core.arrays import Bytes, Floats, Int32s, Ints, Shorts
from trajseg_db.core.compiling import inlined_kernel, kernel

MAX_DEPTH = 6
NO_SPLIT = 255  # the edge at the levels that a shallower tree does not use: no bin is above it
SCORE_SCALE = 512  # scores are whole multiples of a nat over this, so that they round the same in any excerpt
SCORE_LIMIT = 2**15  # they are kept in 16 bits
TREES_PER_PASS = 8  # a fix's sum stays in a register while this many trees are added
TILE = 2048  # fixes scored together, so that their bins stay in the cache


class Trees(NamedTuple):
    feature: Ints  # tree, depth: a row of the bins
    edge: Bytes  # tree, depth: a fix goes right if its bin is higher
    leaves: Shorts  # tree, label, leaf. The last label has none, and scores zero.

    def scores(self, bins: Bytes) -> Shorts:
        """Label, fix: the log of the label's probability, plus a constant for each fix."""
        n_trees, n_scores, n_leaves = self.leaves.shape
        padded = np.zeros((n_scores, n_trees + -n_trees % TREES_PER_PASS, n_leaves), np.int32)
        padded[:, :n_trees] = self.leaves.swapaxes(0, 1)
        out = np.zeros((n_scores + 1, bins.shape[1]), np.int16)
        _sum_leaves(bins, self.feature, self.edge, padded, out)
        return out

    @classmethod
    def empty(cls, n_trees: int, n_scores: int) -> Self:
        edge = np.full((n_trees, MAX_DEPTH), NO_SPLIT, np.uint8)
        return cls(
            np.zeros(edge.shape, np.int64), edge, np.zeros((n_trees, n_scores, 2**MAX_DEPTH), np.int16)
        )

    @classmethod
    def blend(cls, forests: Sequence[Self], weights: Floats, n_labels: int) -> Self:
        """A weighted sum."""
        parts = [cls.empty(0, n_labels - 1)]
        for (feature, edge, leaves), weight in zip(forests, weights, strict=True):
            if weight:
                weighted = np.rint(leaves * np.float32(weight)).clip(1 - SCORE_LIMIT, SCORE_LIMIT - 1)
                parts.append(cls(feature, edge, weighted.astype(np.int16)))
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


@inlined_kernel
def find_leaves(bins: Bytes, feature: Ints, edge: Bytes, start: int, leaf: Bytes) -> None:
    """One tree's leaf for as many fixes from `start` as `leaf` holds. Each level gives one bit of it.

    The levels are written out, so that the loop over fixes is the inner one and uses SIMD.
    """
    a, b, c = bins[feature[0], start:], bins[feature[1], start:], bins[feature[2], start:]
    d, e, f = bins[feature[3], start:], bins[feature[4], start:], bins[feature[5], start:]
    u, v, w, x, y, z = edge[0], edge[1], edge[2], edge[3], edge[4], edge[5]
    for i in range(len(leaf)):
        low = (a[i] > u) | (b[i] > v) << 1 | (c[i] > w) << 2
        leaf[i] = low | (d[i] > x) << 3 | (e[i] > y) << 4 | (f[i] > z) << 5


@inlined_kernel
def clip_score(total: int) -> int:
    return max(-SCORE_LIMIT, min(SCORE_LIMIT - 1, total))


@kernel
def _sum_leaves(bins: Bytes, feature: Ints, edge: Bytes, leaves: Int32s, out: Shorts) -> None:
    """`leaves` is by label, tree and leaf, and padded to whole passes with trees that add nothing."""
    for start in range(0, bins.shape[1], TILE):
        size = min(TILE, bins.shape[1] - start)
        leaf, sums = np.zeros(TREES_PER_PASS * TILE, np.uint8), np.zeros((len(leaves), size), np.int32)
        for first in range(0, len(feature), TREES_PER_PASS):
            for t in range(first, min(first + TREES_PER_PASS, len(feature))):
                find_leaves(bins, feature[t], edge[t], start, leaf[(t - first) * TILE :][:size])
            for k in range(len(leaves)):
                values, label_sums = leaves[k, first:].ravel(), sums[k]
                for i in range(size):
                    total = label_sums[i]
                    for t in range(TREES_PER_PASS):  # flat arrays make each address a constant offset
                        total += values[np.uint64((t << MAX_DEPTH) + leaf[np.uint64(t * TILE + i)])]
                    label_sums[i] = total
        for k in range(len(leaves)):
            for i in range(size):
                out[k, start + i] = clip_score(sums[k, i])
