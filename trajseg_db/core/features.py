"""Point and segment features. None reaches across a gap."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import MICROSECONDS, Floats, Ints
from trajseg_db.core.compiling import inlined_kernel, kernel
from trajseg_db.core.fixes import MOTION_FEATURES, Fixes
from trajseg_db.core.sphere import EARTH_RADIUS_M, distance_m

STATISTICS = ("mean", "min", "max")
TAYLOR = np.array([1 / math.factorial(power) for power in range(22)])  # the coefficients of sine and cosine
SMALL_SINE = 1e-3  # below it (steps of 13 km), two terms of the arcsine's series are exact to a nanometre


class Motion(NamedTuple):
    """Each fix's motion features, NaN where they are undefined, as at the start of a stretch."""

    speed: Floats  # m/s over the step that ends here
    turn: Floats  # 0 to 180 degrees between the steps in and out; a step of zero length has no heading
    acceleration: Floats  # m/s² between the steps in and out
    step: Floats  # metres from the fix before


@inlined_kernel
def _sine_and_cosine(degrees: float) -> tuple[float, float]:
    """Good to 1e-15, by the Taylor series of the half angle, which uses SIMD.

    numpy's take 2.6 times as long, and their last digits move the segments of stored models (docs/learned.md).
    """
    half = (degrees - 360 * np.rint(degrees * (1 / 360))) * (np.pi / 360)
    sine = cosine = 0.0
    for term in range(len(TAYLOR) - 2, -1, -2):
        cosine, sine = TAYLOR[term] - half * half * cosine, TAYLOR[term + 1] - half * half * sine
    sine *= half
    return 2 * sine * cosine, (cosine - sine) * (cosine + sine)


@kernel
def unit_vectors(lon: Floats, lat: Floats) -> Floats:
    """Positions on the unit sphere, a row a fix, where neither the poles nor 180 degrees are special."""
    xyz = np.empty(3 * len(lon))
    for i in range(len(lon)):
        (sin_lon, cos_lon), (sin_lat, cos_lat) = _sine_and_cosine(lon[i]), _sine_and_cosine(lat[i])
        xyz[3 * i], xyz[3 * i + 1], xyz[3 * i + 2] = cos_lat * cos_lon, cos_lat * sin_lon, sin_lat
    return xyz.reshape(len(lon), 3)


@kernel
def _fill_motion(time: Ints, xyz: Floats, stretch: Ints, out: Floats) -> None:
    """A turn is the angle between the normals of the two steps' great circles. This fills in its cosine."""
    speed, turn, acceleration, step = out[0], out[1], out[2], out[3]
    ax = ay = az = 0.0
    for i in range(len(time)):
        speed[i] = turn[i] = acceleration[i] = step[i] = np.nan
        if i == 0 or stretch[i] != stretch[i - 1]:
            continue
        x, y, z = xyz[i - 1, 0], xyz[i - 1, 1], xyz[i - 1, 2]
        dx, dy, dz = xyz[i, 0] - x, xyz[i, 1] - y, xyz[i, 2] - z
        sine = np.sqrt(dx * dx + dy * dy + dz * dz) / 2
        half_angle = sine + sine**3 * (1 / 6) if sine < SMALL_SINE else np.arcsin(min(1.0, sine))
        step[i] = 2 * EARTH_RADIUS_M * half_angle
        speed[i] = step[i] * MICROSECONDS / (time[i] - time[i - 1])
        bx, by, bz = y * dz - z * dy, z * dx - x * dz, x * dy - y * dx
        if i > 1 and stretch[i - 2] == stretch[i]:
            acceleration[i - 1] = (speed[i] - speed[i - 1]) * 2 * MICROSECONDS / (time[i] - time[i - 2])
            norms = np.sqrt((ax * ax + ay * ay + az * az) * (bx * bx + by * by + bz * bz))
            if norms > 0:
                turn[i - 1] = max(-1.0, min(1.0, (ax * bx + ay * by + az * bz) / norms))
        ax, ay, az = bx, by, bz


def motion(fixes: Fixes, xyz: Floats | None = None) -> Motion:
    """Pass `xyz` if the fixes' unit vectors are already at hand."""
    out = np.empty((len(Motion._fields), len(fixes)))
    _fill_motion(fixes.time, unit_vectors(fixes.lon, fixes.lat) if xyz is None else xyz, fixes.stretch, out)
    moves = Motion(*out)
    np.multiply(np.arccos(moves.turn), 180 / np.pi, out=moves.turn)
    return moves


def point_features(fixes: Fixes, names: Sequence[str], moves: Motion | None = None) -> dict[str, Floats]:
    """The named motion features and columns. An angle becomes its sine and cosine, so 359 is near 1."""
    features = {}
    for name in names:
        if name in MOTION_FEATURES:
            moves = moves or motion(fixes)
            features[name] = getattr(moves, name)
        elif name in fixes.angles:
            radians = np.radians(fixes.columns[name])
            features[f"sin_{name}"], features[f"cos_{name}"] = np.sin(radians), np.cos(radians)
        else:
            features[name] = fixes.columns[name]
    return features


@kernel
def range_statistics(values: Floats, start: Ints, end: Ints) -> Floats:
    """Mean, minimum and maximum of the values that are present in each range; NaN where none is."""
    out = np.full((3, len(start)), np.nan)
    for s in range(len(start)):
        total, count, low, high = 0.0, 0, np.inf, -np.inf
        for i in range(start[s], end[s]):
            if not np.isnan(values[i]):
                total, count = total + values[i], count + 1
                low, high = min(low, values[i]), max(high, values[i])
        if count:
            out[0, s], out[1, s], out[2, s] = total / count, low, high
    return out


def segment_features(fixes: Fixes, points: dict[str, Floats], start: Ints, end: Ints) -> dict[str, Floats]:
    """Statistics of each point feature over ranges that are not empty, with displacement and elapsed time."""
    features = {
        f"{statistic}_{name}": row
        for name, values in points.items()
        for statistic, row in zip(STATISTICS, range_statistics(values, start, end), strict=True)
    }
    lon, lat, last = fixes.lon, fixes.lat, end - 1
    features["displacement"] = distance_m(lon[start], lat[start], lon[last], lat[last])
    features["elapsed"] = (fixes.time[last] - fixes.time[start]) / MICROSECONDS
    return features
