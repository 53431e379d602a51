"""What held-out results say about a model's errors: each segment's confidence, and corrected time totals."""

from typing import NamedTuple, Self

import numpy as np

from trajseg_db.core.arrays import Floats, Ints, run_bounds
from trajseg_db.core.fixes import NO_LABEL, Fixes
from trajseg_db.core.learning.decoding import NAT, Costs
from trajseg_db.core.learning.logistic import fit_logistic
from trajseg_db.core.learning.validation import HeldOut

CERTAIN = 1 << 16  # probabilities are summed as whole numbers, which round the same in any excerpt
CHANCE_OF_COST = np.rint(CERTAIN * np.exp(-np.arange(1 << 15) / NAT)).astype(np.int64)
DOUBT = 0.01  # caps the odds that the classifier can claim
PRIOR = np.array([0.6, 0.3])  # the weights of those odds, and of how common the label is
PULL = (3.0, 1.0)  # toward the prior and no bias, in segments' worth of evidence
TRUST_IN_RAW = 10.0  # segments' worth of belief that a label's time needs no correction


def own_costs(costs: Costs, label: Ints) -> Costs:
    """Each fix's cost under the label that it was given."""
    return costs[np.arange(len(label)), label]


def log_odds(own: Costs, bounds: Ints) -> Floats:
    """For each segment, from the mean probability of its label."""
    chance = np.add.reduceat(CHANCE_OF_COST[own], bounds[:-1]) / CERTAIN / np.diff(bounds)
    odds: Floats = np.log((chance + DOUBT) / (1 - chance + DOUBT))
    return odds


class Calibration(NamedTuple):
    """The log odds that a fix of a segment is right: `slope` times the classifier's, plus an offset."""

    slope: float
    offset: list[float]  # by label. The classifier takes all as equally common, which flatters rare ones.

    @classmethod
    def fit(cls, held_out: Fixes, costs: Costs, predicted: Ints) -> Self:
        is_known = held_out.known != NO_LABEL
        counts = np.bincount(held_out.known[is_known], minlength=costs.shape[1]) + 1
        commonness = np.log(counts / counts.mean())
        weights, bias = PRIOR, np.zeros(2)
        if len(held_out):
            bounds = run_bounds(held_out.stretch, predicted)
            right = np.add.reduceat(predicted == held_out.known, bounds[:-1], dtype=np.int64)
            checked = np.add.reduceat(is_known, bounds[:-1], dtype=np.int64)
            # Each segment is two cases: its right fixes and its wrong ones.
            evidence = np.append(right, checked - right) * np.count_nonzero(checked) / checked.sum()
            terms = np.zeros((2, 2, len(evidence)))
            terms[0, 0] = np.tile(log_odds(own_costs(costs, predicted), bounds), 2)
            terms[1, 0] = np.tile(commonness[predicted[bounds[:-1]]], 2)
            weights, bias = fit_logistic(terms, np.repeat((0, 1), len(right)), evidence, PRIOR, PULL)
        return cls(float(weights[0]), (weights[1] * commonness + bias[0] - bias[1]).tolist())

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
    evidence = time / np.maximum(time.sum(axis=1, keepdims=True), 1) * segments[:, None]
    evidence += TRUST_IN_RAW * np.eye(n_labels)
    shares: Floats = evidence / evidence.sum(axis=1, keepdims=True)
    return shares
