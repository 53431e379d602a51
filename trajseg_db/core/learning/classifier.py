"""Code lengths for each label at each fix."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trajseg_db.core.arrays import Floats, Ints
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.learning.decoding import NAT, Costs
from trajseg_db.core.learning.trees import STEPS, Trees, scores
from trajseg_db.core.learning.windows import Feature, Singles, describe
from trajseg_db.core.segmenter import Json

LONGEST_CODE = 12 * NAT


@dataclass(frozen=True)
class Classifier:
    """It weighs every label the same, however rare."""

    features: list[Feature]
    forests: list[Trees]
    bias: Floats  # for each label

    def costs(self, fixes: Fixes, block: Ints) -> Costs:
        """Minus the log of each label's probability, for one block of rows."""
        score = scores(self.forests, describe(fixes, self.features, block), len(self.bias))
        score += self.bias.astype(np.float32)[:, None]
        score -= score.max(axis=0)
        total = np.zeros(len(block), np.float32)
        for row in score:  # in a fixed order, whatever the block's size
            total += np.exp(row)
        return np.asarray(np.minimum(NAT * (np.log(total) - score) + 0.5, LONGEST_CODE), np.int16).T

    @classmethod
    def blend(cls, features: list[Feature], forests: list[Trees], weights: Floats, bias: Floats) -> Self:
        """A weighted sum of forests, which keeps only the features that it asks about."""
        kept = [(trees, weight) for trees, weight in zip(forests, weights, strict=True) if weight]
        used = np.array(sorted({f for trees, _ in kept for f in trees.feature.ravel().tolist()}), np.int64)
        scaled = [
            Trees(np.searchsorted(used, trees.feature), trees.threshold, _rounded(trees.leaves * weight))
            for trees, weight in kept
        ]
        return cls([features[f] for f in used], scaled, bias)

    def to_data(self) -> Json:
        return {
            "features": [list(feature) for feature in self.features],
            "forests": [[part.tolist() for part in trees] for trees in self.forests],
            "bias": self.bias.tolist(),
        }

    @classmethod
    def from_data(cls, data: Json) -> Self:
        forests = [
            Trees(np.array(feature, np.int64), np.array(threshold, np.float32), np.array(leaves, np.float32))
            for feature, threshold, leaves in data["forests"]
        ]
        return cls([Feature(*feature) for feature in data["features"]], forests, np.array(data["bias"]))


def _rounded(leaves: Floats) -> Singles:
    """Binary fractions, which are short in JSON, and all of a leaf that scoring uses."""
    return (np.rint(leaves * STEPS) / STEPS).astype(np.float32)
