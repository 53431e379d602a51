"""Small logistic regressions, for blending experts and for calibrating confidence."""

import numpy as np

from trajseg_db.core.arrays import Floats, Ints

MOST_ROUNDS, TOLERANCE = 30, 0.005


def fit_logistic(
    terms: Floats, label: Ints, weight: Floats, prior: Floats, pull: tuple[float, float], leniency: float = 0
) -> tuple[Floats, Floats]:
    """Weights (none negative) for `terms` (term, label, case), and a bias for each label, by Newton's method.

    `pull` draws the weights toward `prior` and the biases toward zero. A `leniency` above zero caps what a
    hopeless case can cost (generalised cross-entropy), so that the fit serves accuracy more than likelihood.
    Sums go through einsum, since those of BLAS depend on its thread count.
    """
    n_terms, n_labels, n_cases = terms.shape
    is_right = label == np.arange(n_labels)[:, None]
    observed = np.vstack((terms[:, label, np.arange(n_cases)], is_right))
    start, stiffness = np.append(prior, np.zeros(n_labels)), np.repeat(pull, (n_terms, n_labels))
    lowest = np.repeat((0, -np.inf), (n_terms, n_labels))

    def assess(values: Floats) -> tuple[float, Floats, Floats]:
        """The loss, each label's chances, and how much each case counts."""
        scores = np.einsum("t,tlc->lc", values[:n_terms], terms) + values[n_terms:, None]
        chances = np.exp(scores - scores.max(axis=0))
        chances /= chances.sum(axis=0)
        surprise = -np.log((chances * is_right).sum(axis=0) + 1e-12)
        care = np.exp(-leniency * surprise)
        losses = (1 - care) / leniency if leniency else surprise
        return (weight * losses).sum() + (stiffness * (values - start) ** 2).sum(), chances, weight * care

    values = start
    loss, chances, counts = assess(values)
    for _ in range(MOST_ROUNDS):
        shares = terms * chances
        expected = np.vstack((shares.sum(axis=1), chances))
        slope = np.einsum("pc,c->p", expected - observed, counts) + 2 * stiffness * (values - start)
        shares *= counts
        crossed, own = shares.sum(axis=2), np.diag(np.einsum("lc,c->l", chances, counts))
        curvature = np.block([[np.einsum("slc,tlc->st", shares, terms), crossed], [crossed.T, own]])
        curvature += np.diag(2 * stiffness) - np.einsum("pc,qc->pq", expected * counts, expected)
        is_free, step = (values > lowest) | (slope < 0), np.zeros(len(values))
        step[is_free] = np.linalg.solve(curvature[np.ix_(is_free, is_free)], slope[is_free])
        while abs(step).max() > TOLERANCE:
            trial = np.maximum(values - step, lowest)
            if (assessed := assess(trial))[0] < loss:
                values, (loss, chances, counts) = trial, assessed
                break
            step /= 2
        else:
            break
    return values[:n_terms], values[n_terms:]
