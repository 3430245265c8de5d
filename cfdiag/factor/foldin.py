"""Folds in new rows: finds their factors and bias by ridge regression on the other side."""

import numpy as np

from cfdiag.factor.objective import BIAS_PRIOR, Objective, Side
from cfdiag.factor.ratings import Lists, Ratings, Table
from cfdiag.factor.ridge import MIN_RIDGE, padded_design, solve_rows
from cfdiag.threads import computed_once, map_all, spans, thread_count

_CHUNK_CELLS = 1 << 16
_ROWS_PER_TASK = 1024
_MIN_SHARING_ROWS = 8  # fewer rows with the same missing cells are faster one by one


class FoldIn:
    """Solves rows against one fixed side, in the ratings' units.

    A solution is the row's factors, followed by its bias if the objective has biases.
    """

    def __init__(self, other: Side, objective: Objective, regularization: float) -> None:
        self.rank = other.factors.shape[1]
        self.objective = objective
        self.offsets = other.biases.astype(np.float64) + objective.mean
        # The bias multiplies a constant of the factors' size, which keeps the solve well scaled.
        self.unit = np.float32(objective.scale**0.5)
        constant = np.full((len(other.factors), int(objective.biases)), self.unit)
        self.design = np.hstack([other.factors, constant])
        self.penalty = regularization * objective.scale

    def side(self, solutions: np.ndarray) -> Side:
        biases = solutions[:, self.rank :].sum(axis=1) * self.unit
        return Side(solutions[:, : self.rank], biases)

    def solve(self, ratings: Ratings, n_jobs: int | None) -> np.ndarray:
        if ratings.shape[0] == 1:  # skip the thread pool, which would slow a single request
            return self.solve_lists(ratings.as_lists())
        if isinstance(ratings, Table):
            return self.solve_table(ratings, thread_count(n_jobs))
        return self.solve_lists(ratings, thread_count(n_jobs))

    def solve_lists(self, lists: Lists, threads: int = 1) -> np.ndarray:
        solutions = np.empty((lists.shape[0], self.design.shape[1]), np.float32)
        rows = lists.arrays, self.objective.mean_weight
        penalties = self.penalty, self.objective.least_user, self.penalty * BIAS_PRIOR
        model = self._padded, self.offsets, self.rank, *penalties

        def solve(span: slice) -> None:
            solve_rows(lists.starts[span.start : span.stop + 1], *rows, *model, solutions[span])

        map_all(solve, spans(len(solutions), _ROWS_PER_TASK), threads)
        return solutions

    def solve_full(self, rows: np.ndarray) -> np.ndarray | None:
        """Solve complete rows by one cached projection. Returns None if a value is not finite."""
        offsets, matrix = self._full_projection
        solutions = np.empty((len(rows), matrix.shape[1]), np.float32)
        with np.errstate(all="ignore"):
            for span in spans(len(rows), _CHUNK_CELLS // len(offsets) + 64):
                centred = np.subtract(rows[span], offsets, dtype=np.float32)
                if not np.isfinite(np.matmul(centred, matrix, out=solutions[span])).all():
                    return None
        return solutions

    def solve_table(self, table: Table, threads: int = 1) -> np.ndarray:
        """Solve a table's rows. Rows with the same missing columns share one projection."""
        if table.weights is not None or table.shape[0] < _MIN_SHARING_ROWS:
            return self.solve_lists(table.as_lists(), threads)
        solutions = np.empty((table.shape[0], self.design.shape[1]), np.float32)
        observed = ~np.isnan(table.values)
        packed = np.packbits(observed, axis=1)
        patterns = packed.view(f"V{packed.shape[1]}").ravel()
        _, pattern_of, sizes = np.unique(patterns, return_inverse=True, return_counts=True)
        order, ends = np.argsort(pattern_of, kind="stable"), np.cumsum(sizes)
        for pattern in np.flatnonzero(sizes >= _MIN_SHARING_ROWS):
            rows = order[ends[pattern] - sizes[pattern] : ends[pattern]]
            columns = observed[rows[0]]
            offsets, matrix = self.offsets[columns].astype(np.float32), self._projection(columns)
            for span in spans(len(rows), _CHUNK_CELLS // len(columns) + 64):
                centred = table.values[rows[span]].compress(columns, axis=1) - offsets
                solutions[rows[span]] = centred @ matrix
        rest = np.flatnonzero(sizes[pattern_of] < _MIN_SHARING_ROWS)

        def solve(span: slice) -> None:
            solutions[rest[span]] = self.solve_lists(table.take(rest[span]).as_lists())

        map_all(solve, spans(len(rest), _ROWS_PER_TASK), threads)
        return solutions

    def _projection(self, observed: np.ndarray) -> np.ndarray:
        """Return the matrix that maps a centred row's observed values to its solution."""
        counts = np.full(self.design.shape[1], BIAS_PRIOR)
        counts[: self.rank] = max(np.count_nonzero(observed), self.objective.least_user)
        design = self.design[observed].astype(np.float64)
        gram = design.T @ design
        min_ridge = MIN_RIDGE * gram.trace() + 1e-100
        gram.flat[:: len(gram) + 1] += np.maximum(self.penalty * counts, min_ridge)
        return (design @ np.linalg.inv(gram)).astype(self.design.dtype)

    @computed_once
    def _full_projection(self) -> tuple[np.ndarray, np.ndarray]:
        return self.offsets.astype(np.float32), self._projection(np.ones(len(self.design), bool))

    @computed_once
    def _padded(self) -> np.ndarray:
        return padded_design(self.design)
