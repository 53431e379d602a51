"""Array types, and the index arithmetic that flat arrays of many tracks need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Singles = NDArray[np.float32]
Int32s = NDArray[np.int32]
Shorts = NDArray[np.int16]
Bytes = NDArray[np.uint8]

MICROSECONDS = 1_000_000
DAY = 86_400 * MICROSECONDS


def run_bounds(*keys: NDArray[Any]) -> Ints:
    """Offsets of the runs over which every key is constant: run i is bounds[i]:bounds[i + 1]."""
    is_bound = np.zeros(len(keys[0]) + 1, np.bool_)
    is_bound[[0, -1]] = True
    for key in keys:
        is_bound[1:-1] |= key[1:] != key[:-1]
    return np.flatnonzero(is_bound)


def offsets(sizes: Ints) -> Ints:
    """Bounds of consecutive parts with these sizes."""
    return np.concatenate(([0], np.cumsum(sizes))).astype(np.int64)


def owners(bounds: Ints) -> Ints:
    """For each element, the index of the part that holds it."""
    return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))


def expand_ranges(start: Ints, end: Ints) -> Ints:
    """Every index of the half-open ranges, in order."""
    bounds = offsets(end - start)
    return np.arange(bounds[-1]) + np.repeat(start - bounds[:-1], end - start)


def search_pairs(major: Ints, minor: Ints, wanted_major: Ints, wanted_minor: Ints) -> Ints:
    """np.searchsorted for rows that are sorted by two keys: the first row at or after each wanted pair."""
    low, high = np.searchsorted(major, wanted_major), np.searchsorted(major, wanted_major, "right")
    while (is_open := low < high).any():
        middle = (low + high) // 2
        is_early = is_open & (minor[np.minimum(middle, len(minor) - 1)] < wanted_minor)
        low, high = np.where(is_early, middle + 1, low), np.where(is_early, high, middle)
    return low
