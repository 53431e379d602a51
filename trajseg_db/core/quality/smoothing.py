"""The path behind fixes with large errors: a continuous-time correlated random walk, Kalman-smoothed.

Each fix is estimated from a window of its own, so the result is the same in any excerpt of the track. How fast the
object moves is not known, so several speeds are tried, and weighted by how well they explain the window.
"""

import numpy as np

from trajseg_db.core.arrays import Floats, Ints
from trajseg_db.core.compiling import inlined_kernel, kernel
from trajseg_db.core.quality.path import Path
from trajseg_db.core.sphere import EARTH_RADIUS_M

FIXES_EACH_SIDE = 12
SPEEDS_MPS = np.array([0.01, 0.04, 0.15, 0.5, 1.5, 5.0, 20.0])  # standard deviations of the velocity
# A speed far above any that is kept up is unlikely, or a wild fix would pass for a dash.
SUSTAINED_STEPS, DASH_FACTOR, LEAST_LIKELY_MPS = 8, 1.5, 0.5
PERSISTENCE_S = 3600.0  # how long a velocity lasts
TAIL = 4.0  # degrees of freedom: errors have heavy tails, so a fix far from its prediction is trusted less
UNKNOWN_M2 = 1e10


@inlined_kernel
def _filter(values: Floats, variances: Floats, motion: Floats, speed: float, n: int) -> tuple[float, ...]:
    """Along one axis, from the window's edge to its middle, which is not itself observed.

    Returns the position and velocity there, their variances and covariance, and the misfit on the way: minus the
    log-likelihood.
    """
    position, velocity, misfit = values[0], 0.0, 0.0
    pp, pv, vv = variances[0] if n else UNKNOWN_M2, 0.0, speed * speed
    for i in range(1, n + 1):
        drift, decay, q_pp, q_pv, q_vv = motion[i, 0], motion[i, 1], motion[i, 2], motion[i, 3], motion[i, 4]
        position, velocity = position + drift * velocity, decay * velocity
        pp += drift * (2 * pv + drift * vv) + speed * speed * q_pp
        pv = decay * (pv + drift * vv) + speed * speed * q_pv
        vv = decay * decay * vv + speed * speed * q_vv
        if i < n:
            miss = values[i] - position
            surprise = miss * miss / (pp + variances[i])
            misfit += np.log((pp + variances[i]) * (1 + surprise / TAIL) ** (TAIL + 1)) / 2
            total = pp + variances[i] * max(1.0, surprise / TAIL)
            position, velocity = position + pp / total * miss, velocity + pv / total * miss
            pp, pv, vv = pp - pp * pp / total, pv - pp * pv / total, vv - pv * pv / total
    return position, velocity, pp, pv, vv, misfit


@inlined_kernel
def _fill_motion(seconds: float, out: Floats) -> None:
    """How position and velocity carry over a step, and the variance that it adds (Johnson et al. 2008)."""
    steps = seconds / PERSISTENCE_S
    lost = -np.expm1(-steps)
    out[0], out[1] = PERSISTENCE_S * lost, 1 - lost
    out[2] = PERSISTENCE_S**2 * max(2 * (steps - lost) - lost * lost, 0.0)
    out[3], out[4] = PERSISTENCE_S * lost * lost, lost * (2 - lost)


@inlined_kernel
def _join(before: tuple[float, ...], after: tuple[float, ...], speed: float) -> tuple[float, float]:
    """The position and its variance by the fixes on both sides. Time runs backward in `after`."""
    pp, pv, vv, p, v = 0.0, 0.0, -1 / (speed * speed), 0.0, 0.0  # both sides hold the prior of the velocity
    for side, sign in ((before, 1.0), (after, -1.0)):
        determinant = side[2] * side[4] - side[3] * side[3]
        a, b, c = side[4] / determinant, -sign * side[3] / determinant, side[2] / determinant
        pp, pv, vv = pp + a, pv + b, vv + c
        p, v = p + a * side[0] + b * sign * side[1], v + b * side[0] + c * sign * side[1]
    determinant = pp * vv - pv * pv
    return (vv * p - pv * v) / determinant, vv / determinant


