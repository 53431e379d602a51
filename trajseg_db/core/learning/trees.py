"""Oblivious trees: every node at one depth asks the same question.

Such a tree is a few comparisons, which run in SIMD lanes over many fixes at once, and one table look-up.
It also overfits less than a free-form tree, which matters with few examples.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from trajseg_db.core.arrays import Bytes, Floats, Ints, Shorts
from trajseg_db.core.compiling import inlined_kernel, kernel

DEPTH = 6
NEVER = 255  # the edge of a question that a shallower tree does not ask
STEPS = 512  # scores are whole numbers of these parts of a nat, which round the same in any excerpt
# Labels share a 64-bit word, so that one look-up and one addition serve them all. Each has room for 2,048 nats.
SHARING, BITS = 3, 21
TOGETHER = 8  # trees added in one pass
TILE = 2048  # fixes scored together, so that their bins stay in the cache


class Trees(NamedTuple):
    feature: Ints  # tree, depth: a row of the bins
    edge: Bytes  # tree, depth: the answer is yes in a higher bin than this
    leaves: Shorts  # tree, label, answers as bits. The last label has none, and scores zero.

    def scores(self, bins: Bytes) -> Shorts:
        """Label, fix: the log of the label's probability, plus a constant for each fix."""
        n_trees, n_scores, n_leaves = self.leaves.shape
        out = np.zeros((n_scores + 1, bins.shape[1]), np.int16)
        words = np.zeros((-(-n_scores // SHARING), n_trees + -n_trees % TOGETHER, n_leaves), np.int64)
        for k in range(n_scores):
            words[k // SHARING, :n_trees] += self.leaves[:, k].astype(np.int64) << k % SHARING * BITS
        _add_forest(bins, self.feature, self.edge, words, out[:-1])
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
def find_leaves(bins: Bytes, feature: Ints, edge: Bytes, start: int, leaf: Bytes) -> None:
    """One tree's leaf for as many fixes from `start` as `leaf` holds."""
    a, b, c = bins[feature[0], start:], bins[feature[1], start:], bins[feature[2], start:]
    d, e, f = bins[feature[3], start:], bins[feature[4], start:], bins[feature[5], start:]
    u, v, w, x, y, z = edge[0], edge[1], edge[2], edge[3], edge[4], edge[5]
    for i in range(len(leaf)):
        low = (a[i] > u) | (b[i] > v) << 1 | (c[i] > w) << 2
        leaf[i] = low | (d[i] > x) << 3 | (e[i] > y) << 4 | (f[i] > z) << 5


@inlined_kernel
def as_score(total: int) -> int:
    return max(-32768, min(32767, total))


@kernel
def _add_forest(bins: Bytes, feature: Ints, edge: Bytes, words: Ints, out: Shorts) -> None:
    """`words` are the leaves by word, tree and answers, padded with trees that add nothing."""
    for start in range(0, bins.shape[1], TILE):
        size = min(TILE, bins.shape[1] - start)
        leaf, sums = np.zeros(TOGETHER * TILE, np.uint8), np.zeros((len(words), size), np.int64)
        for first in range(0, len(feature), TOGETHER):
            for t in range(first, min(first + TOGETHER, len(feature))):
                find_leaves(bins, feature[t], edge[t], start, leaf[(t - first) * TILE :][:size])
            for w in range(len(words)):
                tables, own = words[w, first:].ravel(), sums[w]
                for i in range(size):
                    total = own[i]
                    for t in range(TOGETHER):  # flat and unsigned, so that each address is a constant offset
                        total += tables[np.uint64((t << DEPTH) + leaf[np.uint64(t * TILE + i)])]
                    own[i] = total
        for k in range(len(out)):
            own, scores = sums[k // SHARING], out[k, start:]
            for i in range(size):
                lowest = own[i] << 64 - BITS >> 64 - BITS
                scores[i], own[i] = as_score(lowest), own[i] - lowest >> BITS
