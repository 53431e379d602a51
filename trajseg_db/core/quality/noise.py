"""How far positions scatter about the true path: a standard deviation in metres, along each axis."""

import numpy as np

from trajseg_db.core.arrays import Bools, Floats, Ints
from trajseg_db.core.quality.path import Path

FIXES_EACH_SIDE = 16
LEAST_M = 0.5  # less is no noise at all
LEVELS_PER_DOUBLING = (
    4  # noise is kept in whole levels, so that a new fix rarely changes that of the old ones
)
GPS_M = (
    20  # scatter up to this is noise; more could be real turns, and counts only where the track gets nowhere
)
INDOORS_M = 80  # more than this counts only if the device is never much better nearby
NOWHERE_STEPS, NOWHERE_SHARE = 6, 1 / 3
QUIET_FIXES_EACH_SIDE, QUIET_SHARE = 64, 0.15


def as_level(noise_m: Floats) -> Ints:
    """From 0, for none, to about 100."""
    return np.rint(LEVELS_PER_DOUBLING * np.log2((noise_m / LEAST_M).clip(1))).astype(np.int64)


def from_level(level: Ints) -> Floats:
    return np.append(0, LEAST_M * 2 ** (np.arange(1, 256) / LEVELS_PER_DOUBLING))[level]


def typical_nearby(path: Path, metres: Floats, counts: Bools) -> Floats:
    """The geometric mean, which a few wild values do not sway, of those that count."""
    n_values = path.nearby.sum(counts, FIXES_EACH_SIDE)
    return from_level(path.nearby.sum(as_level(metres) * counts, FIXES_EACH_SIDE) // n_values.clip(1))


def _scatter_m(path: Path) -> Floats:
    """How far each fix is from where its neighbours put it, less the part of that which is their own error."""
    step_in, step_out = path.step_s, np.roll(path.step_s, -1)
    share = step_in / (step_in + step_out)
    x, y, z = (axis - (1 - share) * np.roll(axis, 1) - share * np.roll(axis, -1) for axis in path.xyz)
    return np.sqrt((x * x + y * y + z * z) / (1 + share**2 + (1 - share) ** 2))


def _gets_nowhere(path: Path) -> Bools:
    """Whether the last few steps end no farther off than one of them is long, as jitter does."""
    return (
        path.metres_back(NOWHERE_STEPS) < np.maximum(path.step_m, np.roll(path.step_m, NOWHERE_STEPS - 1))
    ) & (np.arange(len(path)) - path.nearby.first >= NOWHERE_STEPS)


def find_noise_m(path: Path) -> Floats:
    rows, nearby = np.arange(len(path)), path.nearby
    has_neighbours = (rows > nearby.first) & (rows < nearby.last)
    scatter_m = _scatter_m(path)
    noise_m = typical_nearby(path, scatter_m, has_neighbours)
    # Too few fixes cannot tell noise from a real zigzag.
    noise_m[nearby.last - nearby.first < FIXES_EACH_SIDE] = 0
    if (noise_m <= GPS_M).all():
        return noise_m
    is_noise = nearby.sum(_gets_nowhere(path), FIXES_EACH_SIDE) >= NOWHERE_SHARE * (2 * FIXES_EACH_SIDE + 1)
    n_quiet = nearby.sum(has_neighbours & (scatter_m < GPS_M), QUIET_FIXES_EACH_SIDE)
    is_noise &= (noise_m <= INDOORS_M) | (
        n_quiet < QUIET_SHARE * nearby.sum(has_neighbours, QUIET_FIXES_EACH_SIDE)
    )
    return np.where(is_noise | (noise_m <= GPS_M), noise_m, 0)
