"""From raw fixes to all that is known of their quality."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import Bools, Floats, Ints, run_bounds
from trajseg_db.core.quality import noise, outliers, silences
from trajseg_db.core.quality.path import Path
from trajseg_db.core.threads import in_parallel

REACH = 256  # good fixes on each side that can sway a verdict: the windows of all the steps below, added up
LARGE_ERROR_M = 50  # a position is estimated if the device states an error this large
LEAST_ERROR_M = 3
UNDERSTATEMENT = 10  # scatter of more times the stated error is movement
DOUBT = 1.5  # real errors have heavier tails than the smoother allows for
FIXES_AT_A_TIME = 50_000
SHORTEST_JUMP = 10  # times the noise


class Limits(NamedTuple):
    """What the user gave. None leaves it to the fixes nearby."""

    max_gap_s: float | None = None
    max_speed_mps: float | None = None


class LastLimits(NamedTuple):
    """Those in force at the end of each track."""

    max_gap_s: Floats
    max_speed_mps: Floats


class RawFixes(NamedTuple):
    """In order of track, then time."""

    track: Ints
    time: Ints
    lon: Floats
    lat: Floats
    is_invalid: Bools  # says the source
    error_m: Floats | None = None  # east and north, as the device states it, or NaN


class Verdicts(NamedTuple):
    """One element a fix."""

    is_spike: Bools  # an outlier by our judgement
    is_second_source: Bools  # those of them that seem to come from another device
    ends_silence: Bools
    ends_jump: Bools  # the step before it joins two sources, and so is a gap however short
    is_bridgeable: Bools  # a stay may reach over the silence between the last good fix and this one
    is_estimated: Bools
    lon: Floats  # of the path: the fix's own position unless it is estimated
    lat: Floats
    noise_level: Ints


def judge(raw: RawFixes, limits: Limits) -> tuple[Verdicts, LastLimits]:
    """Whole tracks are shared out over the cores."""
    bounds = run_bounds(raw.track)
    cuts = bounds[np.flatnonzero(np.diff(bounds[:-1] // FIXES_AT_A_TIME)) + 1]
    parts = (
        RawFixes._make(None if column is None else np.asarray(column)[first:end] for column in raw)
        for first, end in pairwise([0, *cuts, len(raw.time)])
    )
    verdicts, last_limits = zip(*in_parallel(partial(_judge_part, limits=limits), parts), strict=True)
    return (
        Verdicts._make(map(np.concatenate, zip(*verdicts, strict=True))),
        LastLimits._make(map(np.concatenate, zip(*last_limits, strict=True))),
    )


def _judge_part(raw: RawFixes, limits: Limits) -> tuple[Verdicts, LastLimits]:
    flags = np.zeros((6, len(raw.time)), np.bool_)
    found = Verdicts._make((*flags, raw.lon.copy(), raw.lat.copy(), np.zeros(len(raw.time), np.int64)))
    every = Path.of(raw.track, raw.time, raw.lon, raw.lat)
    found.ends_silence[:] = silences.find_silences(every, limits.max_gap_s)

    valid = np.flatnonzero(~raw.is_invalid)
    found.is_spike[valid], found.is_second_source[valid] = outliers.find_outliers(
        every.take(valid), limits.max_speed_mps
    )

    stated_m = np.full((len(raw.time), 2), np.nan) if raw.error_m is None else raw.error_m
    larger_stated_m = np.maximum(*stated_m.T)
    # A device that owns up to a poor fix needs no other device to explain it.
    found.is_second_source[larger_stated_m >= LARGE_ERROR_M] = False

    good = np.flatnonzero(~(raw.is_invalid | found.is_spike))
    path = every.take(good)
    stated_m, larger_stated_m = stated_m[good], larger_stated_m[good]
    noise_m = np.fmin(noise.find_noise_m(path), UNDERSTATEMENT * larger_stated_m.clip(LEAST_ERROR_M))
    is_vague = larger_stated_m >= LARGE_ERROR_M
    if is_vague.any():
        from trajseg_db.core.quality.smoothing import smooth  # only such tracks wait for numba to load

        error_m = np.where(np.isnan(stated_m), noise_m[:, None], stated_m).clip(LEAST_ERROR_M)
        vague = good[is_vague]
        found.is_estimated[vague] = True
        # Neighbouring windows may disagree on which fixes are wild. A second pass, over the estimates, evens that out.
        for _ in range(2):
            found.lon[vague], found.lat[vague], left_m = smooth(path, error_m, np.flatnonzero(is_vague))
            error_m[is_vague] = DOUBT * left_m[:, None].clip(LEAST_ERROR_M)
            path = Path.of(path.track, path.time, found.lon[good], found.lat[good])
        noise_m[is_vague] = noise.typical_nearby(path, error_m[:, 0], np.ones(len(good), np.bool_))[is_vague]
    found.noise_level[good] = noise.as_level(noise_m)

    is_contested = every.nearby.sum(found.is_second_source, outliers.VOTERS)[good] > 0
    is_jump = outliers.find_jumps(path, is_contested, limits.max_speed_mps) & (
        path.step_m > SHORTEST_JUMP * noise_m
    )
    found.ends_jump[good] = is_jump
    found.ends_silence[good[is_jump]] = False
    if not limits.max_gap_s:
        found.is_bridgeable[good] = np.diff(np.cumsum(found.ends_silence)[good], prepend=0) > 0
        found.is_bridgeable[good[path.nearby.first]] = False
    return found, _last_limits(every, limits)


def _last_limits(path: Path, given: Limits) -> LastLimits:
    last = run_bounds(path.track)[1:] - 1
    gaps = np.full(len(last), given.max_gap_s) if given.max_gap_s else silences.step_limits_s(path, last)
    return LastLimits(gaps, outliers.speed_limits_mps(path, last, given.max_speed_mps))
