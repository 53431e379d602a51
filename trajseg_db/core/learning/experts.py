"""The features on offer, and the few ways of learning from them among which validation chooses."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import Floats
from trajseg_db.core.learning.boosting import Recipe
from trajseg_db.core.learning.windows import CLOCK, Feature, half, is_column


def catalogue(sources: Sequence[str], angles: Collection[str]) -> list[Feature]:
    """Every feature on offer for these sources."""
    features: list[Feature] = []

    def offer(source: str, statistics: str, levels: Sequence[int] = (1, 2, 3, 4)) -> None:
        if source in sources:
            features.extend(Feature(source, name, level) for name in statistics.split() for level in levels)

    for source in sources:
        if source in angles:
            offer(source, "sine cosine", (0, 1, 2))
            continue
        features += [Feature(source, "value", 0, shift) for shift in (-1, 0, 1)]
        offer(source, "mean")
        if source not in ("acceleration", "step"):
            offer(source, "low high jitter")
            features += [Feature(source, "mean", k, side * half(k)) for k in (1, 2, 3) for side in (-1, 1)]
        if is_column(source):
            offer(source, "trend", (1, 2))
    offer("speed", "net median trend")
    offer("speed", "contrast", (0, 1, 2, 3))
    offer("speed", "mean net", (5,))
    offer("turn", "straightness")
    offer("turn", "bend winding", (2, 3, 4))
    offer("turn", "mean straightness", (5,))
    offer("step", "extent revisit retracing", (1, 2, 3))
    offer("step", "ahead behind", (3,))
    offer(CLOCK, "sine cosine", (0,))
    return features


class Expert(NamedTuple):
    recipe: Recipe
    trust: Callable[[Feature], float]  # zero for a feature that it does not see
    track_balance: float = 0.0  # 0 weighs every fix of a label the same, 1 every track
    segments: range = range(2**62)  # it is tried when the examples are this many segments

    def trust_in(self, features: Sequence[Feature]) -> Floats:
        return np.array([self.trust(feature) for feature in features], np.float64)


MANY_SEGMENTS = 200

EXPERTS = {
    # For labels that a sensor all but dictates.
    "sensors": Expert(
        Recipe(trees=40, depth=2, rate=1.5, rows=1000, tries=12, shrinkage=50),
        lambda f: is_column(f.source) and f.level == f.shift == 0,
    ),
    # With few examples, wide windows tell which example a fix is from, not what it is.
    "near": Expert(
        Recipe(trees=152, depth=3, rate=0.3, rows=500, tries=8, shrinkage=200, noise=0.15),
        lambda f: f.level <= 1 and f.source != CLOCK,
    ),
    # For noisy labels, and tracks that differ from each other.
    "broad": Expert(
        Recipe(trees=200, depth=4, rate=0.3, rows=500, tries=8, shrinkage=200, noise=0.35),
        lambda f: 1,
        track_balance=0.75,
    ),
    # For clean labels, in a size that suits the number of examples.
    "detailed": Expert(
        Recipe(trees=300, depth=5, rate=0.5, rows=1000, tries=8, shrinkage=200),
        lambda f: 0.85**f.level,
        segments=range(MANY_SEGMENTS),
    ),
    "deep": Expert(
        Recipe(trees=480, depth=6, rate=0.6, rows=2000, tries=8, shrinkage=400),
        lambda f: 0.85**f.level,
        segments=range(MANY_SEGMENTS, 2**62),
    ),
}
