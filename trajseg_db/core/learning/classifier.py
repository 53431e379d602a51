"""Code lengths for each label at each fix."""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from trajseg_db.core.arrays import Bytes, Floats, Ints, Shorts, Singles
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.learning.binning import fill_bins
from trajseg_db.core.learning.decoding import NAT, Costs
from trajseg_db.core.learning.trees import STEPS, Trees
from trajseg_db.core.learning.windows import Feature, Plan
from trajseg_db.core.segmenter import Json

LONGEST_CODE = 12 * NAT


def code_lengths(scores: Shorts, bias: Floats) -> Costs:
    """Minus the log of each label's probability, from scores by label and fix."""
    score = scores * np.float32(1 / STEPS) + bias.astype(np.float32)[:, None]
    score -= score.max(axis=0)
    total = np.zeros(score.shape[1], np.float32)
    for row in score:  # in a fixed order, whatever the number of fixes
        total += np.exp(row)
    return np.asarray(np.minimum(NAT * (np.log(total) - score) + 0.5, LONGEST_CODE), np.int16).T


def bins_of(fixes: Fixes, plan: Plan, edges: Singles, block: Ints) -> Bytes:
    """Feature, fix: the bins of one block of rows."""
    origin, size = int(block[0]), int(block[-1] + 1 - block[0])
    bins = np.empty((len(edges), size), np.uint8)
    for start, end, table, column in plan.tiles(fixes, origin, origin + size):
        fill_bins(table, plan.rows, column, edges, bins, start - origin, end - origin)
    return bins if size == len(block) else bins.take(block - origin, axis=1)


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
        return code_lengths(self.trees.scores(bins_of(fixes, self._plan, self.edges, block)), self.bias)

    @classmethod
    def of(cls, features: list[Feature], edges: Singles, trees: Trees, bias: Floats) -> Self:
        """Keeps only the features that the trees ask about."""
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
