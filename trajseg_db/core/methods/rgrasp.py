"""RGRASP-SemTS, of Soares Júnior, Times, Renso, Matwin and Cabral (2018), with its feature evaluation."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from trajseg_db.core import metrics, ranking
from trajseg_db.core.arrays import MICROSECONDS, Ints, expand_ranges, run_bounds
from trajseg_db.core.features import STATISTICS, point_features, segment_features
from trajseg_db.core.fixes import NO_LABEL, Fixes
from trajseg_db.core.landmarks import Landmarks, example_segments, segments_from
from trajseg_db.core.search import reactive_grasp, windows
from trajseg_db.core.search.description_length import Track
from trajseg_db.core.segmenter import Json, Segmenter, Segments, SemanticLandmark, Training
from trajseg_db.core.settings import duration_s, number, whole_number

MIN_TIME_BINS = 5
# The learning curve runs the method once for each feature, so it gets a sample and fewer iterations.
CURVE_FIXES, CURVE_PIECE, CURVE_ITERATIONS = 20_000, 2_000, 10


class CurvePoint(NamedTuple):
    feature: str
    chi_squared: float
    auc: float  # on the examples, with this feature and all that rank above it
    is_selected: bool


@dataclass
class Rgrasp(Segmenter):
    labels: tuple[str, ...]
    landmarks: Landmarks
    min_times_s: list[float]
    reach: int
    iterations: int = 50
    reactive_proportion: float = 0.1
    seed: int = 0

    needs_examples = True
    settings: ClassVar = {
        "iterations": whole_number(1, 100_000),
        "reactive_proportion": number(0, 1),
        "min_duration": duration_s,
        "seed": whole_number(0),
    }

    def __post_init__(self) -> None:
        self.features = tuple(self.landmarks.scaler.features)

    @classmethod
    def fit(cls, training: Training) -> Self:
        return cls.with_landmarks(training, select_landmarks(training))

    @classmethod
    def with_landmarks(cls, training: Training, landmarks: Landmarks) -> Self:
        fixes, given = training.fixes, dict(training.settings)
        start, end, _ = example_segments(fixes)
        step_s = fixes.typical_step_s
        shortest = given.pop("min_duration", step_s)
        # A longer minTime would forbid segments that the user has shown to exist.
        longest = (fixes.time[end - 1] - fixes.time[start]).min() / MICROSECONDS
        min_times = np.unique(np.linspace(shortest, max(shortest, longest), MIN_TIME_BINS))
        reach = windows.reach_for(max(float(np.median(end - start)), shortest / step_s))
        return cls(training.labels, landmarks, min_times.tolist(), reach, **given)

    def segment(self, fixes: Fixes) -> Segments:
        track, semantics = self.landmarks.scaler.track(fixes), self.landmarks.semantics
        min_times = np.round(np.array(self.min_times_s) * MICROSECONDS).astype(np.int64)
        period = max(1, round(self.reactive_proportion * self.iterations))
        settings = reactive_grasp.Settings(min_times, self.iterations, period)

        def search(start: int, end: int, seed: int) -> tuple[Ints, Ints]:
            window = Track(track.points[start:end], track.time[start:end], track.xyz[start:end])
            return reactive_grasp.search(window, semantics, settings, seed)

        _, which = windows.search_in_windows(fixes, search, self.reach, self.seed)
        start = windows.merge_short_segments(fixes, run_bounds(fixes.stretch, which)[:-1], min_times[0])
        start = start[run_bounds(fixes.stretch[start], which[start])[:-1]]
        return segments_from(track.points, start, np.array(self.landmarks.label)[which])

    @property
    def margin(self) -> int:
        return windows.MARGIN_REACHES * self.reach

    def to_data(self) -> Json:
        return asdict(self) | {"labels": list(self.labels)}

    @classmethod
    def from_data(cls, data: Json) -> Self:
        parts: Json = {"labels": tuple(data["labels"]), "landmarks": Landmarks.from_data(data["landmarks"])}
        return cls(**data | parts)

    def summary(self) -> Json:
        return {
            "segment_features": ", ".join(self.landmarks.used),
            "min_duration_s": self.min_times_s[0],
            "iterations": self.iterations,
            "seed": self.seed,
        }

    def semantic_landmarks(self) -> Sequence[SemanticLandmark]:
        return self.landmarks.described(self.labels)


def labelled_sample(fixes: Fixes) -> Fixes:
    """Evenly spaced pieces of the data that hold examples, and one more for any label that they miss."""
    known_rows = np.flatnonzero(fixes.known != NO_LABEL)
    pieces = np.unique(known_rows // CURVE_PIECE)
    pieces = pieces[:: 1 + len(pieces) * CURVE_PIECE // (CURVE_FIXES + CURVE_PIECE)]
    labels, first = np.unique(fixes.known[known_rows], return_index=True)
    is_missed = ~np.isin(labels, fixes.known[known_rows[np.isin(known_rows // CURVE_PIECE, pieces)]])
    start = np.union1d(pieces, known_rows[first[is_missed]] // CURVE_PIECE) * CURVE_PIECE
    return fixes.take_as_stretches(expand_ranges(start, np.minimum(start + CURVE_PIECE, len(fixes))))


def evaluate_features(training: Training) -> tuple[list[CurvePoint], Landmarks]:
    """Rank the segment features, then drop the last one at a time and keep the best set (section V-B).

    A set's point features are those that its segment features come from.
    """
    fixes, sample = training.fixes, labelled_sample(training.fixes)
    start, end, label = example_segments(fixes)
    points = {feature: point_features(fixes, [feature]) for feature in training.features}
    source = {
        f"{statistic}_{name}": feature
        for feature in points
        for name in points[feature]
        for statistic in STATISTICS
    }
    columns = {name: values for one in points.values() for name, values in one.items()}
    scores = ranking.rank(segment_features(fixes, columns, start, end), label)
    names, candidates, aucs = list(scores), [], []
    sources = [source[name] for name in names if name in source]
    for size in range(1, len(names) + 1):
        features = dict.fromkeys(sources[: max(1, sum(name in source for name in names[:size]))])
        candidates.append(Landmarks.fit(fixes, list(features), names[:size]))
        quick = replace(training, settings={"iterations": CURVE_ITERATIONS})
        found = Rgrasp.with_landmarks(quick, candidates[-1]).segment(sample)
        aucs.append(metrics.auc(sample.known, found.label.repeat(found.end - found.start)))
    best = int(np.argmax(aucs))
    curve = [CurvePoint(name, scores[name], aucs[i], i <= best) for i, name in enumerate(names)]
    return curve, candidates[best]


def select_landmarks(training: Training) -> Landmarks:
    if training.features_are_fixed:
        return Landmarks.fit(training.fixes, training.features)
    return evaluate_features(training)[1]
