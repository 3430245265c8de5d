"""Runs the first stage of training, which minimizes the cost of sparse filtering.

With f = sqrt((Wx)² + ε), each feature is normalized over the samples, each sample is then
normalized over its features, and the cost is the sum of the samples' norms:

              over a feature   over a sample   cost
    variant   l1 (eq. 2)       l3 (eq. 3)      l2 (eq. 4)
    classic   l2               l2              l1
"""

import numpy as np

from cfdiag.jit import kernel
from cfdiag.vsf.lbfgs import Objective, minimize
from cfdiag.vsf.span import Span

EPSILON = 1e-8


def learn_filters(
    inputs: np.ndarray, start: np.ndarray, variant: bool, iterations: int
) -> tuple[np.ndarray, list[float]]:
    """Learn weights (features, lines) that give sparse features. Also returns each step's cost."""
    span = Span(inputs)
    first = span.project(start)
    last, costs = minimize(filtering_objective(span.inputs, len(start), variant), first, iterations)
    return start + span.lift(last - first), costs


def filtering_objective(inputs: np.ndarray, n_features: int, variant: bool) -> Objective:
    """Make the objective of weights (features, lines) on inputs (samples, lines)."""
    responses = np.empty((len(inputs), n_features), inputs.dtype)
    per_feature = np.empty((2, n_features), inputs.dtype)
    per_sample = np.empty((len(inputs), 2), inputs.dtype)
    totals = np.empty(n_features)
    epsilon = inputs.dtype.type(EPSILON)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        np.matmul(inputs, weights.T, out=responses)
        cost = _cost_and_gradient(responses, variant, epsilon, per_feature, per_sample, totals)
        return cost, responses.T @ inputs

    return objective


@kernel(fastmath={"reassoc", "contract", "nsz", "arcp"})
def _cost_and_gradient(
    responses: np.ndarray,
    variant: bool,
    epsilon: float,
    per_feature: np.ndarray,
    per_sample: np.ndarray,
    totals: np.ndarray,
) -> float:
    """Return the cost of the responses Wx, and overwrite them with the cost's gradient.

    g is f after each feature is normalized. Within a sample, the derivative by g is
    `g * (u - v * g)` for the variant and `u - v * g` for the classic cost. Sums over samples are
    float64, since there may be very many.
    """
    samples, features = responses.shape
    inverse_norm, norm_term = per_feature[0], per_feature[1]
    real = responses.dtype.type

    for j in range(features):
        totals[j] = 0
    for i in range(samples):
        for j in range(features):
            square = responses[i, j] * responses[i, j] + epsilon
            totals[j] += np.sqrt(square) if variant else square
    for j in range(features):
        # A common factor cancels in the cost. This one keeps g near 1, and its cube in range.
        inverse_norm[j] = samples / totals[j] if variant else np.sqrt(samples / totals[j])
        totals[j] = 0

    cost = 0.0
    for i in range(samples):
        lower = higher = real(0)  # sums of powers of g, for the cost's norm and the sample's
        for j in range(features):
            g = np.sqrt(responses[i, j] * responses[i, j] + epsilon) * inverse_norm[j]
            power = g * g if variant else g
            lower += power
            higher += power * g
        if variant:
            sample_cost = np.float64(lower) ** 0.5 / np.float64(higher) ** (1 / 3)
        else:
            sample_cost = np.float64(lower) / np.float64(higher) ** 0.5
        cost += sample_cost
        u, v = real(sample_cost / lower), real(sample_cost / higher)
        per_sample[i, 0], per_sample[i, 1] = u, v
        for j in range(features):
            g = np.sqrt(responses[i, j] * responses[i, j] + epsilon) * inverse_norm[j]
            totals[j] += (g * g if variant else g) * (u - v * g)
    for j in range(features):
        norm_term[j] = totals[j] / samples

    for i in range(samples):
        u, v = per_sample[i, 0], per_sample[i, 1]
        for j in range(features):
            f = np.sqrt(responses[i, j] * responses[i, j] + epsilon)
            g = f * inverse_norm[j]
            by_g = g * (u - v * g) - norm_term[j] if variant else u - v * g - g * norm_term[j]
            responses[i, j] *= by_g * inverse_norm[j] / f
    return cost
