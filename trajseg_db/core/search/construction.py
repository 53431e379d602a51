"""The greedy randomised construction (the paper's algorithm 2), which both GRASP methods start from."""

from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import Floats, Ints
from trajseg_db.core.compiling import inlined_kernel, kernel

FREE, LEFT_OVER = -1, -2
BLOCK = 16  # candidates are counted in blocks, so that a draw skips most of them


class Candidates(NamedTuple):
    """The fixes of a window, ranked as landmarks."""

    points: Floats
    time: Ints
    greedy_cost: Floats
    order: Ints  # the fixes, cheapest first
    rank: Ints  # each fix's place in that order


class Solution(NamedTuple):
    """Segment k is bounds[k]:bounds[k + 1]. The arrays are reused, so a count of segments goes with them."""

    bounds: Ints
    landmark: Ints
    label: Ints


def ranked(points: Floats, time: Ints, greedy_cost: Floats) -> Candidates:
    order = np.argsort(greedy_cost, kind="stable")
    return Candidates(points, time, greedy_cost, order, np.argsort(order))


@kernel
def empty_solution(n_fixes: int) -> Solution:
    rows = np.zeros((3, n_fixes + 2), np.int64)
    return Solution(rows[0], rows[1], rows[2])


@inlined_kernel
def distance(points: Floats, i: int, others: Floats, j: int) -> float:
    """Equation 1, between row i of one array and row j of another."""
    total = 0.0
    for a in range(points.shape[1]):
        total += (points[i, a] - others[j, a]) ** 2
    return float(np.sqrt(total))


@inlined_kernel
def central_fix(points: Floats, start: int, end: int, mean: Floats) -> int:
    """The fix whose features are nearest to the range's mean. `mean` is one row to work in."""
    for a in range(points.shape[1]):
        total = 0.0
        for i in range(start, end):
            total += points[i, a]
        mean[0, a] = total / (end - start)
    best, nearest = start, np.inf
    for i in range(start, end):
        to_mean = distance(points, i, mean, 0)
        if to_mean < nearest:
            best, nearest = i, to_mean
    return best


@kernel
def central_fixes(points: Floats, start: Ints, end: Ints) -> Ints:
    central, mean = np.empty(len(start), np.int64), np.empty((1, points.shape[1]))
    for s in range(len(start)):
        central[s] = central_fix(points, start[s], end[s], mean)
    return central


@kernel
def _grow_segments(candidates: Candidates, alpha: float, min_time: int) -> Ints:
    """Each fix's landmark, or LEFT_OVER where there was no room for a segment."""
    points, time, _, order, rank = candidates
    size = remaining = len(time)
    owner = np.full(size, FREE)
    free = np.full(size // BLOCK + 1, BLOCK)
    free[-1] = size % BLOCK
    while remaining:
        skip, block = int(np.random.random() * max(1.0, alpha * remaining)), 0
        while skip >= free[block]:
            skip, block = skip - free[block], block + 1
        place = block * BLOCK - 1
        while skip >= 0:
            place += 1
            skip -= owner[order[place]] == FREE
        first = last = landmark = order[place]
        while time[last] - time[first] < min_time:
            has_left = first > 0 and owner[first - 1] == FREE
            left = distance(points, first - 1, points, landmark) if has_left else np.inf
            has_right = last + 1 < size and owner[last + 1] == FREE
            if has_right and distance(points, last + 1, points, landmark) <= left:
                last += 1
            elif has_left:
                first -= 1
            else:
                landmark = LEFT_OVER
                break
        for i in range(first, last + 1):
            owner[i] = landmark
            free[rank[i] // BLOCK] -= 1
        remaining -= last + 1 - first
    return owner


@kernel
def construct(candidates: Candidates, alpha: float, min_time: int, solution: Solution) -> int:
    """Draw landmarks from the best share `alpha` of the free fixes, and grow each to `min_time`.

    Returns the count of segments. Too short a window is one segment.
    """
    points, owner = candidates.points, _grow_segments(candidates, alpha, min_time)
    bounds, landmark, _ = solution
    count = previous_end = 0
    landmark[0] = candidates.order[0]
    for i in range(len(points)):
        if owner[i] == LEFT_OVER:
            continue
        if count == 0 or owner[i] != landmark[count - 1]:
            landmark[count], bounds[count] = owner[i], i
            # The left-over fixes in between are split where that costs the least cohesion.
            change = least = 0.0
            for j in range(i - 1, previous_end - 1 if count else i, -1):
                left, right = landmark[count - 1], landmark[count]
                change += distance(points, j, points, right) - distance(points, j, points, left)
                if change < least:
                    least, bounds[count] = change, j
            count += 1
        previous_end = i + 1
    count = max(count, 1)
    bounds[0], bounds[count] = 0, len(points)
    return count
