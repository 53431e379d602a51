"""Chi-squared ranking of features, after Fayyad and Irani's discretisation."""

import math
from collections.abc import Mapping

import numpy as np

from trajseg_db.core.arrays import Floats, Ints, run_bounds


def _entropy(counts: Floats) -> Floats:
    shares = counts / counts.sum(axis=-1, keepdims=True)
    bits: Floats = -(shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=-1)
    return bits


def _counts_by_value(values: Floats, labels: Ints) -> Floats:
    """A row for each distinct value that is present, in order, and a column for each label."""
    present = np.flatnonzero(~np.isnan(values))
    order = present[np.argsort(values[present])]
    return np.add.reduceat(np.eye(labels.max() + 1)[labels[order]], run_bounds(values[order])[:-1])


def _best_split(counts: Floats) -> tuple[int, float, bool]:
    """The split with the lowest class entropy, its gain in bits, and whether the MDL rule accepts it."""
    if len(counts) < 2:
        return 0, 0.0, False
    whole, below = counts.sum(axis=0), counts.cumsum(axis=0)[:-1]
    size, share = whole.sum(), below.sum(axis=1) / whole.sum()
    gains = _entropy(whole) - share * _entropy(below) - (1 - share) * _entropy(whole - below)
    best = int(gains.argmax())
    parts = np.array([whole, below[best], whole - below[best]])
    classes = np.count_nonzero(parts, axis=1)
    delta = math.log2(3 ** int(classes[0]) - 2) - (classes * _entropy(parts)) @ [1, -1, -1]
    threshold = (math.log2(len(below)) + delta) / size
    return best + 1, float(gains[best]), bool(gains[best] > max(0, threshold))


def chi_squared(values: Floats, labels: Ints) -> float:
    """The statistic of bins against labels. Missing values are left out."""
    bins, pending = [], [_counts_by_value(values, labels)]
    while pending:
        counts = pending.pop()
        split, _, is_accepted = _best_split(counts)
        if is_accepted:
            pending += [counts[:split], counts[split:]]
        else:
            bins.append(counts.sum(axis=0))
    if len(bins) == 1:
        return 0.0
    table = np.array(bins)[:, np.sum(bins, axis=0) > 0]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(((table - expected) ** 2 / expected).sum())


def rank(features: Mapping[str, Floats], labels: Ints) -> dict[str, float]:
    """Each feature's score, best first. Few examples give many ties, which the best split's gain breaks."""
    scores = {name: chi_squared(values, labels) for name, values in features.items()}
    gains = {name: _best_split(_counts_by_value(values, labels))[1] for name, values in features.items()}
    order = sorted(scores, key=lambda name: (-round(scores[name], 9), -round(gains[name], 9)))
    return {name: scores[name] for name in order}
