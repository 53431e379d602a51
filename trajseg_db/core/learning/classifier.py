"""The cost of each label at each fix: minus the log of its probability."""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from trajseg_db.core.arrays import Floats, Ints, Shorts, Singles
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.learning.decoding import NAT, Costs
from trajseg_db.core.learning.trees import SCORE_SCALE, Trees
from trajseg_db.core.learning.windows import Feature, Plan
from trajseg_db.core.segmenter import Json

MAX_COST = 12 * NAT  # limits how far one fix can sway a segment


def softmax_costs(scores: Shorts, bias: Floats) -> Costs:
    """Costs by fix and label, from scores by label and fix."""
    score = scores * np.float32(1 / SCORE_SCALE) + bias.astype(np.float32)[:, None]
    score -= score.max(axis=0)
    total = np.zeros(score.shape[1], np.float32)
    for row in score:  # in a fixed order, whatever the number of fixes
        total += np.exp(row)
    return np.asarray(np.minimum(NAT * (np.log(total) - score) + 0.5, MAX_COST), np.int16).T


@dataclass
class Classifier:
    """It weighs every label the same, however rare."""

    features: list[Feature]
    edges: Singles  # feature, edge
    trees: Trees
    bias: Floats  # for each label

    def __post_init__(self) -> None:
        self._plan = Plan(self.features)

    def costs(self, fixes: Fixes, block: Ints) -> Costs:
        return softmax_costs(self.trees.scores(self._plan.bins(fixes, block, self.edges)), self.bias)

    @classmethod
    def of(cls, features: list[Feature], edges: Singles, trees: Trees, bias: Floats) -> Self:
        """Keeps only the features that the trees split on."""
        used = np.flatnonzero(np.bincount(trees.feature.ravel()))
        renumbered = trees._replace(feature=np.searchsorted(used, trees.feature))
        return cls([features[f] for f in used], edges[used], renumbered, bias)

    def to_data(self) -> Json:
        return {
            "features": [list(feature) for feature in self.features],
            "edges": _packed(self.edges),
            "trees": [_packed(part) for part in self.trees],
            "bias": self.bias.tolist(),
        }

    @classmethod
    def from_data(cls, data: Json) -> Self:
        features = [Feature(*feature) for feature in data["features"]]
        trees = Trees._make(map(_unpacked, data["trees"]))
        return cls(features, _unpacked(data["edges"]), trees, np.array(data["bias"]))


def _packed(array: NDArray[Any]) -> Json:
    """As JSON numbers, the leaves would take longer to read than a small dataset takes to cut."""
    return {
        "type": array.dtype.str,
        "shape": list(array.shape),
        "base64": b64encode(array.tobytes()).decode(),
    }


def _unpacked(data: Json) -> NDArray[Any]:
    return np.frombuffer(b64decode(data["base64"]), data["type"]).reshape(data["shape"]).copy()
