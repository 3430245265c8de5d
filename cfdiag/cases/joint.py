"""The conditions' half of a joint matrix, and the sparse form in which users get the whole."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfdiag.cases.conditions import Label, parts_of
from cfdiag.labels import label_key

_OTHER_CONDITION = 0.01  # the paper's small rating, for a condition that a sample does not have


class SparseJoint(NamedTuple):
    """A scipy.sparse `matrix` that stores exactly the rated cells, zeros too, with its names."""

    matrix: Any
    rows: pd.Index
    columns: pd.Index

    @staticmethod
    def of(frame: pd.DataFrame) -> "SparseJoint":
        from scipy.sparse import csr_array

        values = frame.to_numpy(np.float32)
        rated = ~np.isnan(values)
        matrix = csr_array((values[rated], np.nonzero(rated)), values.shape)
        return SparseJoint(matrix, frame.index, frame.columns)


def single_conditions(labels: Mapping[str, Label]) -> dict[str, Label]:
    """Those that these conditions' labels name, alone or in a compound, as written."""
    written = {label_key(part): part for label in labels.values() for part in parts_of(label)}
    return {key: labels.get(key, written[key]) for key in sorted(written)}


def has_part(conditions: Sequence[str], parts: Sequence[str]) -> np.ndarray:
    """(conditions, single conditions)."""
    return np.array([[part in own for part in parts] for own in map(parts_of, conditions)])


def condition_ratings(conditions: Collection[str | None], parts: Sequence[str]) -> np.ndarray:
    """(samples, single conditions), with a row of NaN where a sample has no label."""
    known = [one for one in dict.fromkeys(conditions) if one is not None]
    rated = np.full((len(known) + 1, len(parts)), np.nan, np.float32)
    if known:
        rated[:-1] = np.where(has_part(known, parts), 1, _OTHER_CONDITION)
    place = {condition: at for at, condition in enumerate([*known, None])}
    return rated[[place[one] for one in conditions]]


def condition_headings(parts: Mapping[str, Label]) -> list[str]:
    return [f"condition: {part}" for part in parts.values()]


def sorted_classes(labels: Mapping[str, Label]) -> tuple[np.ndarray, list[str]]:
    """The labels as scikit-learn sorts them, and the condition that each is."""
    spelt = sorted(labels.items(), key=lambda one: (isinstance(one[1], str), one[1]))
    has_text = any(isinstance(label, str) for _, label in spelt)
    classes = np.array([label for _, label in spelt], object if has_text else None)
    return classes, [condition for condition, _ in spelt]
