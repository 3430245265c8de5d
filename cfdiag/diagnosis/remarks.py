"""The notes of a group of recordings, and which of them cast doubt on a verdict."""

import numpy as np

Chosen = np.ndarray | int | np.integer
"""Some of the group's recordings: a mask, indices, or one index."""


class Remarks:
    def __init__(self, count: int) -> None:
        self.text = np.full(count, "", object)
        self.doubted = np.zeros(count, bool)

    def add(self, rows: Chosen, remark: str) -> None:
        rows = np.atleast_1d(rows)
        for row in (rows.nonzero()[0] if rows.dtype == bool else rows).tolist():
            self.text[row] = f"{self.text[row]}; {remark}" if self.text[row] else remark

    def doubt(self, rows: Chosen, remark: str) -> None:
        """A remark that makes the verdict `unknown`."""
        self.add(rows, remark)
        self.doubted[rows] = True
