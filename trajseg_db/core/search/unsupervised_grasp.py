"""The cost and search of GRASP-UTS, on point features from 0 to 1."""

import numpy as np

from trajseg_db.core.arrays import Floats, Ints
from trajseg_db.core.compiling import inlined_kernel, kernel
from trajseg_db.core.search.construction import central_fix, construct, distance, ranked

NONE = -1
MOST_PASSES = 8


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
        if product > 1e200:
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
def _best_border(
    points: Floats, time: Ints, start: int, end: int, left: int, right: int, min_time: int
) -> int:
    """The cheapest border between two landmarks that leaves both sides `min_time`, or NONE."""
    best, least, change = NONE, np.inf, 0.0
    for i in range(left + 1, right + 1):
        if change < least and time[i - 1] - time[start] >= min_time and time[end - 1] - time[i] >= min_time:
            best, least = i, change
        change += np.log((1 + distance(points, i, points, left)) / (1 + distance(points, i, points, right)))
    return best


@kernel
def _replace_if_cheaper(
    points: Floats,
    time: Ints,
    min_time: int,
    solution: Ints,
    count: int,
    k: int,
    width: int,
    one: int,
    other: int,
) -> tuple[int, bool]:
    """Try the landmarks `one` and `other`, which may be the same fix, in place of segments k:k + width.

    Returns the new count, and whether anything changed. `solution` has the bounds and the landmarks as rows.
    """
    bounds, landmark = solution[0], solution[1]
    start, end, left, right = bounds[k], bounds[k + width], min(one, other), max(one, other)
    border = end if left == right else _best_border(points, time, start, end, left, right, min_time)
    if border == NONE:
        return count, False
    before, after = landmark[k - 1] if k else NONE, landmark[k + width] if k + width < count else NONE
    old = cost(points, bounds, landmark, k, k + width)
    old += link_bits(points, before, landmark[k]) + link_bits(points, landmark[k + width - 1], after)
    new = (
        fix_bits(points, start, border, left)
        + link_bits(points, before, left)
        + link_bits(points, right, after)
    )
    if left != right:
        new += fix_bits(points, border, end, right) + link_bits(points, left, right)
    if new > old - 1e-9:
        return count, False
    grown = 1 + (left != right) - width
    for j in range(count + 1 - k - width if grown else 0):
        moved = count - j if grown > 0 else k + width + j
        bounds[moved + grown], landmark[moved + grown] = bounds[moved], landmark[moved]
    bounds[k + 1], landmark[k], landmark[k + (left != right)] = border, left, right
    return count + grown, True


@kernel
def _improve(points: Floats, time: Ints, min_time: int, solution: Ints, count: int) -> int:
    """Move, insert and remove landmarks and move borders, while that lowers the cost."""
    bounds, landmark, mean = solution[0], solution[1], np.empty((1, points.shape[1]))
    for _ in range(MOST_PASSES):
        k, improved = 0, False
        while k < count:
            for move in range(6):
                width = 1 if move < 3 else 2
                if k + width > count:
                    break
                one, other = landmark[k], landmark[k + width - 1]
                drawn = bounds[k] + int(np.random.random() * (bounds[k + 1] - bounds[k]))
                if move == 0:
                    one = other = central_fix(points, bounds[k], bounds[k + 1], mean)
                elif move == 1:
                    one = other = drawn
                elif move == 2:  # insert one
                    other = drawn
                elif move == 4:  # remove the second; move 3 keeps both, and so moves only their border
                    other = one
                elif move == 5:  # remove the first
                    one = other
                count, changed = _replace_if_cheaper(
                    points, time, min_time, solution, count, k, width, one, other
                )
                improved |= changed
            k += 1
        if not improved:
            break
    return count


@kernel
def _restart(
    points: Floats,
    time: Ints,
    order: Ints,
    rank: Ints,
    min_time: int,
    alpha: float,
    iterations: int,
    seed: int,
) -> tuple[Ints, Ints]:
    np.random.seed(seed)
    solution = np.zeros((2, len(time) + 2), np.int64)
    least, starts, landmarks = np.inf, order, order
    for _ in range(iterations):
        count = construct(points, time, order, rank, alpha, min_time, solution[0], solution[1])
        count = _improve(points, time, min_time, solution, count)
        bits = cost(points, solution[0], solution[1], 0, count)
        if bits < least:
            least, starts, landmarks = bits, solution[0, :count].copy(), solution[1, :count].copy()
    return starts, landmarks


def search(
    points: Floats, time: Ints, min_time: int, alpha: float, iterations: int, seed: int
) -> tuple[Ints, Ints]:
    """Where each segment starts, and its landmark. The best candidates are most like the fix before."""
    unrest = np.square(np.diff(points, axis=0, prepend=points[:1])).sum(axis=1)
    return _restart(points, time, *ranked(unrest), min_time, alpha, iterations, seed)
