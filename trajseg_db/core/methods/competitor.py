"""What the paper's competitors share: they cut by a few values, and can be tuned and labelled by examples."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import ClassVar, Self

import numpy as np

from trajseg_db.core import metrics
from trajseg_db.core.arrays import MICROSECONDS, owners
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.landmarks import Landmarks, Scaler
from trajseg_db.core.methods.rgrasp import labelled_sample, select_landmarks
from trajseg_db.core.segmenter import Json, Segmenter, Segments, SemanticLandmark, Training
from trajseg_db.core.settings import duration_s

Values = dict[str, float]
# Speed already tells what these would, and would count three times in a distance.
REDUNDANT_FEATURES = ("step", "acceleration")
RATIO_LEEWAY = 1.5  # in tuning, finding this many times too many or too few segments is no fault


@dataclass
class Competitor(Segmenter):
    """A method that has labels of its own reads positions; one that has none reads point features."""

    labels: tuple[str, ...]
    values: Values  # by setting; a duration is in seconds, and its name ends in _s
    step_s: float  # a short time between fixes, which turns a duration into a margin
    landmarks: Landmarks | None  # if segments take the label of the nearest one
    scaler: Scaler

    own_labels: ClassVar[tuple[str, ...]] = ()
    scales_to_unit_range: ClassVar[bool] = False
    trial_factors: ClassVar[Mapping[str, Sequence[float]]]  # the multiples of each default that tuning tries

    @classmethod
    @abstractmethod
    def defaults(cls, fixes: Fixes) -> Values: ...

    @abstractmethod
    def cut(self, fixes: Fixes) -> Segments: ...

    def __post_init__(self) -> None:
        self.features = tuple((self.landmarks.scaler if self.landmarks else self.scaler).features)

    @classmethod
    def fit(cls, training: Training) -> Self:
        fixes, landmarks = training.fixes, None
        given = {
            key + "_s" * (cls.settings[key] is duration_s): value for key, value in training.settings.items()
        }
        dropped = () if training.features_are_fixed else REDUNDANT_FEATURES
        features = [name for name in training.features if name not in dropped]
        if training.is_evaluation or (len(fixes.known_labels) > 1 and not cls.own_labels):
            landmarks = select_landmarks(training)
            features = landmarks.scaler.features
        model = cls(
            training.labels if landmarks else cls.own_labels,
            cls.defaults(fixes) | given,
            fixes.short_step_s,
            landmarks,
            Scaler.fit(fixes, [] if cls.own_labels else features, cls.scales_to_unit_range),
        )
        if not training.is_evaluation:
            return model
        return model.tuned(labelled_sample(fixes), [key for key in cls.trial_factors if key not in given])

    def tuned(self, sample: Fixes, keys: Sequence[str]) -> Self:
        """The trial with the best AUC on the sample, of those that find about as many segments as it has.

        AUC alone would reward tiny segments, which amount to labelling each fix by itself.
        """

        def rating(model: Self) -> tuple[float, float]:
            found = model.segment(sample)
            segment = owners(np.append(found.start, len(sample)))
            scores = metrics.score(sample, segment, found.label[segment], len(self.labels))
            return -max(scores.segment_ratio, 1 / scores.segment_ratio, RATIO_LEEWAY), scores.auc

        trials = product(*([self.values[key] * factor for factor in self.trial_factors[key]] for key in keys))
        models = (replace(self, values=self.values | dict(zip(keys, trial, strict=True))) for trial in trials)
        return max(models, key=rating)

    def segment(self, fixes: Fixes) -> Segments:
        found = self.cut(fixes)
        return found._replace(label=self.landmarks.nearest(fixes, found.start)) if self.landmarks else found

    @property
    def min_time(self) -> int:
        """The minimum duration in microseconds."""
        return max(1, round(self.values["min_duration_s"] * MICROSECONDS))

    @property
    def margin(self) -> int:
        """A minimum duration on each side of a stop, and the fixes that its motion features read."""
        return 2 * int(self.values["min_duration_s"] / self.step_s) + 4

    def to_data(self) -> Json:
        return asdict(self) | {"labels": list(self.labels)}

    @classmethod
    def from_data(cls, data: Json) -> Self:
        landmarks = Landmarks.from_data(data["landmarks"]) if data["landmarks"] else None
        return cls(tuple(data["labels"]), data["values"], data["step_s"], landmarks, Scaler(**data["scaler"]))

    def summary(self) -> Json:
        return dict(self.values)

    def semantic_landmarks(self) -> Sequence[SemanticLandmark]:
        return self.landmarks.described(self.labels) if self.landmarks else ()
