"""Reduces the dimension of training when there are fewer spectra than lines."""

import numpy as np

_MAX_SPECTRA_PER_LINE = 0.8  # with more spectra for each line, the projection saves no time


class Span:
    """Holds the inputs in an orthonormal basis of the space that they span.

    Every gradient of a filter is a linear combination of the inputs. So L-BFGS never leaves that
    space, and takes the same steps in this basis. A layer's bias column is left as it is.
    """

    def __init__(self, inputs: np.ndarray) -> None:
        self.inputs, self.basis = inputs, None
        if len(inputs) < _MAX_SPECTRA_PER_LINE * inputs.shape[1]:
            self.basis, triangle = np.linalg.qr(inputs.T)
            self.inputs = np.ascontiguousarray(triangle.T)

    def project(self, layer: np.ndarray) -> np.ndarray:
        if self.basis is None:
            return layer
        lines = len(self.basis)
        return np.hstack([layer[:, :lines] @ self.basis, layer[:, lines:]])

    def lift(self, change: np.ndarray) -> np.ndarray:
        """Map a change of a projected layer back to a change of the full layer."""
        if self.basis is None:
            return change
        size = self.basis.shape[1]
        return np.hstack([change[:, :size] @ self.basis.T, change[:, size:]])