@inlined_kernel
def _sustained_mps(seconds: Floats, xyz: Floats, first: int, last: int) -> float:
    """The highest speed that the window keeps up for several steps, twice running, as no one wild fix can."""
    n_steps, fastest, before = min(SUSTAINED_STEPS, last - first - 1), 0.0, 0.0
    for a in range(first, last - n_steps + 1 if n_steps > 0 else 0):
        b = a + n_steps
        metres = np.sqrt(
            (xyz[b, 0] - xyz[a, 0]) ** 2 + (xyz[b, 1] - xyz[a, 1]) ** 2 + (xyz[b, 2] - xyz[a, 2]) ** 2
        )
        speed = metres / seconds[a + 1 : b + 1].sum()
        fastest, before = max(fastest, min(speed, before)), speed
    return fastest if n_steps > 0 else SPEEDS_MPS[-1]


@kernel
def _estimate(seconds: Floats, xyz: Floats, variance: Floats, windows: Ints, axes: Floats) -> Floats:
    """For each window (first, middle, last): metres along its two axes from the middle fix, and their variance."""
    out = np.zeros((len(windows), 3))
    values, variances = np.zeros((2, 2, FIXES_EACH_SIDE + 1)), np.zeros((2, 2, FIXES_EACH_SIDE + 1))
    motion = np.zeros((2, FIXES_EACH_SIDE + 1, 5))
    by_speed, misfit = np.zeros((len(SPEEDS_MPS), 3)), np.zeros(len(SPEEDS_MPS))
    for w in range(len(windows)):
        first, middle, last = windows[w]
        for side, edge, direction in ((0, first, 1), (1, last, -1)):
            for i in range(abs(middle - edge) + 1):
                fix = edge + direction * i
                if i:
                    _fill_motion(seconds[fix + side], motion[side, i])
                for axis in range(2):
                    variances[side, axis, i], values[side, axis, i] = variance[fix, axis], 0.0
                    for k in range(3):
                        values[side, axis, i] += (xyz[fix, k] - xyz[middle, k]) * axes[w, axis, k]
        likely_mps = DASH_FACTOR * _sustained_mps(seconds, xyz, first, last) + LEAST_LIKELY_MPS
        for s, speed in enumerate(SPEEDS_MPS):
            misfit[s], by_speed[s, 2] = (speed / likely_mps) ** 4, 0.0
            for axis in range(2):
                before = _filter(values[0, axis], variances[0, axis], motion[0], speed, middle - first)
                after = _filter(values[1, axis], variances[1, axis], motion[1], speed, last - middle)
                position, spread = _join(before, after, speed)
                own = variance[middle, axis]
                # How well the two sides agree, and then how well the fix itself fits between them.
                for miss, allowed in ((before[0] - after[0], before[2] + after[2]), (position, spread + own)):
                    misfit[s] += np.log(allowed * (1 + miss * miss / allowed / TAIL) ** (TAIL + 1)) / 2
                misfit[s] += before[5] + after[5]
                own *= max(1.0, position * position / (spread + own) / TAIL)
                by_speed[s, axis] = position * own / (spread + own)
                by_speed[s, 2] += spread * own / (spread + own) / 2
        weights = np.exp(misfit.min() - misfit)
        for s in range(len(SPEEDS_MPS)):
            out[w] += weights[s] / weights.sum() * by_speed[s]
    return out


def smooth(path: Path, error_m: Floats, rows: Ints) -> tuple[Floats, Floats, Floats]:
    """The longitude, latitude and remaining error of these fixes. `error_m` has each fix's error east and north."""
    xyz = np.column_stack(path.xyz)
    up = xyz[rows] / EARTH_RADIUS_M
    lon = np.arctan2(up[:, 1], up[:, 0])
    east = np.column_stack([-np.sin(lon), np.cos(lon), np.zeros(len(rows))])
    north = np.cross(up, east)
    windows = np.column_stack(
        [path.nearby.at(rows, -FIXES_EACH_SIDE), rows, path.nearby.at(rows, FIXES_EACH_SIDE)]
    )
    found = _estimate(path.step_s, xyz, error_m**2, windows, np.stack([east, north], axis=1))
    x, y, z = (xyz[rows] + east * found[:, :1] + north * found[:, 1:2]).T
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y))), np.sqrt(found[:, 2])
