"""Run a global search on overlapping windows, so that it is linear and its results are local.

The seams between windows are the fixes whose hashed time is the lowest within `reach` fixes. They stay where
they are when data is added elsewhere, or when only an excerpt of the track is cut.
"""

from collections.abc import Callable

import numpy as np

from trajseg_db.core.arrays import Ints, run_bounds
from trajseg_db.core.compiling import kernel
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.threads import in_parallel

LEAST_REACH, MOST_REACH = 48, 4096
# Seams are twice the reach apart on average, and eight times less than once in a million.
MARGIN_REACHES = 12
FIXES_PER_TASK = 4096

# Given a half-open range of fixes and a seed: where in it each segment starts, and the segments' labels.
Search = Callable[[int, int, int], tuple[Ints, Ints]]


def reach_for(segment_fixes: float) -> int:
    """The reach that leaves room in a window for a few segments of this size."""
    return int(np.clip(2 * segment_fixes, LEAST_REACH, MOST_REACH))


def hashed(time: Ints) -> Ints:
    """The SplitMix64 finaliser, halved to fit a signed integer."""
    bits = time.astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(1)).astype(np.int64)


@kernel
def _seams(keys: Ints, gaps: Ints, reach: int) -> Ints:
    """The gaps, and the local minima of the keys that are at least `reach` from a gap."""
    seams, count = np.empty(len(gaps) + len(keys) // reach, np.int64), 0
    for s in range(len(gaps) - 1):
        seams[count], count = gaps[s], count + 1
        for i in range(gaps[s] + reach, gaps[s + 1] - reach):
            away = 1
            while away <= reach and keys[i] < keys[i - away] and keys[i] < keys[i + away]:
                away += 1
            if away > reach:
                seams[count], count = i, count + 1
    seams[count] = gaps[-1]
    return seams[: count + 1]


def search_in_windows(fixes: Fixes, search: Search, reach: int, seed: int = 0) -> tuple[Ints, Ints]:
    """For each fix, whether a segment starts there (1 or 0), and its label, by the window that owns it."""
    keys, gaps = hashed(fixes.time), fixes.bounds
    seams = _seams(keys, gaps, reach)
    stretch = np.searchsorted(gaps, seams[:-1], side="right") - 1
    start = np.maximum(seams[:-1] - reach // 2, gaps[stretch])
    end = np.minimum(seams[1:] + reach // 2, gaps[stretch + 1])
    windows = np.column_stack((start, end, seams[:-1], seams[1:], (keys[seams[:-1]] + seed) % 2**32))
    is_start, label = np.zeros((2, len(fixes)), np.int64)

    def work(task: Ints) -> None:
        for first, last, own_first, own_last, own_seed in task.tolist():
            starts, labels = search(first, last, own_seed)
            _record(starts + first, labels, own_first, own_last, is_start, label)

    in_parallel(work, np.split(windows, run_bounds(start // FIXES_PER_TASK)[1:-1]))
    return is_start, label


@kernel
def _record(starts: Ints, labels: Ints, first: int, end: int, is_start: Ints, label: Ints) -> None:
    s = 0
    for i in range(first, end):
        while s + 1 < len(starts) and starts[s + 1] <= i:
            s += 1
        is_start[i], label[i] = starts[s] == i, labels[s]


def without_slivers(fixes: Fixes, starts: Ints, min_time: int) -> Ints:
    """Where two windows disagree at a seam, a segment can be too short. It joins the one before."""
    last = np.append(starts, len(fixes))[1:] - 1
    is_sliver = fixes.time[last] - fixes.time[starts] < min_time
    kept: Ints = starts[~is_sliver | np.isin(starts, fixes.bounds)]
    return kept
