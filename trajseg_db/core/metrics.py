"""How well a segmentation agrees with known labels. Fixes with no known label are left out of every score."""

from dataclasses import dataclass

import numpy as np

from trajseg_db.core.arrays import MICROSECONDS, Floats, Ints, owners, run_bounds
from trajseg_db.core.compiling import kernel
from trajseg_db.core.fixes import NO_LABEL, Fixes

# A found border matches a true one this near: a share of the median true segment, in fixes.
TOLERANCE_SHARE, LEAST_TOLERANCE = 0.1, 2


@dataclass(frozen=True)
class Scores:
    auc: float
    segment_ratio: float
    purity: float
    coverage: float
    boundary_f1: float
    confusion: Ints  # fixes by true label (rows) and predicted label (columns)
    true_s: Floats  # time per label
    predicted_s: Floats


def recalls(known: Ints, predicted: Ints) -> dict[int, float]:
    """For each known label, the share of its fixes that were predicted right."""
    # Shifted, so that NO_LABEL is counted at index zero.
    counts, right = (np.bincount(known - NO_LABEL, weights)[1:] for weights in (None, known == predicted))
    return {label: float(right[label] / counts[label]) for label in np.flatnonzero(counts).tolist()}


def auc(known: Ints, predicted: Ints) -> float:
    """The mean over the known labels of per-fix recall. For two labels it is the area under the ROC curve."""
    return float(np.mean(list(recalls(known, predicted).values())))


def mean_largest_share(part: Ints, kind: Ints) -> float:
    """The mean over parts, numbered from zero, of the share that the commonest kind has."""
    runs = run_bounds(part, kind)
    kinds = kind.max() + 1
    pairs, pair = np.unique(part[runs[:-1]] * kinds + kind[runs[:-1]], return_inverse=True)
    largest = np.zeros(part.max() + 1)
    np.maximum.at(largest, pairs // kinds, np.bincount(pair, np.diff(runs)))
    return float(np.mean(largest / np.bincount(part)))


@kernel
def _count_matches(true: Ints, found: Ints, tolerance: int) -> int:
    """Pairs within the tolerance, each border used once. On a line, the greedy pairing is the largest."""
    matches = t = f = 0
    while t < len(true) and f < len(found):
        if abs(true[t] - found[f]) <= tolerance:
            matches, t, f = matches + 1, t + 1, f + 1
        elif true[t] < found[f]:
            t += 1
        else:
            f += 1
    return matches


def boundary_f1(true_bounds: Ints, found_bounds: Ints, gaps: Ints) -> float:
    """F1 of the borders that no gap forces. No match reaches across a gap."""
    tolerance = max(LEAST_TOLERANCE, round(TOLERANCE_SHARE * float(np.median(np.diff(true_bounds)))))
    inner = [np.setdiff1d(bounds, gaps, assume_unique=True) for bounds in (true_bounds, found_bounds)]
    true, found = (borders + tolerance * np.searchsorted(gaps, borders) for borders in inner)
    total = len(true) + len(found)
    return 2 * _count_matches(true, found, tolerance) / total if total else 1.0


def score(fixes: Fixes, segment: Ints, predicted: Ints, n_labels: int) -> Scores:
    """Compare each fix's found segment (any number) and predicted label with `fixes.known`."""
    seconds = np.where(np.diff(fixes.stretch) == 0, np.diff(fixes.time) / MICROSECONDS, 0)
    rows = np.flatnonzero(fixes.known != NO_LABEL)
    known, stretch = fixes.known[rows], fixes.stretch[rows]
    segment, predicted = segment[rows], predicted[rows]
    seconds = np.append(0, seconds)[rows]
    # Where nobody labelled, only a change of label counts as a border, in truth and result alike.
    is_cut = (np.diff(segment) != 0) & (np.diff(rows) == 1)
    true_bounds = run_bounds(stretch, known)
    found_bounds = run_bounds(stretch, predicted, np.append(0, np.cumsum(is_cut)))
    found, answered = owners(found_bounds), predicted != NO_LABEL
    cells = np.bincount((known * n_labels + predicted)[answered], minlength=n_labels**2)
    return Scores(
        auc=auc(known, predicted),
        segment_ratio=(len(found_bounds) - 1) / (len(true_bounds) - 1),
        purity=mean_largest_share(found, known),
        coverage=mean_largest_share(owners(true_bounds), found),
        boundary_f1=boundary_f1(true_bounds, found_bounds, run_bounds(stretch)),
        confusion=cells.reshape(n_labels, n_labels),
        true_s=np.bincount(known, seconds, n_labels).astype(np.float64),
        predicted_s=np.bincount(predicted[answered], seconds[answered], n_labels).astype(np.float64),
    )


def paired_t_test(first: Floats, second: Floats) -> tuple[float, float] | tuple[None, None]:
    """t and the two-sided p for the mean of first - second. None if the differences are all equal."""
    from scipy.special import stdtr  # Student's distribution; scipy.stats takes three times as long to import

    difference = first - second
    if np.ptp(difference) < 1e-12:
        return None, None
    t = float(difference.mean() / difference.std(ddof=1) * np.sqrt(len(difference)))
    return t, float(2 * stdtr(len(difference) - 1, -abs(t)))
