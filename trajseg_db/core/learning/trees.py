"""Oblivious trees: every node at one depth asks the same question.

Such a tree is a few comparisons and one table look-up, which run in SIMD lanes over many fixes at once.
It also overfits less than a free-form tree, which matters with few examples.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from trajseg_db.core.arrays import Bytes, Floats, Ints, Shorts
from trajseg_db.core.compiling import inlined_kernel, kernel
from trajseg_db.core.learning.simd import FEW, MANY, add_entries

DEPTH = 6
NEVER = 255  # the edge of a question that a shallower tree does not ask
STEPS = 512  # scores are whole numbers of these parts of a nat, which round the same in any excerpt
TILE = 2048  # fixes scored together, so that their bins stay in the cache


class Trees(NamedTuple):
    feature: Ints  # tree, depth: a row of the bins
    edge: Bytes  # tree, depth: the answer is yes in a higher bin than this
    leaves: Shorts  # tree, label, answers as bits. The last label has none, and scores zero.

    def scores(self, bins: Bytes) -> Shorts:
        """Label, fix: the log of the label's probability, plus a constant for each fix."""
        out = np.zeros((self.leaves.shape[1] + 1, bins.shape[1]), np.int16)
        _add_forest(bins, *self, out)
        return out

    @classmethod
    def blend(cls, forests: Sequence[Self], weights: Floats, n_labels: int) -> Self:
        """A weighted sum."""
        nothing = np.empty((0, DEPTH), np.uint8)
        parts = [(nothing.astype(np.int64), nothing, np.empty((0, n_labels - 1, 2**DEPTH), np.int16))]
        for (feature, edge, leaves), weight in zip(forests, weights, strict=True):
            if weight:
                weighted = np.rint(leaves * np.float32(weight)).clip(-32767, 32767)
                parts.append((feature, edge, weighted.astype(np.int16)))
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


@inlined_kernel
def add_tree(
    bins: Bytes, feature: Ints, edge: Bytes, leaves: Shorts, start: int, leaf: Bytes, out: Shorts
) -> None:
    """Add one tree's leaves to the scores of as many fixes from `start` as the scratch space `leaf` holds."""
    a, b, c = bins[feature[0], start:], bins[feature[1], start:], bins[feature[2], start:]
    d, e, f = bins[feature[3], start:], bins[feature[4], start:], bins[feature[5], start:]
    u, v, w, x, y, z = edge[0], edge[1], edge[2], edge[3], edge[4], edge[5]
    is_shallow = y == z == NEVER
    for i in range(len(leaf)):
        leaf[i] = (a[i] > u) | (b[i] > v) << 1 | (c[i] > w) << 2 | (d[i] > x) << 3
        if not is_shallow:
            leaf[i] |= (e[i] > y) << 4 | (f[i] > z) << 5
    for k in range(len(leaves)):
        add_entries(leaves[k, : FEW if is_shallow else MANY], leaf, out[k, start : start + len(leaf)])


@kernel
def _add_forest(bins: Bytes, feature: Ints, edge: Bytes, leaves: Shorts, out: Shorts) -> None:
    for start in range(0, bins.shape[1], TILE):
        leaf = np.empty(min(TILE, bins.shape[1] - start), np.uint8)
        for t in range(len(feature)):
            add_tree(bins, feature[t], edge[t], leaves[t], start, leaf, out)
