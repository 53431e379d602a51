"""Telling travel from jitter: how far an object really went, and how far it may seem to go while it stays."""

import numpy as np

from trajseg_db.core.arrays import Floats, Ints
from trajseg_db.core.compiling import inlined_kernel, kernel
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.sphere import EARTH_RADIUS_M

CLEAR = 6  # times the noise: noise adds 3% to a line this long
PLAIN = 2 * CLEAR
AT_REST = 3.5  # times the noise: two fixes of an object at rest are seldom farther apart
REACH = 32  # the most fixes on each side that a step's length is taken from
LEAST_RADIUS_M, RADIUS = 100.0, 5  # a stay's radius, and the same in times the noise


def stay_radius_m(noise_m: Floats) -> Floats:
    return np.maximum(LEAST_RADIUS_M, RADIUS * noise_m)


@inlined_kernel
def chord_m(xyz: Floats, a: int, b: int) -> float:
    """The straight line between two rows of unit vectors."""
    x, y, z = xyz[a, 0] - xyz[b, 0], xyz[a, 1] - xyz[b, 1], xyz[a, 2] - xyz[b, 2]
    return float(EARTH_RADIUS_M * np.sqrt(x * x + y * y + z * z))


@kernel
def _travelled(time: Ints, xyz: Floats, step_m: Floats, noise_m: Floats, bounds: Ints) -> Floats:
    out = np.zeros(len(time))
    for part in range(len(bounds) - 1):
        for i in range(bounds[part] + 1, bounds[part + 1]):
            first, last, metres = i - 1, i, step_m[i]
            for _ in range(REACH):
                if metres >= CLEAR * noise_m[i]:
                    break
                # A step that is plainly travel keeps its length to itself.
                first -= first > bounds[part] and step_m[first] < PLAIN * noise_m[i]
                last += last + 1 < bounds[part + 1] and step_m[last + 1] < PLAIN * noise_m[i]
                metres = chord_m(xyz, first, last)
            if metres >= AT_REST * noise_m[i]:
                out[i] = metres * ((time[i] - time[i - 1]) / (time[last] - time[first]))
    return out


def travelled_m(fixes: Fixes, xyz: Floats, step_m: Floats) -> Floats:
    """For the step that ends at each fix. One that is lost in the noise gets its share of a line that is not."""
    return _travelled(fixes.time, xyz, step_m, fixes.noise_m, fixes.bounds)
