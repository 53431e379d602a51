"""The arithmetic of window features: instructions, each of which fills a row of a table from earlier rows.

One kernel runs them all on a tile that stays in the cache, in loops simple enough for SIMD. Past the end of a
stretch, its last value is repeated. NaN is a missing value, and `a == a` says that a is not missing.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trajseg_db.core.arrays import MICROSECONDS, Floats, Ints, Singles
from trajseg_db.core.compiling import inlined_kernel, kernel
from trajseg_db.core.sphere import EARTH_RADIUS_M


class Operation(IntEnum):
    """An instruction is an operation, the row that it fills, and two arguments a and b."""

    MEAN, LOW, HIGH, MEDIAN, TREND, CHANGE, SHIFT = range(7)  # of row a, at a fix and b fixes from it
    RATIO, LESSER, GREATER, FILLED = range(7, 11)  # of rows a and b
    SPAN, LAGGED = range(11, 13)  # of the positions; these fill two and three rows


@inlined_kernel
def _lesser(a: float, b: float) -> float:
    return a if (a < b) | (b != b) else b


@inlined_kernel
def _greater(a: float, b: float) -> float:
    return a if (a > b) | (b != b) else b


@kernel
def _shift(values: NDArray[Any], bounds: Ints, shift: int, out: NDArray[Any]) -> None:
    """out[i] = values[i + shift], within each stretch. Three loops without a branch each use SIMD."""
    for s in range(len(bounds) - 1):
        start, end = bounds[s], bounds[s + 1]
        first, last = values[start], values[end - 1]
        inside = min(end, max(start, start - shift))
        beyond = max(inside, min(end, end - shift))
        for i in range(np.uint64(start), np.uint64(inside)):
            out[i] = first
        for i in range(np.uint64(inside), np.uint64(beyond)):
            out[i] = values[i + np.uint64(shift)]
        for i in range(np.uint64(beyond), np.uint64(end)):
            out[i] = last


@kernel
def _join_thirds(operation: int, before: Singles, here: Singles, after: Singles, out: Singles) -> None:
    """The operation is tested outside the loops, so that each of them uses SIMD."""
    if operation == Operation.MEAN:
        for i in range(len(out)):
            a, b, c = before[i], here[i], after[i]
            total = (a if a == a else 0.0) + (b if b == b else 0.0) + (c if c == c else 0.0)
            out[i] = total / ((1.0 if a == a else 0.0) + (1.0 if b == b else 0.0) + (1.0 if c == c else 0.0))
    elif operation == Operation.LOW:
        for i in range(len(out)):
            out[i] = _lesser(_lesser(before[i], here[i]), after[i])
    elif operation == Operation.HIGH:
        for i in range(len(out)):
            out[i] = _greater(_greater(before[i], here[i]), after[i])
    elif operation == Operation.MEDIAN:
        for i in range(len(out)):
            a, b = before[i], here[i]
            out[i] = _greater(_lesser(a, b), _lesser(_greater(a, b), after[i]))
    elif operation == Operation.TREND:
        for i in range(len(out)):
            out[i] = after[i] - before[i]
    else:
        for i in range(len(out)):
            out[i] = abs(after[i] - here[i])


@kernel
def _join_pair(operation: int, first: Singles, second: Singles, out: Singles) -> None:
    if operation == Operation.RATIO:
        for i in range(len(out)):
            out[i] = first[i] / second[i]
    elif operation == Operation.LESSER:
        for i in range(len(out)):
            out[i] = _lesser(first[i], second[i])
    elif operation == Operation.GREATER:
        for i in range(len(out)):
            out[i] = _greater(first[i], second[i])
    else:
        for i in range(len(out)):
            a, b = first[i], second[i]
            out[i] = a if a == a else b


@kernel
def _span(axes: Floats, bounds: Ints, reach: int, net: Singles, bend: Singles) -> None:
    """The speed along the straight line across each window, and the cosine of the angle between its ends."""
    size = len(net)
    back, ahead = np.empty((4, size)), np.empty((4, size))
    for axis in range(4):
        _shift(axes[axis], bounds, -reach, back[axis])
        _shift(axes[axis], bounds, reach, ahead[axis])
    for i in range(size):
        x, y, z = ahead[0, i] - back[0, i], ahead[1, i] - back[1, i], ahead[2, i] - back[2, i]
        scale, elapsed = np.float32(EARTH_RADIUS_M * MICROSECONDS), np.float32(ahead[3, i] - back[3, i])
        net[i] = scale * np.sqrt(np.float32(x * x + y * y + z * z)) / elapsed
    for i in range(size):
        ax, ay, az = back[0, i] - axes[0, i], back[1, i] - axes[1, i], back[2, i] - axes[2, i]
        bx, by, bz = ahead[0, i] - axes[0, i], ahead[1, i] - axes[1, i], ahead[2, i] - axes[2, i]
        norms = np.sqrt((ax * ax + ay * ay + az * az) * (bx * bx + by * by + bz * bz))
        bend[i] = (ax * bx + ay * by + az * bz) / norms


@kernel
def _lagged(axes: Floats, bounds: Ints, first_lag: int, end_lag: int, table: Singles) -> None:
    """Fill three rows with the metres to the nearest fix ahead, the nearest behind, and the farthest."""
    size = axes.shape[1]
    ahead, behind, farthest, squares = table[0], table[1], table[2], np.empty(size, np.float32)
    for i in range(size):
        ahead[i], behind[i], farthest[i] = np.inf, np.inf, 0
    for lag in range(first_lag, min(end_lag, size)):
        x, y, z = axes[0, lag:], axes[1, lag:], axes[2, lag:]
        for i in range(size - lag):
            dx = np.float32(x[i] - axes[0, i])
            dy = np.float32(y[i] - axes[1, i])
            dz = np.float32(z[i] - axes[2, i])
            squares[i] = dx * dx + dy * dy + dz * dz
        for s in range(1, len(bounds) - 1):  # pairs with a gap between them do not count
            for i in range(np.uint64(max(bounds[s - 1], bounds[s] - lag)), np.uint64(bounds[s])):
                squares[i] = np.nan
        for near, far in ((ahead[0:], farthest[0:]), (behind[lag:], farthest[lag:])):
            for i in range(size - lag):
                square, low, high = squares[i], near[i], far[i]
                near[i] = square if square < low else low
                far[i] = square if square > high else high
    for out in (ahead, behind, farthest):
        for i in range(size):
            out[i] = np.float32(EARTH_RADIUS_M) * np.sqrt(out[i]) if out[i] < np.inf else np.nan


@kernel
def run_instructions(instructions: Ints, axes: Floats, bounds: Ints, table: Singles) -> None:
    """`axes` has rows of x, y and z on the unit sphere, and of microseconds. `bounds` are the stretches'."""
    size = axes.shape[1]
    before, after = np.empty(size, np.float32), np.empty(size, np.float32)
    for operation, row, a, b in instructions:
        out = table[row, :size]
        if operation < Operation.SHIFT:
            _shift(table[a], bounds, -b, before)
            _shift(table[a], bounds, b, after)
            _join_thirds(operation, before, table[a], after, out)
        elif operation == Operation.SHIFT:
            _shift(table[a], bounds, b, out)
        elif operation < Operation.SPAN:
            _join_pair(operation, table[a], table[b], out)
        elif operation == Operation.SPAN:
            _span(axes, bounds, a, out, table[row + 1, :size])
        else:
            _lagged(axes, bounds, a, b, table[row:])
