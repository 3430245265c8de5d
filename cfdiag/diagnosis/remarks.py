"""The notes of a group of recordings, and which of them cast doubt on a verdict."""

import numpy as np


class Remarks:
    """`rows` is a mask over the group's recordings, or the index of one."""

    def __init__(self, count: int) -> None:
        self.text = np.full(count, "", object)
        self.doubted = np.zeros(count, bool)

    def add(self, rows: np.ndarray | int | np.integer, remark: str) -> None:
        for row in rows.nonzero()[0].tolist() if isinstance(rows, np.ndarray) else [rows]:
            self.text[row] = f"{self.text[row]}; {remark}" if self.text[row] else remark

    def doubt(self, rows: np.ndarray | int | np.integer, remark: str) -> None:
        """A remark that makes the verdict `unknown`."""
        self.add(rows, remark)
        self.doubted[rows] = True
