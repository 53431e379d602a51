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
# Seams are two reaches apart on average. Fewer than one pair in a million are eight reaches apart.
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
    """Where segments start, and each fix's label. Each window decides the fixes between its own two seams."""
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
            own = np.arange(own_first - first, own_last - first)
            segment = starts.searchsorted(own, "right") - 1
            is_start[own_first:own_last], label[own_first:own_last] = starts[segment] == own, labels[segment]

    in_parallel(work, np.split(windows, run_bounds(start // FIXES_PER_TASK)[1:-1]))
    return np.flatnonzero(is_start), label


def merge_short_segments(fixes: Fixes, starts: Ints, min_time: int) -> Ints:
    """Where two windows disagree at a seam, a segment can be too short. It joins the one before."""
    last = np.append(starts, len(fixes))[1:] - 1
    is_short = fixes.time[last] - fixes.time[starts] < min_time
    kept: Ints = starts[~is_short | np.isin(starts, fixes.bounds)]
    return kept
