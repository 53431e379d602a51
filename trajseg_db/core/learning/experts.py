"""The features on offer, and the experts: sets of boosted trees whose scores are blended."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from trajseg_db.core.learning.boosting import Parameters
from trajseg_db.core.learning.windows import CLOCK, Feature, half_width, is_column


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
            for level in (1, 2, 3):  # the windows that end and that start at the fix
                features += [Feature(source, "mean", level, side * half_width(level)) for side in (-1, 1)]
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
    parameters: Parameters
    gain_weight: Callable[[Feature], float]  # multiplies a split's gain; zero bars the feature
    track_balance: float = 0.0  # 0 weighs every fix of a label the same, 1 every track
    min_segments: float = 0  # it is tried only if the examples have this many segments
    max_segments: float = math.inf


MANY_SEGMENTS = 200
LEVEL_DISCOUNT = 0.85  # a split on a wider window must gain more, since it overfits more easily

EXPERTS = {
    # For labels that follow almost directly from a sensor.
    "sensors": Expert(
        Parameters(n_trees=40, depth=2, learning_rate=1.5, n_rows=1000, n_candidates=12, l2_penalty=50),
        lambda f: is_column(f.source) and f.level == f.shift == 0,
    ),
    # With few examples, trees on wide windows would memorise the examples.
    "near": Expert(
        Parameters(n_trees=152, depth=3, learning_rate=0.3, n_rows=500, l2_penalty=200, noise=0.15),
        lambda f: f.level <= 1 and f.source != CLOCK,
    ),
    # For noisy labels, and tracks that differ from each other.
    "broad": Expert(
        Parameters(n_trees=200, depth=4, learning_rate=0.3, n_rows=500, l2_penalty=200, noise=0.35),
        lambda f: 1,
        track_balance=0.75,
    ),
    # For clean labels, in a size that suits the number of examples.
    "detailed": Expert(
        Parameters(n_trees=300, depth=5, learning_rate=0.5, n_rows=1000, l2_penalty=200),
        lambda f: LEVEL_DISCOUNT**f.level,
        max_segments=MANY_SEGMENTS - 1,
    ),
    "deep": Expert(
        Parameters(n_trees=480, depth=6, learning_rate=0.6, n_rows=2000, l2_penalty=400),
        lambda f: LEVEL_DISCOUNT**f.level,
        min_segments=MANY_SEGMENTS,
    ),
}
