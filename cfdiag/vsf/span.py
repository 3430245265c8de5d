"""Training in fewer dimensions when there are fewer spectra than lines."""

import numpy as np

_WORTHWHILE = 0.8  # spectra over lines


class Span:
    """The inputs in an orthonormal basis of their own span.

    Every gradient of a filter is a mix of the inputs, so L-BFGS never leaves that span, and takes
    the same steps in this basis. Columns of a layer beyond the lines (biases) pass through.
    """

    def __init__(self, inputs: np.ndarray) -> None:
        self.inputs, self.basis = inputs, None
        if len(inputs) < _WORTHWHILE * inputs.shape[1]:
            self.basis, triangle = np.linalg.qr(inputs.T)
            self.inputs = np.ascontiguousarray(triangle.T)

    def project(self, layer: np.ndarray) -> np.ndarray:
        if self.basis is None:
            return layer
        lines = len(self.basis)
        return np.hstack([layer[:, :lines] @ self.basis, layer[:, lines:]])

    def lift(self, change: np.ndarray) -> np.ndarray:
        """A change to a projected layer, as a change to the layer."""
        if self.basis is None:
            return change
        size = self.basis.shape[1]
        return np.hstack([change[:, :size] @ self.basis.T, change[:, size:]])
