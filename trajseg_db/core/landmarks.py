"""Scaled point features, and the paper's semantic landmarks: one average per label."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from trajseg_db.core.arrays import Floats, Ints, run_bounds
from trajseg_db.core.features import STATISTICS, point_features, segment_features, unit_vectors
from trajseg_db.core.fixes import NO_LABEL, Fixes
from trajseg_db.core.search.construction import Solution, central_fixes
from trajseg_db.core.search.description_length import Semantics, Track, data_sums
from trajseg_db.core.segmenter import Json, Segments, SemanticLandmark


def example_segments(fixes: Fixes) -> tuple[Ints, Ints, Ints]:
    """The start, end and label of each run of one known label."""
    bounds = run_bounds(fixes.stretch, fixes.known)
    is_example = fixes.known[bounds[:-1]] != NO_LABEL
    start = bounds[:-1][is_example]
    return start, bounds[1:][is_example], fixes.known[start]


def typical_segment_s(fixes: Fixes) -> float:
    """The examples' median duration, or without examples that of twenty steps."""
    start, end, _ = example_segments(fixes)
    return fixes.typical_step_s * (float(np.median(end - start)) if len(start) else 20)


def segments_from(points: Floats, start: Ints, label_per_fix: Ints) -> Segments:
    """The segments that start at these fixes, each with its most central fix as landmark."""
    end, count = np.append(start, len(points))[1:], len(start)
    landmark = central_fixes(points, start, end)
    return Segments(start, end, label_per_fix[start], landmark, np.full(count, np.nan), np.zeros(count, bool))


def spread(values: Floats) -> float:
    """The standard deviation, or one if the values differ only by rounding."""
    deviation = float(values.std())
    return deviation if deviation > 1e-9 * abs(values.mean()) else 1.0


@dataclass(frozen=True)
class Scaler:
    """Point features with the offset and unit that training gave them."""

    features: list[str]  # the motion features and columns that they come from
    names: list[str]
    offset: list[float]
    unit: list[float]

    @classmethod
    def fit(cls, fixes: Fixes, features: Sequence[str], to_unit_range: bool = False) -> Self:
        """Standard scores, or else a range of 0 to 1."""
        points = point_features(fixes, features)
        offset, unit = [], []
        for values in points.values():
            present = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
            offset.append(float(present.min() if to_unit_range else present.mean()))
            unit.append(float(np.ptp(present)) or 1.0 if to_unit_range else spread(present))
        return cls(list(features), list(points), offset, unit)

    def points(self, fixes: Fixes) -> Floats:
        """A row a fix. A missing value is taken from the fix after or before it, or else is zero."""
        points = np.empty((len(fixes), len(self.names)))
        raw = point_features(fixes, self.features)
        for a, name in enumerate(self.names):
            values = (raw[name] - self.offset[a]) / self.unit[a]
            missing = np.flatnonzero(~np.isfinite(values))
            points[:, a], points[missing, a] = values, 0
            for beside in (np.maximum(missing - 1, 0), np.minimum(missing + 1, len(fixes) - 1)):
                serves = np.isfinite(values[beside]) & (fixes.stretch[beside] == fixes.stretch[missing])
                points[missing[serves], a] = values[beside[serves]]
        return points

    def track(self, fixes: Fixes) -> Track:
        return Track(self.points(fixes), fixes.time, unit_vectors(fixes.lon, fixes.lat))


@dataclass(frozen=True)
class Landmarks:
    """The lists have a row for each label that has examples, laid out as in `Semantics`."""

    scaler: Scaler
    label: list[int]
    point: list[list[float]]
    segment: list[list[float]]
    weight: dict[str, float]

    @classmethod
    def fit(cls, fixes: Fixes, features: Sequence[str], used: Collection[str] | None = None) -> Self:
        """`used` names the segment features; by default they are the point features' statistics."""
        scaler = Scaler.fit(fixes, features)
        points = scaler.points(fixes)
        start, end, label = example_segments(fixes)
        columns = dict(zip(scaler.names, points.T.copy(), strict=True))
        examples = segment_features(fixes, columns, start, end)
        used = used or [f"{statistic}_{name}" for name in scaler.names for statistic in STATISTICS]
        table, present = np.column_stack(list(examples.values())), fixes.known_labels
        return cls(
            scaler,
            present.tolist(),
            [points[fixes.known == one].mean(axis=0).tolist() for one in present],
            [table[label == one].mean(axis=0).tolist() for one in present],
            {name: (name in used) / spread(values) for name, values in examples.items()},
        )

    @classmethod
    def from_data(cls, data: Json) -> Self:
        return cls(Scaler(**data["scaler"]), data["label"], data["point"], data["segment"], data["weight"])

    @property
    def segment_names(self) -> list[str]:
        """In the order of the rows. JSON need not keep the order of `weight`."""
        statistics = [f"{statistic}_{name}" for name in self.scaler.names for statistic in STATISTICS]
        return [*statistics, "displacement", "elapsed"]

    @property
    def used(self) -> list[str]:
        return [name for name in self.segment_names if self.weight[name]]

    @property
    def semantics(self) -> Semantics:
        weight = [self.weight[name] for name in self.segment_names]
        return Semantics(*(np.array(rows, np.float64) for rows in (self.point, self.segment, weight)))

    def nearest(self, fixes: Fixes, start: Ints) -> Ints:
        """The label with the nearest segment features, for segments that hold every fix."""
        solution = Solution(np.append(start, len(fixes)), start, np.empty(len(start), np.int64))
        data_sums(self.scaler.track(fixes), self.semantics, solution, len(start))
        return np.array(self.label)[solution.label]

    def described(self, labels: Sequence[str]) -> list[SemanticLandmark]:
        """The landmarks in the features' own units."""
        offset, unit = np.array(self.scaler.offset), np.array(self.scaler.unit)
        point = np.array(self.point) * unit + offset
        segment = np.array(self.segment) * [*unit.repeat(3), 1, 1] + [*offset.repeat(3), 0, 0]
        names = [*self.scaler.names, *self.segment_names]
        return [
            SemanticLandmark(labels[label], dict(zip(names, row, strict=True)))
            for label, row in zip(self.label, np.hstack((point, segment)).tolist(), strict=True)
        ]
