"""The contract between a segmentation method and everything that runs one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

from trajseg_db.core.arrays import Bools, Floats, Ints
from trajseg_db.core.fixes import Fixes

Json = dict[str, Any]


class Segments(NamedTuple):
    """Half-open ranges of fixes, in order, none empty, that hold every fix once.

    Only a stay may cross a gap, and only a bridgeable one.
    """

    start: Ints
    end: Ints
    label: Ints  # an index into the segmenter's labels, or NO_LABEL
    landmark: Ints  # the fix that stands for the segment
    confidence: Floats  # the share of its fixes expected to be right; NaN if the method cannot say
    is_stay: Bools


class SemanticLandmark(NamedTuple):
    """What a label looks like to a model: an average, or a real stretch of an example."""

    label: str
    features: dict[str, float]
    fixes: tuple[int, int] | None = None  # a half-open range of the training fixes, if it is a real one


@dataclass(frozen=True)
class Training:
    """What a method learns from."""

    fixes: Fixes  # the examples with their surroundings, or a sample of the data if there are none
    labels: tuple[str, ...] = ()  # what `fixes.known` indexes
    features: tuple[str, ...] = ()  # the motion features and columns on offer
    features_are_fixed: bool = False  # the user named them, so use all and no others
    settings: Mapping[str, Any] = field(default_factory=dict)  # parsed; only those that the user gave
    is_evaluation: bool = False  # tune on the examples and answer in their labels, whatever the method


class Segmenter(ABC):
    """A fitted method. It holds every value that it derived from data, so its results are repeatable."""

    needs_examples: ClassVar[bool] = False  # then examples also override its results
    reads_features: ClassVar[bool] = True  # then new examples refit it; else it reads only positions
    bridges_gaps: ClassVar[bool] = False
    settings: ClassVar[Mapping[str, Callable[[Any], Any]]] = {}  # each key's parser, from core.settings

    labels: tuple[str, ...]
    features: tuple[str, ...]  # the motion features and columns that it reads

    @classmethod
    @abstractmethod
    def fit(cls, training: Training) -> Self: ...

    @abstractmethod
    def segment(self, fixes: Fixes) -> Segments:
        """Cut the fixes. A track's result depends on no other track, and on no thread count."""

    @property
    @abstractmethod
    def margin(self) -> int:
        """How many fixes on each side can sway a border.

        A refresh cuts only an excerpt around new data, from one stored border to another, and trusts the
        borders that lie this far inside it.
        """

    @abstractmethod
    def to_data(self) -> Json:
        """Plain JSON, with no NaN, from which `from_data` makes an equal segmenter."""

    @classmethod
    @abstractmethod
    def from_data(cls, data: Json) -> Self: ...

    def summary(self) -> Json:
        """What training tells the user, as flat JSON: the values chosen, and any estimate of accuracy."""
        return {}

    def semantic_landmarks(self) -> Sequence[SemanticLandmark]:
        """Asked of a segmenter that was just fitted."""
        return ()
