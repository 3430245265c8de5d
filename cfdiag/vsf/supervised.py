"""Runs the supervised stages: softmax regression, then back-propagation through both layers.

A layer is one array, (outputs, inputs + 1), with its biases in the last column.
"""

import numpy as np
from scipy.special import log_softmax

from cfdiag.jit import kernel
from cfdiag.vsf.filtering import EPSILON
from cfdiag.vsf.lbfgs import Objective, minimize
from cfdiag.vsf.span import Span

SOFTMAX_ITERATIONS = 300


def affine(layer: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    outputs = inputs @ layer[:, :-1].T
    outputs += layer[:, -1]
    return outputs


def soft_absolute(responses: np.ndarray) -> np.ndarray:
    """Compute sqrt(x² + ε). This is equation 5, whose printed form lacks the square."""
    features = np.square(responses)
    features += EPSILON
    return np.sqrt(features, out=features)


def learn_softmax(
    features: np.ndarray, targets: np.ndarray, decay: float
) -> tuple[np.ndarray, list[float]]:
    """Return the fitted softmax layer and each step's cost. `targets` are class indices."""
    # The features are all positive, so their mean dominates and slows L-BFGS. Centring them leaves
    # the minimum unchanged, because the biases have no weight decay and absorb the mean.
    mean = features.mean(axis=0)
    start = np.zeros((targets.max() + 1, features.shape[1] + 1), features.dtype)
    objective = softmax_objective(features - mean, targets, decay)
    softmax, costs = minimize(objective, start, SOFTMAX_ITERATIONS)
    softmax[:, -1] -= softmax[:, :-1] @ mean
    return softmax, costs


def fine_tune(
    inputs: np.ndarray,
    targets: np.ndarray,
    layers: tuple[np.ndarray, np.ndarray],
    decay: float,
    anchor: float,
    iterations: int,
) -> tuple[tuple[np.ndarray, np.ndarray], list[float]]:
    """Return the filters and softmax layer after back-propagation, and each step's cost."""
    filters, softmax = layers
    span = Span(inputs)
    first = span.project(filters)
    objective = network_objective(span.inputs, targets, decay, first, anchor)
    both, costs = minimize(objective, join_layers(first, softmax), iterations)
    last, softmax = split_layers(both, first.shape)
    return (filters + span.lift(last - first), softmax.copy()), costs


def softmax_objective(features: np.ndarray, targets: np.ndarray, decay: float) -> Objective:
    """Make equation 9 an objective of the softmax layer."""
    return lambda softmax: _cross_entropy(softmax, features, targets, decay)[:2]


def network_objective(
    inputs: np.ndarray, targets: np.ndarray, decay: float, start: np.ndarray, anchor: float
) -> Objective:
    """Make equation 9 an objective of both layers, plus `anchor / 2 * |filters - start|²`.

    Equation 9 alone has no minimum: filters can grow without end to escape the softmax layer's
    decay, and the network then overfits. The anchor keeps what the first stage learned.
    """

    with_ones = np.pad(inputs, [(0, 0), (0, 1)], constant_values=1)
    responses, features = np.empty((2, len(inputs), len(start)), inputs.dtype)
    real = inputs.dtype.type

    def objective(both: np.ndarray) -> tuple[float, np.ndarray]:
        filters, softmax = split_layers(both, start.shape)
        np.matmul(with_ones, filters.T, out=responses)
        _activate(responses.ravel(), features.ravel(), real(EPSILON))
        cost, softmax_gradient, errors = _cross_entropy(softmax, features, targets, decay)
        np.multiply(responses, np.matmul(errors, softmax[:, :-1], out=features), out=responses)
        gradient = np.empty_like(both)
        np.matmul(responses.T, with_ones, out=gradient[: start.size].reshape(start.shape))
        gradient[start.size :] = softmax_gradient.ravel()
        return cost + _add_anchor(both, start.ravel(), real(anchor), gradient), gradient

    return objective


def join_layers(filters: np.ndarray, softmax: np.ndarray) -> np.ndarray:
    return np.concatenate([filters.ravel(), softmax.ravel()])


def split_layers(both: np.ndarray, filter_shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    features, width = filter_shape
    end = features * width
    return both[:end].reshape(filter_shape), both[end:].reshape(-1, features + 1)


def _cross_entropy(
    softmax: np.ndarray, features: np.ndarray, targets: np.ndarray, decay: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the cost, its gradient by the layer, and its derivative by each class score."""
    rows = np.arange(len(targets))
    logs = log_softmax(affine(softmax, features).astype(float), axis=1)
    errors = np.exp(np.maximum(logs, -40))  # smaller ones would be slow subnormals in float32
    errors[rows, targets] -= 1
    errors = (errors / len(rows)).astype(features.dtype)
    weights = softmax[:, :-1]
    gradient = np.column_stack([errors.T @ features + decay * weights, errors.sum(axis=0)])
    penalty = decay / 2 * np.square(weights).sum(dtype=np.float64)
    return float(penalty - logs[rows, targets].mean()), gradient, errors


@kernel(fastmath={"contract", "arcp"})
def _activate(responses: np.ndarray, features: np.ndarray, epsilon: float) -> None:
    """Write each response's soft absolute value, and overwrite the response with its slope."""
    for i in range(len(responses)):
        feature = np.sqrt(responses[i] * responses[i] + epsilon)
        features[i] = feature
        responses[i] /= feature


@kernel(fastmath={"reassoc", "contract"})
def _add_anchor(point: np.ndarray, start: np.ndarray, anchor: float, gradient: np.ndarray) -> float:
    """Add the anchor term's gradient to `gradient`, and return the term's cost."""
    squares = 0.0
    for i in range(len(start)):
        moved = point[i] - start[i]
        gradient[i] += anchor * moved
        squares += moved * moved
    return anchor * squares / 2
