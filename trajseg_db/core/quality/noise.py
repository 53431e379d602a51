"""How far positions scatter about the true path: a standard deviation in metres, along each axis."""

import numpy as np

from trajseg_db.core.arrays import Bools, Floats, Ints
from trajseg_db.core.quality.path import Path

FIXES_EACH_SIDE = 16
LONGEST_STEP_S = 3 * 3600  # over longer steps, scatter is the object's own wandering
FREQUENT_S = 1200
MOST_M = 3000  # that of the worst Argos fixes
LEAST_M = 0.5  # less is no noise at all
LEVELS_PER_DOUBLING = (
    4  # noise is kept in whole levels, so that a new fix rarely changes that of the old ones
)
GPS_M = (
    20  # scatter up to this is noise; more could be real turns, and counts only where the track gets nowhere
)
INDOORS_M = 80  # more than this counts only if the device is never much better nearby
# Jitter gains less than this share of the way in three runs of four, and aimless wandering in one of four.
NOWHERE_STEPS, NOWHERE_GAIN, NOWHERE_SHARE = 6, 0.22, 0.38
WIDE_FIXES, QUIET_SHARE = 64, 0.15
# Aimless wandering goes as far as the square root of time. Logarithms are counted in hundredths.
WANDERING_EXPONENT, LEAST_LOG_VARIANCE, LOG_UNITS = 0.5, 0.9, 100


def as_level(noise_m: Floats) -> Ints:
    """From 0, for none, to about 100."""
    level: Ints = np.rint(LEVELS_PER_DOUBLING * np.log2((noise_m / LEAST_M).clip(1))).astype(np.int64)
    return level


def from_level(level: Ints) -> Floats:
    return np.append(0, LEAST_M * 2 ** (np.arange(1, 256) / LEVELS_PER_DOUBLING))[level]


def typical_nearby(path: Path, metres: Floats, counts: Bools) -> Floats:
    """The geometric mean, which a few wild values do not sway, of those that count."""
    n_values = path.nearby.sum(counts, FIXES_EACH_SIDE)
    return from_level(path.nearby.sum(as_level(metres) * counts, FIXES_EACH_SIDE) // n_values.clip(1))


def _gets_nowhere(path: Path) -> Bools:
    """Whether the last few steps end about as far off as one of them is long, as jitter does."""
    walked_m = sum(np.roll(path.step_m, n) for n in range(NOWHERE_STEPS))
    is_whole = np.arange(len(path)) - path.nearby.first >= NOWHERE_STEPS
    gets_nowhere: Bools = is_whole & (path.metres_back(NOWHERE_STEPS) < NOWHERE_GAIN * walked_m)
    return gets_nowhere


def _timing(path: Path) -> tuple[Bools, Bools]:
    """Whether steps vary much in duration nearby, and whether long ones go hardly farther, as is the way of error."""
    moves = path.step_m > 0
    n_steps = path.nearby.sum(moves, WIDE_FIXES).clip(1)
    seconds, metres = (
        np.rint(np.log(values + 1) * LOG_UNITS).astype(np.int64) * moves
        for values in (path.step_s, path.step_m)
    )

    def covariance(a: Ints, b: Ints) -> Floats:
        mean_a, mean_b, mean_product = (
            path.nearby.sum(values, WIDE_FIXES) / n_steps for values in (a, b, a * b)
        )
        found: Floats = (mean_product - mean_a * mean_b) / LOG_UNITS**2
        return found

    variance = covariance(seconds, seconds)
    return variance > LEAST_LOG_VARIANCE, covariance(seconds, metres) < WANDERING_EXPONENT * variance


def find_noise_m(path: Path) -> Floats:
    rows, nearby = np.arange(len(path)), path.nearby
    has_neighbours = (rows > nearby.first) & (rows < nearby.last)
    has_neighbours &= np.maximum(path.step_s, np.roll(path.step_s, -1)) <= LONGEST_STEP_S
    noise_m = typical_nearby(path, path.scatter_m, has_neighbours).clip(max=MOST_M)
    # Too few fixes cannot tell noise from a real zigzag.
    noise_m[nearby.last - nearby.first < FIXES_EACH_SIDE] = 0
    if (noise_m <= GPS_M).all():
        return noise_m

    def share(flags: Bools, reach: int) -> Floats:
        found: Floats = nearby.sum(flags & has_neighbours, reach) / nearby.sum(has_neighbours, reach).clip(1)
        return found

    gets_nowhere = _gets_nowhere(path)
    is_indoors = (noise_m <= INDOORS_M) & (share(gets_nowhere, FIXES_EACH_SIDE) >= NOWHERE_SHARE)
    is_coarse = (noise_m > GPS_M) & (share(path.scatter_m < GPS_M, WIDE_FIXES) < QUIET_SHARE)
    if is_coarse.any():
        is_irregular, ignores_time = _timing(path)
        # Between the sparse fixes of a timer, an animal that roams its home range gets nowhere either.
        is_jitter = (share(gets_nowhere, WIDE_FIXES) >= NOWHERE_SHARE) & (
            is_irregular | (share(path.step_s <= FREQUENT_S, WIDE_FIXES) > 0.5)
        )
        is_coarse &= is_jitter | is_irregular & ignores_time
    return np.where((noise_m <= GPS_M) | is_indoors | is_coarse, noise_m, 0)
