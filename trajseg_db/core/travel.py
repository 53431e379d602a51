"""Telling travel from jitter: how far an object really went, and how far it may seem to go while it stays."""

import numpy as np

from trajseg_db.core.arrays import Floats, Ints
from trajseg_db.core.compiling import kernel
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.sphere import EARTH_RADIUS_M

CLEAR = 6  # times the noise: noise adds 3% to a line this long
AT_REST = 3.5  # times the noise: two fixes of an object at rest are seldom farther apart
REACH = 32  # the most fixes on each side that a step's length is taken from
LEAST_RADIUS_M, RADIUS = 100.0, 5  # a stay's radius, and the same in times the noise


def stay_radius_m(noise_m: Floats) -> Floats:
    return np.maximum(LEAST_RADIUS_M, RADIUS * noise_m)


@kernel
def _travelled(time: Ints, xyz: Floats, step_m: Floats, noise_m: Floats, bounds: Ints) -> Floats:
    out = np.zeros(len(time))
    for part in range(len(bounds) - 1):
        for i in range(bounds[part] + 1, bounds[part + 1]):
            first, last, metres, reach = i - 1, i, step_m[i], 1
            while metres < CLEAR * noise_m[i] and reach <= REACH:
                first, last = max(i - 1 - reach, bounds[part]), min(i + reach, bounds[part + 1] - 1)
                x, y, z = (
                    xyz[last, 0] - xyz[first, 0],
                    xyz[last, 1] - xyz[first, 1],
                    xyz[last, 2] - xyz[first, 2],
                )
                metres, reach = EARTH_RADIUS_M * np.sqrt(x * x + y * y + z * z), 2 * reach
            if metres >= AT_REST * noise_m[i]:
                out[i] = metres * ((time[i] - time[i - 1]) / (time[last] - time[first]))
    return out


def travelled_m(fixes: Fixes, xyz: Floats, step_m: Floats) -> Floats:
    """For the step that ends at each fix. One that is lost in the noise gets its share of a line that is not."""
    return _travelled(fixes.time, xyz, step_m, fixes.noise_m, fixes.bounds)
