"""What real devices do at a stay: they stray, they start late after a silence, and they repeat a stale position."""

import numpy as np

from trajseg_db.core.arrays import MICROSECONDS, Bools, Floats, Ints
from trajseg_db.core.compiling import inlined_kernel, kernel
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.quality.silences import NIGHT_S
from trajseg_db.core.sphere import EARTH_RADIUS_M, distance_m

FARTHEST_STRAY = 4  # radii
BRIEF, FARTHEST_BRIEF_STRAY_M = 300 * MICROSECONDS, 1000  # no errand fits among five fixes this close in time
# A receiver that wakes up takes a while to find itself, and has travelled on by then.
COLD_START_S, COLD_START_M, FARTHEST_START_M = 120, 200, 2500
ONWARD_STEPS = 6  # enough to see its speed past a red light
SLOWEST_TRAVEL_MPS = 0.5
TRAVEL_SHARE = 0.15  # at less of the speed that it goes on at, an object has stopped on the way
CATCH_UP = 2  # times the speed of the step after it


@inlined_kernel
def _median_of_five(a: float, b: float, c: float, d: float, e: float) -> float:
    low, high = max(min(a, b), min(d, e)), min(max(a, b), max(d, e))
    return max(min(low, high), min(max(low, high), c))


@kernel
def _without_strays(xyz: Floats, time: Ints, stretch: Ints, radius_m: Floats) -> Floats:
    """Each fix as the median of five, where that is not far. A fix on the way somewhere is its own median."""
    out = xyz.copy()
    for i in range(2, len(xyz) - 2):
        if stretch[i - 2] == stretch[i + 2]:
            moved = 0.0
            for k in range(3):
                out[i, k] = _median_of_five(
                    xyz[i - 2, k], xyz[i - 1, k], xyz[i, k], xyz[i + 1, k], xyz[i + 2, k]
                )
                moved += (out[i, k] - xyz[i, k]) ** 2
            farthest_m = FARTHEST_STRAY * radius_m[i]
            if time[i + 2] - time[i - 2] <= BRIEF:
                farthest_m = max(farthest_m, FARTHEST_BRIEF_STRAY_M)
            if moved > (farthest_m / EARTH_RADIUS_M) ** 2:
                out[i] = xyz[i]
    return out


def _metres(fixes: Fixes, a: Ints, b: Ints) -> Floats:
    return distance_m(fixes.lon[a], fixes.lat[a], fixes.lon[b], fixes.lat[b])


def _speed_mps(fixes: Fixes, a: Ints, b: Ints) -> Floats:
    """From fix a to the later fix b, or zero if no step leads there."""
    a, b = a.clip(0, len(fixes) - 1), b.clip(0, len(fixes) - 1)
    seconds = (fixes.time[b] - fixes.time[a]).clip(1) / MICROSECONDS
    return np.where(fixes.stretch[a] == fixes.stretch[b], _metres(fixes, a, b) / seconds, 0)


def steadied(fixes: Fixes, xyz: Floats, radius_m: Floats) -> Floats:
    """The positions to find stays in. A silence that ends a little way from where it began ends where it began."""
    path = _without_strays(xyz, fixes.time, fixes.stretch, radius_m)
    after = np.flatnonzero(fixes.bridgeable[1:] & (fixes.track[1:] == fixes.track[:-1])) + 1
    silent_s, metres = (
        (fixes.time[after] - fixes.time[after - 1]) / MICROSECONDS,
        _metres(fixes, after - 1, after),
    )
    onward_mps = np.max(
        [_speed_mps(fixes, after + n, after + n + 1) for n in (-2, *range(ONWARD_STEPS))], axis=0
    )
    is_late = metres <= np.minimum(COLD_START_M + COLD_START_S * onward_mps, FARTHEST_START_M)
    is_late &= metres < np.maximum(SLOWEST_TRAVEL_MPS, TRAVEL_SHARE * onward_mps) * silent_s
    # A tag that pauses between bursts has not been waiting for its animal to move.
    is_late &= (fixes.stretch[after] != fixes.stretch[after - 1]) | (silent_s >= NIGHT_S)
    path[after[is_late]] = path[after[is_late] - 1]
    return path


def are_frozen(fixes: Fixes, start: Ints, end: Ints) -> Bools:
    """Whether each stay is a receiver with no fix that repeats its last one, and then catches up with a trip."""
    middle, last = (start + end) // 2, end - 1
    is_repeated = (_metres(fixes, middle, last) == 0) & (_metres(fixes, last - 1, last) == 0)
    catch_up_mps, onward_mps = _speed_mps(fixes, last, end), _speed_mps(fixes, end, end + 1)
    hidden_mps = _speed_mps(fixes, start, end)
    is_travelling = (
        np.minimum(np.minimum(hidden_mps, onward_mps), _speed_mps(fixes, start - 1, start))
        > SLOWEST_TRAVEL_MPS
    )
    is_travelling &= hidden_mps > TRAVEL_SHARE * onward_mps
    are_false: Bools = is_repeated & is_travelling & (catch_up_mps > CATCH_UP * onward_mps)
    return are_false
