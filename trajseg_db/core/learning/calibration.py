"""What held-out results say about a model's errors: each segment's confidence, and corrected time totals."""

from typing import NamedTuple, Self

import numpy as np

from trajseg_db.core.arrays import Floats, Ints, run_bounds
from trajseg_db.core.fixes import NO_LABEL, Fixes
from trajseg_db.core.learning.decoding import NAT, Costs, Decoder
from trajseg_db.core.learning.logistic import fit_logistic
from trajseg_db.core.learning.validation import HeldOut

PROBABILITY_SCALE = 1 << 16  # probabilities are summed as whole numbers, which round the same in any excerpt
PROBABILITY_OF_COST = np.rint(PROBABILITY_SCALE * np.exp(-np.arange(1 << 15) / NAT)).astype(np.int64)
SMOOTHING = 0.01  # caps the odds that the classifier can claim
PRIOR = np.array([0.6, 0.3])  # the coefficients of those log odds, and of the label's log frequency
L2_PENALTY = (3.0, 1.0)  # toward the prior and no bias, where each segment weighs about one
PSEUDO_COUNT = 10.0  # segments added to each label as if they were right, to shrink its time correction


def own_costs(costs: Costs, label: Ints) -> Costs:
    """Each fix's cost under the label that it was given."""
    return costs[np.arange(len(label)), label]


def log_odds(own: Costs, bounds: Ints) -> Floats:
    """For each segment, from the mean probability of its label."""
    p = np.add.reduceat(PROBABILITY_OF_COST[own], bounds[:-1]) / PROBABILITY_SCALE / np.diff(bounds)
    odds: Floats = np.log((p + SMOOTHING) / (1 - p + SMOOTHING))
    return odds


class Calibration(NamedTuple):
    """Platt scaling: the log odds that a fix is right are `slope` times the classifier's, plus an offset."""

    slope: float
    offset: list[float]  # by label. The classifier takes all as equally common, which flatters rare ones.

    @classmethod
    def fit(cls, held_out: Fixes, costs: Costs, decoder: Decoder) -> Self:
        is_known = held_out.known != NO_LABEL
        counts = np.bincount(held_out.known[is_known], minlength=costs.shape[1]) + 1
        log_frequency = np.log(counts / counts.mean())
        slopes, bias = PRIOR, np.zeros(2)
        if len(held_out):
            predicted = decoder.labels(costs, held_out.without_examples())
            bounds = run_bounds(held_out.stretch, predicted)
            right = np.add.reduceat(predicted == held_out.known, bounds[:-1], dtype=np.int64)
            checked = np.add.reduceat(is_known, bounds[:-1], dtype=np.int64)
            # Each segment is two cases: its right fixes and its wrong ones.
            weight = np.append(right, checked - right) * np.count_nonzero(checked) / checked.sum()
            inputs = np.zeros((2, 2, len(weight)))
            inputs[0, 0] = np.tile(log_odds(own_costs(costs, predicted), bounds), 2)
            inputs[1, 0] = np.tile(log_frequency[predicted[bounds[:-1]]], 2)
            slopes, bias = fit_logistic(inputs, np.repeat((0, 1), len(right)), weight, PRIOR, L2_PENALTY)
        return cls(float(slopes[0]), (slopes[1] * log_frequency + bias[0] - bias[1]).tolist())

    def confidence(self, odds: Floats, label: Ints) -> Floats:
        against: Floats = np.exp(-self.slope * odds - np.array(self.offset)[label])
        return 1 / (1 + against)


def time_correction(held_out: HeldOut, predicted: Ints, n_labels: int) -> Floats:
    """Predicted label, true label: how the time given to the first is really shared. Rows add up to one.

    That depends on how common each label is, which scattered examples do not show, so they count for little.
    """
    fixes = held_out.fixes
    is_known = fixes.known != NO_LABEL
    step = np.append(0, np.diff(fixes.time) * (np.diff(fixes.stretch) == 0))
    cells = np.bincount((predicted * n_labels + fixes.known)[is_known], step[is_known], n_labels**2)
    time = cells.reshape(n_labels, n_labels)
    start = run_bounds(fixes.stretch, is_known, predicted)[:-1]
    segments = held_out.completeness * np.bincount(predicted[start], is_known[start], n_labels)
    counts = time / np.maximum(time.sum(axis=1, keepdims=True), 1) * segments[:, None]
    counts += PSEUDO_COUNT * np.eye(n_labels)
    shares: Floats = counts / counts.sum(axis=1, keepdims=True)
    return shares
