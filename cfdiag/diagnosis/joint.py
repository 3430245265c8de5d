"""The joint rating matrix: windows are users; columns and conditions are items."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cfdiag.diagnosis.cases import Case
from cfdiag.diagnosis.conditions import parts_of
from cfdiag.diagnosis.items import Cell, Items, cell_of, moments, speed_steps

OTHER_CONDITION = 0.01  # the paper's small rating, for a condition that a sample does not have


@dataclass(frozen=True)
class Joint:
    """Training windows, and what is known of each.

    Attributes:
        ratings: float32 (windows, columns).
        cell, item, condition: indices, -1 for a window with no label. `cells` lists the first.
        case: the index of a window's case.
        speed: its speed in steps of log rpm.
        parts: the single conditions, each of which is one column of the matrix.
        has_part: (conditions, parts).
    """

    ratings: np.ndarray
    cell: np.ndarray
    item: np.ndarray
    condition: np.ndarray
    case: np.ndarray
    speed: np.ndarray
    cells: list[Cell]
    conditions: list[str]
    parts: list[str]
    has_part: np.ndarray

    @classmethod
    def of(cls, cases: Sequence[Case]) -> Self:
        own = [None if case.label is None else cell_of(case) for case in cases]
        cells = sorted({cell for cell in own if cell})
        conditions = sorted({cell.item.condition for cell in cells})
        places = [
            {key: at for at, key in enumerate(keys)}
            for keys in (cells, sorted({cell.item for cell in cells}), conditions)
        ]
        indices = np.array([
            (places[0][c], places[1][c.item], places[2][c.item.condition]) if c else (-1, -1, -1)
            for c in own
        ])  # fmt: skip
        case = np.repeat(np.arange(len(cases)), [len(one.ratings) for one in cases])
        ratings = np.concatenate([one.ratings for one in cases], dtype=np.float32)
        speed = speed_steps(np.array([one.rpm for one in cases]))[case]
        cell, item, condition = indices[case].T
        parts, has_part = part_table(conditions)
        return cls(ratings, cell, item, condition, case, speed, cells, conditions, parts, has_part)

    def __len__(self) -> int:
        return len(self.case)

    def select(self, rows: np.ndarray) -> Self:
        by_row = "ratings", "cell", "item", "condition", "case", "speed"
        return replace(self, **{name: getattr(self, name)[rows] for name in by_row})

    def condition_ratings(self) -> np.ndarray:
        """(windows, parts): 1 for what a window has, a little for the rest, NaN with no label."""
        ratings = np.where(self.has_part, 1, OTHER_CONDITION).astype(np.float32)[self.condition]
        ratings[self.condition < 0] = np.nan
        return ratings

    def items(self) -> Items:
        sums = {}
        for index in np.unique(self.cell[self.cell >= 0]):
            rows = self.ratings[self.cell == index]
            sums[self.cells[index]] = moments(rows, np.full(len(rows), np.nan))
        return Items(sums)


def part_table(conditions: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The single conditions, and (conditions, parts): which of them each condition has."""
    each = [parts_of(condition) for condition in conditions]
    parts = sorted({part for own in each for part in own})
    return parts, np.array([[part in own for part in parts] for own in each])


def balanced_sample(cases: Sequence[Case], most_windows: int, seed: int | None) -> list[Case]:
    """Cases with about `most_windows` in all, shared evenly so that rare conditions stay whole."""
    if sum(len(case.ratings) for case in cases) <= most_windows:
        return list(cases)
    shuffled = np.random.default_rng(seed).permutation(len(cases)).tolist()
    by_condition: dict[object, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for at in shuffled:
        item = None if cases[at].label is None else cell_of(cases[at]).item
        by_condition[item and item.condition][item].append(at)
    turn = np.empty(len(cases))
    for items in by_condition.values():
        # An item's cases come four at a time, since one alone says nothing of its spread.
        queue = sorted(
            (rank // 4, number, at)
            for number, members in enumerate(items.values())
            for rank, at in enumerate(members)
        )
        turn[[at for *_, at in queue]] = np.arange(len(queue))
    order = np.argsort(turn, kind="stable")
    fits = np.cumsum([len(cases[at].ratings) for at in order]) <= most_windows
    return [cases[at] for at in np.sort(order[fits | (turn[order] < 3)])]
