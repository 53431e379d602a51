"""Small logistic regressions, for blending experts and for calibrating confidence.

Newton's method is written out because scipy.optimize takes longer to import than most models take to train,
and its solutions differ enough to move segments. docs/learned.md has the figures.
"""

import numpy as np

from trajseg_db.core.arrays import Floats, Ints

MAX_ITERATIONS, TOLERANCE = 30, 0.005


def fit_logistic(
    inputs: Floats, label: Ints, weight: Floats, prior: Floats, l2_penalty: tuple[float, float], q: float = 0
) -> tuple[Floats, Floats]:
    """Coefficients (none negative) for `inputs` (input, label, case), and a bias for each label.

    The two L2 penalties draw the coefficients toward `prior` and the biases toward zero. With `q` above zero
    the loss is the generalised cross-entropy (1 - p^q) / q, which caps what a hopeless case can cost.
    Sums go through einsum, since those of BLAS depend on its thread count.
    """
    n_inputs, n_labels, n_cases = inputs.shape
    is_true = label == np.arange(n_labels)[:, None]
    observed = np.vstack((inputs[:, label, np.arange(n_cases)], is_true))
    start, l2 = np.append(prior, np.zeros(n_labels)), np.repeat(l2_penalty, (n_inputs, n_labels))
    lower_bound = np.repeat((0, -np.inf), (n_inputs, n_labels))

    def evaluate(values: Floats) -> tuple[float, Floats, Floats]:
        """The loss, each label's probabilities, and each case's weight in the gradient."""
        scores = np.einsum("i,ilc->lc", values[:n_inputs], inputs) + values[n_inputs:, None]
        p = np.exp(scores - scores.max(axis=0))
        p /= p.sum(axis=0)
        log_loss = -np.log((p * is_true).sum(axis=0) + 1e-12)
        p_to_the_q = np.exp(-q * log_loss)
        losses = (1 - p_to_the_q) / q if q else log_loss
        return (weight * losses).sum() + (l2 * (values - start) ** 2).sum(), p, weight * p_to_the_q

    values = start
    loss, p, case_weight = evaluate(values)
    for _ in range(MAX_ITERATIONS):
        weighted = inputs * p
        expected = np.vstack((weighted.sum(axis=1), p))
        gradient = np.einsum("pc,c->p", expected - observed, case_weight) + 2 * l2 * (values - start)
        weighted *= case_weight
        mixed, of_biases = weighted.sum(axis=2), np.diag(np.einsum("lc,c->l", p, case_weight))
        hessian = np.block([[np.einsum("ilc,jlc->ij", weighted, inputs), mixed], [mixed.T, of_biases]])
        hessian += np.diag(2 * l2) - np.einsum("pc,qc->pq", expected * case_weight, expected)
        is_free, step = (values > lower_bound) | (gradient < 0), np.zeros(len(values))
        step[is_free] = np.linalg.solve(hessian[np.ix_(is_free, is_free)], gradient[is_free])
        while abs(step).max() > TOLERANCE:  # a backtracking line search
            trial = np.maximum(values - step, lower_bound)
            if (evaluated := evaluate(trial))[0] < loss:
                values, (loss, p, case_weight) = trial, evaluated
                break
            step /= 2
        else:
            break
    return values[:n_inputs], values[n_inputs:]
