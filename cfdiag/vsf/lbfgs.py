"""Minimizes a cost by L-BFGS in float32. With SciPy's, in float64, a fit takes 70% longer."""

from collections.abc import Callable

import numpy as np

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""Maps a point to its cost and its gradient, which is a new array of the same shape."""

_HISTORY_SIZE = 6
_MAX_LINE_SEARCH_STEPS = 25
_WOLFE_DECREASE = 1e-4
_WOLFE_CURVATURE = 0.9


def minimize(
    objective: Objective, start: np.ndarray, iterations: int, tolerance: float = 1e-7
) -> tuple[np.ndarray, list[float]]:
    """Return the best point found, and the cost at the start and after each iteration.

    It stops early when no step lowers the cost by more than the share `tolerance`.
    """
    point = start
    cost, gradient = objective(point)
    costs = [cost]
    history = _History(gradient.ravel())
    for _ in range(iterations):
        direction = history.direction().reshape(start.shape)
        found = _line_search(objective, point, cost, float(np.vdot(gradient, direction)), direction)
        if found is None:
            break
        step, point, cost, gradient = found
        costs.append(cost)
        if costs[-2] - cost <= tolerance * abs(cost):
            break
        history.add(step, direction.ravel(), gradient.ravel())
    return point, costs


def _line_search(
    objective: Objective, point: np.ndarray, cost: float, slope: float, direction: np.ndarray
) -> tuple[float, np.ndarray, float, np.ndarray] | None:
    """Find a step that meets the weak Wolfe conditions, which suit non-smooth costs.

    If there is none, return the last step that lowered the cost enough, or None.
    """
    if not slope < 0:
        return None
    best = None
    short, long, step = 0.0, np.inf, 1.0
    for _ in range(_MAX_LINE_SEARCH_STEPS):
        trial = point + (direction if step == 1 else step * direction)
        trial_cost, gradient = objective(trial)
        if trial_cost <= cost + _WOLFE_DECREASE * step * slope:  # false for NaN too
            best, short = (step, trial, trial_cost, gradient), step
            if np.vdot(gradient, direction) >= _WOLFE_CURVATURE * slope:
                break
        else:
            long = step
        step = 4 * step if long == np.inf else (short + long) / 2
    return best


class _History:
    """The last steps s and gradient changes y, in Byrd, Nocedal and Schnabel's compact form.

    An iteration reads them twice, each time as one matrix-vector product.
    """

    def __init__(self, gradient: np.ndarray) -> None:
        self.gradient = gradient
        self.pairs = np.zeros((_HISTORY_SIZE, 2, len(gradient)), gradient.dtype)
        self.slots: list[int] = []  # oldest first
        self.along_gradient = np.zeros((_HISTORY_SIZE, 2))  # s·g and y·g
        self.sy, self.yy = np.zeros((2, _HISTORY_SIZE, _HISTORY_SIZE))

    def _stored(self) -> np.ndarray:
        return self.pairs[: len(self.slots)].reshape(2 * len(self.slots), -1)

    def add(self, step: float, direction: np.ndarray, gradient: np.ndarray) -> None:
        slot = self.slots.pop(0) if len(self.slots) == _HISTORY_SIZE else len(self.slots)
        self.slots.append(slot)
        s = np.multiply(direction, step, out=self.pairs[slot, 0])
        y = np.subtract(gradient, self.gradient, out=self.pairs[slot, 1])
        before = self.along_gradient.copy()
        self.along_gradient[: len(self.slots)] = (self._stored() @ gradient).reshape(-1, 2)
        along_y = self.along_gradient - before
        along_y[slot] = s @ y, y @ y
        self.sy[:, slot] = along_y[:, 0]
        self.yy[:, slot] = self.yy[slot] = along_y[:, 1]
        self.gradient = gradient
        if not along_y[slot].min() > 0:  # without positive curvature, restart from steepest descent
            self.slots.clear()

    def direction(self) -> np.ndarray:
        if not self.slots:
            return self.gradient / -(float(np.linalg.norm(self.gradient)) or 1.0)
        order = np.ix_(self.slots, self.slots)
        sy, yy = np.triu(self.sy[order]), self.yy[order]
        sg, yg = self.along_gradient[self.slots].T
        scale = float(sy[-1, -1] / yy[-1, -1])
        inner = np.linalg.solve(sy, sg)
        outer = np.linalg.solve(sy.T, np.diag(sy) * inner + scale * (yy @ inner - yg))
        mix = np.empty((len(self.slots), 2), self.gradient.dtype)
        mix[self.slots] = np.column_stack([-outer, scale * inner])
        direction = mix.ravel() @ self._stored()
        direction -= scale * self.gradient
        return direction
