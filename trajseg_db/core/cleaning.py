"""Gap limits and spikes, judged by each track's own sampling and speeds."""

import numpy as np

from trajseg_db.core.arrays import MICROSECONDS, Bools, Floats, Ints, offsets
from trajseg_db.core.sphere import distance_m

# Tags have duty cycles and receivers drop fixes, so the gap limit is a multiple of a long step.
GAP_QUANTILE, GAP_FACTOR, SHORTEST_GAP_S = 0.95, 10, 300
# The floor keeps a track that mostly stands still from having its real trips flagged.
SPEED_QUANTILE, SPEED_FACTOR, LOWEST_SPEED_LIMIT_MPS = 0.9, 10, 50.0
LONGEST_SPIKE = 3  # fixes in a row
# A spike leaves and returns: the way round it is this many times the way past it.
SPIKE_DETOUR = 5


def _step_quantiles(values: Floats, bounds: Ints, quantile: float) -> Floats:
    """Per track, a quantile of values that has one element between each two fixes. Zero for a single fix."""
    counts = np.diff(bounds) - 1
    # Even in a short track it must pass over the two largest, which one spike or outage may account for.
    rank = np.minimum((quantile * (counts - 1)).astype(np.int64), np.maximum(counts - 3, 0))
    out = np.zeros(len(counts))
    # Tracks of one length are done together, so that 100,000 tiny ones cost no loop of that size.
    order = np.argsort(counts, kind="stable")
    sizes, repeats = np.unique(counts, return_counts=True)
    for size, same in zip(sizes, np.split(order, offsets(repeats)[1:-1]), strict=False):
        if size > 0:
            steps = values[bounds[same, None] + np.arange(size)]
            out[same] = np.partition(steps, rank[same[0]], axis=1)[:, rank[same[0]]]
    return out


def default_max_gap(time: Ints, bounds: Ints) -> Ints:
    """Per track, the longest step (microseconds) that is not a gap."""
    long_step = _step_quantiles(np.diff(time).astype(np.float64), bounds, GAP_QUANTILE)
    return np.maximum(GAP_FACTOR * long_step, SHORTEST_GAP_S * MICROSECONDS).astype(np.int64)


def step_speeds(time: Ints, lon: Floats, lat: Floats) -> Floats:
    """m/s between each fix and the next. The values between two tracks mean nothing."""
    speeds: Floats = distance_m(lon[:-1], lat[:-1], lon[1:], lat[1:]) * MICROSECONDS
    return speeds / np.maximum(np.diff(time), 1)


def default_max_speed(speeds: Floats, bounds: Ints) -> Floats:
    """Per track, the speed (m/s) beyond which a jump out and back is taken for an error."""
    return np.maximum(SPEED_FACTOR * _step_quantiles(speeds, bounds, SPEED_QUANTILE), LOWEST_SPEED_LIMIT_MPS)


def find_spikes(time: Ints, lon: Floats, lat: Floats, track: Ints, speeds: Floats, limit: Floats) -> Bools:
    """Flag short runs that are reached and left too fast, between two fixes that agree with each other.

    `limit` is in m/s for each fix. A track's first or last fix is flagged when its only step is too fast
    and the two steps beside that one are not.
    """
    same_track = track[1:] == track[:-1]
    too_fast = same_track & (speeds > limit[1:])
    is_spike = np.zeros(len(time), np.bool_)
    jumps = np.flatnonzero(too_fast)
    # Padded, so that a look past either end of the data finds no step.
    pad = LONGEST_SPIKE + 1
    has_step, is_calm = np.pad(same_track, (0, pad)), np.pad(same_track & ~too_fast, (0, pad))

    def metres(a: Ints, b: Ints) -> Floats:
        return distance_m(lon[a], lat[a], lon[b], lat[b])

    for length in range(1, LONGEST_SPIKE + 1):
        before = jumps[np.isin(jumps + length, jumps)]
        after = before + length + 1
        past = metres(before, after)
        agree = (track[before] == track[after]) & ~is_spike[before] & ~is_spike[after]
        agree &= past * MICROSECONDS <= limit[before] * (time[after] - time[before])
        agree &= metres(before, before + 1) + metres(after - 1, after) > SPIKE_DETOUR * past
        for offset in range(1, length + 1):
            is_spike[before[agree] + offset] = True
    is_spike[jumps[~has_step[jumps - 1] & is_calm[jumps + 1] & is_calm[jumps + 2]]] = True
    is_spike[jumps[~has_step[jumps + 1] & is_calm[jumps - 1] & is_calm[jumps - 2]] + 1] = True
    return is_spike
