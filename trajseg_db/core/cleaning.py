"""Gap limits and spikes, judged by each track's own sampling and speeds."""

from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import MICROSECONDS, Bools, Floats, Ints, offsets, run_bounds
from trajseg_db.core.sphere import distance_m

# Tags have duty cycles and receivers drop fixes, so the gap limit is a multiple of a long step.
GAP_QUANTILE, GAP_FACTOR, SHORTEST_GAP_S = 0.95, 10, 300
# A walker may ride at ten times their usual speed, but an aircraft cannot: fast tracks get a margin instead.
SPEED_QUANTILE, SPEED_FACTOR, FAST_FACTOR, FAST_MARGIN_MPS = 0.9, 10, 2, 50.0
# A floor keeps a track that mostly stands still from having its real trips flagged. It rises with the time
# between fixes, since a drive there and back fits between sparse fixes but not between frequent ones.
FLOOR_STEPS_S, FLOOR_SPEEDS_MPS = (60, 300), (15.0, 50.0)
LONGEST_SPIKE = 3  # fixes in a row
# A spike leaves and returns: the way round it is this many times the way past it.
SPIKE_DETOUR = 3
# After a long silence any place can be reached, so for a gross detour one impossible step is enough.
GROSS_DETOUR, GROSS_STEP_M = 20, 1e5
# No car keeps up its top speed for days: a step this long is impossible at this share of the limit.
FAR_M, FAR_SHARE = 2e6, 0.25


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


def default_max_speed(time: Ints, speeds: Floats, bounds: Ints) -> Floats:
    """Per track, the speed (m/s) beyond which a jump out and back is taken for an error."""
    usual = _step_quantiles(speeds, bounds, SPEED_QUANTILE)
    step_s = _step_quantiles(np.diff(time) / MICROSECONDS, bounds, SPEED_QUANTILE)
    floor = np.interp(step_s, FLOOR_STEPS_S, FLOOR_SPEEDS_MPS)
    limit: Floats = np.maximum(np.minimum(SPEED_FACTOR * usual, FAST_FACTOR * usual + FAST_MARGIN_MPS), floor)
    return limit


def find_spikes(time: Ints, lon: Floats, lat: Floats, track: Ints, speeds: Floats, limit: Floats) -> Bools:
    """Flag short runs that are reached or left too fast, between two fixes that agree with each other.

    `limit` is in m/s for each fix. A track's first or last fix is flagged when its only step is too fast,
    also for a car, and the two steps beside that one are not.
    """
    same_track = track[1:] == track[:-1]
    # Padded, so that a look past either end of the data finds no step.
    has_step = np.pad(same_track, (0, LONGEST_SPIKE + 1))
    is_calm = np.pad(same_track & (speeds <= limit[1:]), (0, LONGEST_SPIKE + 1))
    jumps = np.flatnonzero(has_step & ~is_calm)
    is_spike = np.zeros(len(time), np.bool_)

    def metres(a: Ints, b: Ints) -> Floats:
        return distance_m(lon[a], lat[a], lon[b], lat[b])

    def seconds(step: Ints) -> Floats:
        return (time[step + 1] - time[step]) / MICROSECONDS

    def speed(step: Ints) -> Floats:
        return np.where(has_step[step], speeds.take(step, mode="clip"), 0)

    def flag(before: Ints, length: int, detour: float) -> None:
        after = before + length + 1
        past = metres(before, after)
        agree = (track[before] == track[after]) & ~(is_spike[before] | is_spike[before + 1] | is_spike[after])
        agree &= past * MICROSECONDS <= limit[before] * (time[after] - time[before])
        agree &= metres(before, before + 1) + metres(after - 1, after) > detour * past
        # A turn in the middle of a fast stretch, as of an aircraft that is mostly parked, is no jump.
        beside = np.minimum(speed(before - 1), speed(after))
        agree &= (beside <= limit[before]) | (SPIKE_DETOUR * beside < speeds[before])
        for offset in range(1, length + 1):
            is_spike[before[agree] + offset] = True

    for length in range(1, LONGEST_SPIKE + 1):
        flag(jumps[np.isin(jumps + length, jumps)], length, SPIKE_DETOUR)
    jumps = jumps[speeds[jumps] > FLOOR_SPEEDS_MPS[-1]]
    brisk = np.flatnonzero(same_track & (speeds > FAR_SHARE * limit[1:]))
    gross, far = (
        jumps[speeds[jumps] * seconds(jumps) > GROSS_STEP_M],
        brisk[speeds[brisk] * seconds(brisk) > FAR_M],
    )
    for length in range(1, LONGEST_SPIKE + 1):
        # Several fixes in a far place are more likely a visit by air.
        steps = np.union1d(gross, far) if length == 1 else gross
        steps = steps[~(is_spike[steps] | is_spike[steps + 1])]
        before = np.union1d(steps, steps - length)
        flag(before[(before >= 0) & (before + length + 1 < len(time))], length, GROSS_DETOUR)
    # At an end there is no way back to go by, and the object may just have driven off.
    is_spike[jumps[~has_step[jumps - 1] & is_calm[jumps + 1] & is_calm[jumps + 2]]] = True
    is_spike[jumps[~has_step[jumps + 1] & is_calm[jumps - 1] & is_calm[jumps - 2]] + 1] = True
    return is_spike


class Findings(NamedTuple):
    max_gap: Ints  # microseconds, per track
    max_speed: Floats  # m/s, per track
    is_spike: Bools  # per fix
    gaps: Ints  # the fixes at which a gap starts


def examine(
    track: Ints, time: Ints, lon: Floats, lat: Floats, is_invalid: Bools, max_gap: Ints, max_speed: Floats
) -> Findings:
    """Find gaps and spikes. `track` indexes the limits, of which a zero is derived from the track's fixes."""
    bounds = run_bounds(track)
    derived_gap = np.zeros(len(max_gap), np.int64)
    derived_gap[track[bounds[:-1]]] = default_max_gap(time, bounds)
    max_gap = np.where(max_gap > 0, max_gap, derived_gap)
    gaps = np.flatnonzero((track[1:] == track[:-1]) & (np.diff(time) > max_gap[track[1:]]))

    valid = np.flatnonzero(~is_invalid) if is_invalid.any() else slice(None)
    track, time, lon, lat = track[valid], time[valid], lon[valid], lat[valid]
    speeds = step_speeds(time, lon, lat)
    bounds = run_bounds(track)
    derived_speed = np.full(len(max_speed), FLOOR_SPEEDS_MPS[-1])
    derived_speed[track[bounds[:-1]]] = default_max_speed(time, speeds, bounds)
    max_speed = np.where(max_speed > 0, max_speed, derived_speed)
    is_spike = np.zeros(len(is_invalid), np.bool_)
    is_spike[valid] = find_spikes(time, lon, lat, track, speeds, max_speed[track])
    return Findings(max_gap, max_speed, is_spike, gaps)
