"""The cost and search of GRASP-UTS, on point features from 0 to 1."""

from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import Floats, Ints
from trajseg_db.core.compiling import inlined_kernel, kernel
from trajseg_db.core.search import construction
from trajseg_db.core.search.construction import Candidates, Solution, central_fix, distance

NONE = -1
MOST_PASSES = 8
# The moves of the local search. The first three change one segment, and the others two neighbours.
MOVES = RECENTRE, REDRAW, INSERT, MOVE_BORDER, REMOVE_SECOND, REMOVE_FIRST = tuple(range(6))


class Move(NamedTuple):
    """Segments k:k + width get the landmarks `left` and `right`, or become one segment if those are equal."""

    k: int
    width: int
    left: int
    right: int


@inlined_kernel
def link_bits(points: Floats, left: int, right: int) -> float:
    """The cost of two neighbouring landmarks, which is lower the more they differ."""
    if min(left, right) == NONE:
        return 0.0
    return float(np.log2(1 + np.sqrt(points.shape[1]) - distance(points, left, points, right)))


@inlined_kernel
def fix_bits(points: Floats, start: int, end: int, landmark: int) -> float:
    """The cost of a range of fixes given their landmark. Multiplying first spares most logarithms."""
    bits, product = 0.0, 1.0
    for i in range(start, end):
        product *= 1 + distance(points, i, points, landmark)
        if product > 1e200:  # before it overflows
            bits, product = bits + np.log2(product), 1.0
    return float(bits + np.log2(product))


@kernel
def cost(points: Floats, bounds: Ints, landmark: Ints, first: int, end: int) -> float:
    """The bits of segments first:end, and of the links between them."""
    bits = 0.0
    for k in range(first, end):
        bits += fix_bits(points, bounds[k], bounds[k + 1], landmark[k])
        bits += link_bits(points, landmark[k - 1] if k > first else NONE, landmark[k])
    return bits


@kernel
def _best_border(points: Floats, time: Ints, start: int, end: int, move: Move, min_time: int) -> int:
    """The cheapest border between two landmarks that leaves both sides `min_time`, or NONE."""
    _, _, left, right = move
    best, least, change = NONE, np.inf, 0.0
    for i in range(left + 1, right + 1):
        if change < least and time[i - 1] - time[start] >= min_time and time[end - 1] - time[i] >= min_time:
            best, least = i, change
        change += np.log((1 + distance(points, i, points, left)) / (1 + distance(points, i, points, right)))
    return best


@kernel
def _try_move(
    candidates: Candidates, min_time: int, solution: Solution, count: int, move: Move
) -> tuple[int, bool]:
    """Make the move if it lowers the cost. Returns the new count of segments, and whether it was made."""
    points, (bounds, landmark, _), (k, width, left, right) = candidates.points, solution, move
    start, end = bounds[k], bounds[k + width]
    border = end if left == right else _best_border(points, candidates.time, start, end, move, min_time)
    if border == NONE:
        return count, False
    before, after = landmark[k - 1] if k else NONE, landmark[k + width] if k + width < count else NONE
    old = cost(points, bounds, landmark, k, k + width)
    old += link_bits(points, before, landmark[k]) + link_bits(points, landmark[k + width - 1], after)
    new = fix_bits(points, start, border, left) + link_bits(points, before, left)
    new += link_bits(points, right, after)
    if left != right:
        new += fix_bits(points, border, end, right) + link_bits(points, left, right)
    if new > old - 1e-9:
        return count, False
    grown = 1 + (left != right) - width
    # The later segments shift by one place, starting at the end that has room.
    for j in range(count + 1 - k - width if grown else 0):
        moved = count - j if grown > 0 else k + width + j
        bounds[moved + grown], landmark[moved + grown] = bounds[moved], landmark[moved]
    bounds[k + 1], landmark[k], landmark[k + (left != right)] = border, left, right
    return count + grown, True


@kernel
def _local_search(candidates: Candidates, min_time: int, solution: Solution, count: int) -> int:
    """Try every move on every segment, while that lowers the cost."""
    points, (bounds, landmark, _) = candidates.points, solution
    mean = np.empty((1, points.shape[1]))
    for _pass in range(MOST_PASSES):
        k, improved = 0, False
        while k < count:
            for kind in MOVES:
                width = 1 if kind < MOVE_BORDER else 2
                if k + width > count:
                    break
                one, other = landmark[k], landmark[k + width - 1]
                drawn = bounds[k] + int(np.random.random() * (bounds[k + 1] - bounds[k]))
                if kind == RECENTRE:
                    one = other = central_fix(points, bounds[k], bounds[k + 1], mean)
                elif kind == REDRAW:
                    one = other = drawn
                elif kind == INSERT:
                    other = drawn
                elif kind == REMOVE_SECOND:
                    other = one
                elif kind == REMOVE_FIRST:
                    one = other
                move = Move(k, width, min(one, other), max(one, other))
                count, changed = _try_move(candidates, min_time, solution, count, move)
                improved |= changed
            k += 1
        if not improved:
            break
    return count


@kernel
def _iterate(
    candidates: Candidates, min_time: int, alpha: float, iterations: int, seed: int
) -> tuple[Ints, Ints]:
    np.random.seed(seed)
    solution = construction.empty_solution(len(candidates.time))
    least, starts, landmarks = np.inf, solution.bounds, solution.landmark
    for _ in range(iterations):
        count = construction.construct(candidates, alpha, min_time, solution)
        count = _local_search(candidates, min_time, solution, count)
        bits = cost(candidates.points, solution.bounds, solution.landmark, 0, count)
        if bits < least:
            least, starts, landmarks = bits, solution.bounds[:count].copy(), solution.landmark[:count].copy()
    return starts, landmarks


def search(
    points: Floats, time: Ints, min_time: int, alpha: float, iterations: int, seed: int
) -> tuple[Ints, Ints]:
    """Where each segment starts, and its landmark. The best candidates are most like the fix before."""
    change = np.square(np.diff(points, axis=0, prepend=points[:1])).sum(axis=1)
    return _iterate(construction.ranked(points, time, change), min_time, alpha, iterations, seed)
