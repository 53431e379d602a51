"""The cost of RGRASP-SemTS: the paper's equations 2 to 5."""

from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import MICROSECONDS, Floats, Ints
from trajseg_db.core.compiling import kernel
from trajseg_db.core.search.construction import Candidates, Solution, distance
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


def nearest_semantic_points(points: Floats, semantic: Floats) -> tuple[Floats, Ints]:
    """Each fix's distance to the semantic landmark with the nearest point features, and which that is."""
    distances = np.linalg.norm(points[:, None] - semantic, axis=2)
    return distances.min(axis=1), distances.argmin(axis=1)


@kernel
def largest_distance(points: Floats) -> float:
    """`max` of equation 4b: the diagonal of the box around the points, which no distance exceeds."""
    total = 0.0
    for values in points.T:
        total += (values.max() - values.min()) ** 2
    return float(np.sqrt(total))


@kernel
def sweep(
    track: Track, semantics: Semantics, fixed: int, near: int, far: int, work: Floats, out: Floats
) -> int:
    """Grow a segment from fix `fixed`, either way, and put its term of 5c in out[i] as it reaches near..far.

    Returns the nearest semantic landmark of the whole. `work` holds each point feature's running sum, minimum
    and maximum, so that every size of segment is priced in one pass.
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
def data_sums(track: Track, semantics: Semantics, solution: Solution, count: int) -> tuple[float, float]:
    """The sums inside 5b and 5c. Labels each segment with its nearest semantic landmark."""
    points, (bounds, landmark, label) = track.points, solution
    work, terms = np.empty(len(semantics.weight)), np.empty(len(points))
    sum_5b = sum_5c = 0.0
    for k in range(count):
        last = bounds[k + 1] - 1
        for i in range(bounds[k], last + 1):
            sum_5b += distance(points, i, points, landmark[k])
        label[k] = sweep(track, semantics, bounds[k], last, last, work, terms)
        sum_5c += terms[last]
    return sum_5b, sum_5c


@kernel
def description_length(
    candidates: Candidates, largest: float, landmark: Ints, sums: tuple[float, float]
) -> float:
    """L(H) + L(D|H) in bits, given `data_sums`. A fix's greedy cost is from `nearest_semantic_points`."""
    points, to_semantic = candidates.points, candidates.greedy_cost
    sum_4b, sum_4c = 0.0, to_semantic[landmark[0]] if len(landmark) > 1 else 0.0
    for k in range(1, len(landmark)):
        sum_4b += largest - distance(points, landmark[k - 1], points, landmark[k])
        sum_4c += to_semantic[landmark[k]]
    return float(np.log2((1 + sum_4b) * (1 + sum_4c) * (1 + sums[0]) * (1 + sums[1])))
