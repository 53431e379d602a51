"""The cost of RGRASP-SemTS: the paper's equations 2 to 5."""

from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import MICROSECONDS, Floats, Ints
from trajseg_db.core.compiling import kernel
from trajseg_db.core.search.construction import distance
from trajseg_db.core.sphere import EARTH_RADIUS_M


class Track(NamedTuple):
    points: Floats  # standard scores, a row a fix
    time: Ints
    xyz: Floats


class Semantics(NamedTuple):
    """A row for each semantic landmark.

    Segment features are each point feature's mean, minimum and maximum, then displacement and elapsed time.
    """

    point: Floats
    segment: Floats
    weight: Floats  # per segment feature: one over its standard deviation, or zero to leave it out


@kernel
def nearest_semantic_points(points: Floats, semantic: Floats) -> tuple[Floats, Ints]:
    """Each fix's distance to the semantic landmark with the nearest point features, and which that is."""
    away, which = np.full(len(points), np.inf), np.zeros(len(points), np.int64)
    for i in range(len(points)):
        for v in range(len(semantic)):
            here = distance(points, i, semantic, v)
            if here < away[i]:
                away[i], which[i] = here, v
    return away, which


@kernel
def largest_distance(points: Floats) -> float:
    """`max` of equation 4b: the diagonal of the box around the points, which no distance exceeds."""
    total = 0.0
    for a in range(points.shape[1]):
        low = high = points[0, a]
        for i in range(len(points)):
            low, high = min(low, points[i, a]), max(high, points[i, a])
        total += (high - low) ** 2
    return float(np.sqrt(total))


@kernel
def sweep(
    track: Track, semantics: Semantics, fixed: int, near: int, far: int, work: Floats, out: Floats
) -> int:
    """Grow a segment from fix `fixed`, either way, and put its term of 5c in out[i] as it reaches near..far.

    Returns the nearest semantic landmark of the whole. `work` has room for one segment's features.
    """
    points, time, xyz = track
    targets, weight = semantics.segment, semantics.weight
    width, step, which = points.shape[1], 1 if far >= fixed else -1, 0
    for a in range(width):
        work[3 * a], work[3 * a + 1], work[3 * a + 2] = 0.0, np.inf, -np.inf
    for size in range(1, abs(far - fixed) + 2):
        i = fixed + (size - 1) * step
        for a in range(width):
            work[3 * a] += points[i, a]
            work[3 * a + 1] = min(work[3 * a + 1], points[i, a])
            work[3 * a + 2] = max(work[3 * a + 2], points[i, a])
        if (i - near) * step < 0:
            continue
        metres, seconds, least = 0.0, abs(time[i] - time[fixed]) / MICROSECONDS, np.inf
        if weight[-2]:
            metres = 2 * EARTH_RADIUS_M * np.arcsin(min(1.0, distance(xyz, i, xyz, fixed) / 2))
        for v in range(len(targets)):
            total = (weight[-2] * (metres - targets[v, -2])) ** 2
            total += (weight[-1] * (seconds - targets[v, -1])) ** 2
            for f in range(0, 3 * width, 3):
                total += (
                    (weight[f] * (work[f] / size - targets[v, f])) ** 2
                    + (weight[f + 1] * (work[f + 1] - targets[v, f + 1])) ** 2
                    + (weight[f + 2] * (work[f + 2] - targets[v, f + 2])) ** 2
                )
            if total < least:
                least, which = total, v
        out[i] = np.sqrt(least) * (size - 1)
    return which


@kernel
def data_sums(
    track: Track, semantics: Semantics, bounds: Ints, landmark: Ints, count: int, label: Ints
) -> tuple[float, float]:
    """The sums inside 5b and 5c. Fills `label` with each segment's nearest semantic landmark."""
    points = track.points
    work, terms = np.empty(len(semantics.weight)), np.empty(len(points))
    cohesion = likeness = 0.0
    for k in range(count):
        last = bounds[k + 1] - 1
        for i in range(bounds[k], last + 1):
            cohesion += distance(points, i, points, landmark[k])
        label[k] = sweep(track, semantics, bounds[k], last, last, work, terms)
        likeness += terms[last]
    return cohesion, likeness


@kernel
def description_length(
    points: Floats, away: Floats, largest: float, landmark: Ints, count: int, cohesion: float, likeness: float
) -> float:
    """L(H) + L(D|H) in bits. `away` is from `nearest_semantic_points`, and the last two from `data_sums`."""
    sameness, strangeness = 0.0, away[landmark[0]] if count > 1 else 0.0
    for k in range(1, count):
        sameness += largest - distance(points, landmark[k - 1], points, landmark[k])
        strangeness += away[landmark[k]]
    return float(np.log2((1 + sameness) * (1 + strangeness) * (1 + cohesion) * (1 + likeness)))
