"""The second and third stages: softmax regression, and back-propagation through both layers.

A layer is one array, (outputs, inputs + 1), with its biases in the last column.
"""

import numpy as np

from cfdiag.vsf.filtering import EPSILON
from cfdiag.vsf.lbfgs import Objective


def affine(layer: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    outputs = inputs @ layer[:, :-1].T
    outputs += layer[:, -1]
    return outputs


def soft_absolute(responses: np.ndarray) -> np.ndarray:
    """Equation 5, with the square that the paper's print lacks."""
    features = np.square(responses)
    features += EPSILON
    return np.sqrt(features, out=features)


def log_softmax(scores: np.ndarray) -> np.ndarray:
    shifted = scores.astype(np.float64) - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def softmax_objective(features: np.ndarray, targets: np.ndarray, decay: float) -> Objective:
    """Equation 9, as a cost of the softmax layer. `targets` are class numbers."""
    return lambda softmax: _cross_entropy(softmax, features, targets, decay)[:2]


def network_objective(
    inputs: np.ndarray, targets: np.ndarray, decay: float, start: np.ndarray, anchor: float
) -> Objective:
    """Equation 9 as a cost of both layers, joined, plus `anchor / 2 * |filters - start|²`.

    Equation 9 alone has no minimum: filters can grow without end to escape the softmax layer's
    decay, and the network then overfits. The anchor keeps what the first stage learned.
    """

    def objective(both: np.ndarray) -> tuple[float, np.ndarray]:
        filters, softmax = split_layers(both, start.shape)
        responses = affine(filters, inputs)
        features = soft_absolute(responses)
        cost, softmax_gradient, errors = _cross_entropy(softmax, features, targets, decay)
        slopes = np.divide(responses, features, out=responses)
        slopes *= np.matmul(errors, softmax[:, :-1], out=features)
        moved = filters - start
        gradient = _layer_gradient(slopes, inputs) + anchor * moved
        cost += anchor / 2 * float(np.vdot(moved, moved))
        return cost, join_layers(gradient, softmax_gradient)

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
    """The cost, its gradient along the layer, and its slope along each score."""
    rows = np.arange(len(targets))
    logs = log_softmax(affine(softmax, features))
    errors = np.exp(np.maximum(logs, -40))  # smaller ones would be slow subnormals in float32
    errors[rows, targets] -= 1
    errors = (errors / len(rows)).astype(features.dtype)
    weights = softmax[:, :-1]
    gradient = _layer_gradient(errors, features)
    gradient[:, :-1] += decay * weights
    penalty = decay / 2 * np.square(weights).sum(dtype=np.float64)
    return float(penalty - logs[rows, targets].mean()), gradient, errors


def _layer_gradient(slopes: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    return np.column_stack([slopes.T @ inputs, slopes.sum(axis=0)])
