"""Real example segments that show what each label looks like."""

from collections.abc import Sequence

import numpy as np

from trajseg_db.core.features import point_features, segment_features
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.landmarks import example_segments
from trajseg_db.core.segmenter import SemanticLandmark

PER_LABEL = 3
MOST_CANDIDATES = 300


def typical_segments(fixes: Fixes, labels: Sequence[str], sources: Sequence[str]) -> list[SemanticLandmark]:
    """For each label, a greedy choice of medoids: the most central first, then some that show variety."""
    start, end, label = example_segments(fixes)
    features = segment_features(fixes, point_features(fixes, sources), start, end)
    table = np.nan_to_num([row for name, row in features.items() if not name.startswith(("min_", "max_"))])
    # Ranks, since speeds and durations have long tails.
    ranks = np.array([np.searchsorted(np.sort(row), row) for row in table]).T
    landmarks = []
    for one in np.unique(label):
        members = np.flatnonzero(label == one)
        members = members[:: 1 + len(members) // MOST_CANDIDATES]
        distance = np.abs(ranks[members, None] - ranks[members]).sum(axis=2) * np.sqrt(end - start)[members]
        nearest = np.full(len(members), np.inf)
        picked: list[int] = []
        for _ in range(min(PER_LABEL, len(members))):
            total_distance = np.minimum(distance, nearest).sum(axis=1)
            total_distance[picked] = np.inf
            picked.append(int(total_distance.argmin()))
            nearest = np.minimum(nearest, distance[picked[-1]])
        for s in members[picked]:
            own = {name: float(row[s]) for name, row in features.items()}
            landmarks.append(SemanticLandmark(labels[one], own, (int(start[s]), int(end[s]))))
    return landmarks
