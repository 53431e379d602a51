"""Small logistic regressions, for blending experts and for calibrating confidence."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trajseg_db.core.arrays import Floats, Ints


def softmax(scores: NDArray[Any]) -> Floats:
    """Probabilities along the first axis."""
    odds: Floats = np.exp(scores - scores.max(axis=0))
    odds /= odds.sum(axis=0)
    return odds


def fit_logistic(
    terms: NDArray[Any],
    label: Ints,
    weight: Floats,
    prior: Floats,
    pull: tuple[float, float],
    leniency: float = 0,
) -> tuple[Floats, Floats]:
    """Weights (none negative) for `terms` (term, label, case), and a bias for each label.

    `pull` draws the weights toward `prior` and the biases toward zero. A `leniency` above zero caps what a
    hopeless case can cost (generalised cross-entropy), so that the fit serves accuracy more than likelihood.
    """
    from scipy.optimize import minimize

    n_terms, n_labels, n_cases = terms.shape
    cases = np.arange(n_cases)
    start = np.append(prior, np.zeros(n_labels))
    stiffness = np.repeat(pull, (n_terms, n_labels))

    def loss_and_slope(values: Floats) -> tuple[float, Floats]:
        # einsum uses no BLAS, whose sums depend on its thread count.
        chances = softmax(np.einsum("t,tlc->lc", values[:n_terms], terms) + values[n_terms:, None])
        right = chances[label, cases] + 1e-12
        care = right**leniency
        losses = (1 - care) / leniency if leniency else -np.log(right)
        chances[label, cases] -= 1
        chances *= weight * care
        slope = np.append(np.einsum("tlc,lc->t", terms, chances), chances.sum(axis=1))
        away = values - start
        return float((weight * losses).sum() + (stiffness * away**2).sum()), slope + 2 * stiffness * away

    bounds = [(0, None)] * n_terms + [(None, None)] * n_labels
    found = minimize(loss_and_slope, start, jac=True, bounds=bounds, options={"maxiter": 50}).x
    return found[:n_terms], found[n_terms:]
