"""Warped K-Means: k contiguous clusters with the least squared distance to their means."""

from typing import ClassVar, Self

import numpy as np

from trajseg_db.core.arrays import MICROSECONDS, Floats, Ints
from trajseg_db.core.compiling import kernel
from trajseg_db.core.fixes import NO_LABEL, Fixes
from trajseg_db.core.landmarks import segments_from, typical_segment_s
from trajseg_db.core.methods.competitor import Competitor, Values
from trajseg_db.core.search import windows
from trajseg_db.core.search.construction import distance
from trajseg_db.core.segmenter import Json, Segments, Training
from trajseg_db.core.settings import duration_s, whole_number
from trajseg_db.errors import InputError

WHOLE_STRETCH = 10**8  # a reach that no stretch exceeds


@kernel
def _equal_path_shares(points: Floats, k: int) -> Ints:
    """The bounds of k clusters, none empty, that share the path through feature space about equally."""
    size = len(points)
    path, bounds = np.zeros(size), np.zeros(k + 1, np.int64)
    for i in range(1, size):
        path[i] = path[i - 1] + distance(points, i, points, i - 1) + 1e-12  # so that even a flat path grows
    for c in range(1, k):
        bounds[c] = bounds[c - 1] + 1
        while bounds[c] < size - (k - c) and path[bounds[c]] <= path[-1] * c / k:
            bounds[c] += 1
    bounds[k] = size
    return bounds


@kernel
def _transfer(points: Floats, i: int, sums: Floats, sizes: Ints, source: int, target: int) -> bool:
    """Move fix i between two clusters if that lowers the squared error: Hartigan's rule."""
    a, m = sizes[source], sizes[target]
    leaving = joining = 0.0
    for f in range(points.shape[1]):
        leaving += (points[i, f] - sums[source, f] / a) ** 2
        joining += (points[i, f] - sums[target, f] / m) ** 2
    # The slack keeps rounding from passing a fix back and forth for ever.
    if a == 1 or m / (m + 1) * joining >= a / (a - 1) * leaving * (1 - 1e-9) - 1e-12:
        return False
    for f in range(points.shape[1]):
        sums[source, f] -= points[i, f]
        sums[target, f] += points[i, f]
    sizes[source], sizes[target] = a - 1, m + 1
    return True


@kernel
def warped_k_means(points: Floats, k: int) -> Ints:
    """Where each cluster starts. k is from 1 to the number of points."""
    bounds = _equal_path_shares(points, k)
    sums, sizes = np.zeros((k, points.shape[1])), np.zeros(k, np.int64)
    for c in range(k):
        sizes[c] = bounds[c + 1] - bounds[c]
        for i in range(bounds[c], bounds[c + 1]):
            for f in range(points.shape[1]):
                sums[c, f] += points[i, f]
    moved = True
    while moved:
        moved = False
        for c in range(1, k):
            while _transfer(points, bounds[c], sums, sizes, c, c - 1):
                bounds[c], moved = bounds[c] + 1, True
            while _transfer(points, bounds[c] - 1, sums, sizes, c - 1, c):
                bounds[c], moved = bounds[c] - 1, True
    return bounds[:k]


class WarpedKMeans(Competitor):
    settings: ClassVar = {"k": whole_number(1), "duration": duration_s}
    trial_factors: ClassVar = {"duration_s": (1, 0.5, 0.7, 1.4, 2, 3, 4, 6)}

    @classmethod
    def fit(cls, training: Training) -> Self:
        if len(training.settings) > 1:
            raise InputError("Give wkmeans either k or duration: each one decides the number of segments.")
        return super().fit(training)

    @classmethod
    def defaults(cls, fixes: Fixes) -> Values:
        return {"duration_s": typical_segment_s(fixes)}

    @property
    def reach(self) -> int:
        if "k" in self.values:
            return WHOLE_STRETCH
        return windows.reach_for(self.values["duration_s"] / self.step_s)

    def cut(self, fixes: Fixes) -> Segments:
        points = self.scaler.points(fixes)

        def search(start: int, end: int, _seed: int) -> tuple[Ints, Ints]:
            seconds = (fixes.time[end - 1] - fixes.time[start]) / MICROSECONDS
            k = self.values.get("k") or round(seconds / self.values["duration_s"])
            starts = warped_k_means(points[start:end], max(1, min(int(k), end - start)))
            return starts, np.full(len(starts), NO_LABEL)

        return segments_from(points, *windows.search_in_windows(fixes, search, self.reach))

    def summary(self) -> Json:
        return {"k": self.values["k"]} if "k" in self.values else super().summary()

    @property
    def margin(self) -> int:
        return windows.MARGIN_REACHES * self.reach
