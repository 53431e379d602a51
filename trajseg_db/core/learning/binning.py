"""Features as small whole numbers: a value's bin is how many of its feature's edges lie below it."""

import numpy as np

from trajseg_db.core.arrays import Bytes, Ints, Singles
from trajseg_db.core.compiling import kernel

BINS = 32
MOST_LABEL_EDGES = 8
LARGEST = np.finfo(np.float32).max


def choose_edges(table: Singles, label: Ints) -> Singles:
    """Each feature's edges, halfway between neighbouring values. The first separates the missing values.

    Most are at quantiles. Some are above a label's highest value, so that a sharp rule is found exactly.
    """
    edges = np.full((len(table), BINS - 1), LARGEST, np.float32)
    edges[:, 0] = -LARGEST
    labels = np.unique(label)[:MOST_LABEL_EDGES]
    tops = np.array([np.fmax.reduce(table[:, label == one], axis=1) for one in labels])
    quantiles = np.arange(1, BINS - 1 - len(tops)) / (BINS - 1 - len(tops))
    for own, ordered, top in zip(edges, np.sort(table), tops.T, strict=True):
        ordered = ordered[ordered.searchsorted(-LARGEST, "right") : ordered.searchsorted(LARGEST)]
        below = np.flatnonzero(ordered[1:] > ordered[:-1])
        if len(below) > BINS - 2:
            marks = np.concatenate((ordered[(quantiles * len(ordered)).astype(np.int64)], top))
            below = below[sorted(set(ordered[below[:-1]].searchsorted(marks).tolist()))]
        own[1 : 1 + len(below)] = ordered[below] / 2 + ordered[below + 1] / 2
    return edges


@kernel
def to_bins(table: Singles, rows: Ints, start: int, end: int, edges: Singles) -> Bytes:
    """The bins of these rows and columns. Counting edges uses SIMD, which a binary search could not."""
    bins = np.empty((len(rows), end - start), np.uint8)
    for f in range(len(rows)):
        own, values, counts = edges[f], table[rows[f], start:], bins[f]
        for i in range(len(counts)):
            count = np.int32(0)
            for e in range(BINS - 1):
                count = np.int32(count + (values[i] > own[e]))
            counts[i] = count
    return bins
