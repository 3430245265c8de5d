"""Builds the condition columns of a joint matrix, and the sparse form of the whole matrix."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfdiag.cases.conditions import Label, parts_of
from cfdiag.labels import label_key

_OTHER_CONDITION = 0.01  # the paper's small rating, for a condition that a sample does not have


class SparseJoint(NamedTuple):
    """A scipy.sparse `matrix` of exactly the rated cells, zeros included, with its labels."""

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
    """Return the single conditions that the labels name, alone or in a compound, as written."""
    written = {label_key(part): part for label in labels.values() for part in parts_of(label)}
    return {key: labels.get(key, written[key]) for key in sorted(written)}


def has_part(conditions: Sequence[str], parts: Sequence[str]) -> np.ndarray:
    """Return (conditions, parts): whether each condition includes each single condition."""
    return np.array(
        [[part in included for part in parts] for included in map(parts_of, conditions)]
    )


def condition_ratings(conditions: Collection[str | None], parts: Sequence[str]) -> np.ndarray:
    """Return (samples, parts) ratings, with a row of NaN for a sample that has no label."""
    known = [condition for condition in dict.fromkeys(conditions) if condition is not None]
    rated = np.full((len(known) + 1, len(parts)), np.nan, np.float32)
    if known:
        rated[:-1] = np.where(has_part(known, parts), 1, _OTHER_CONDITION)
    row_of = {condition: at for at, condition in enumerate([*known, None])}
    return rated[[row_of[condition] for condition in conditions]]


def condition_headings(parts: Mapping[str, Label]) -> list[str]:
    return [f"condition: {part}" for part in parts.values()]


def sorted_classes(labels: Mapping[str, Label]) -> tuple[np.ndarray, list[str]]:
    """Return the labels in scikit-learn's order, and the condition of each."""
    spelt = sorted(labels.items(), key=lambda item: (isinstance(item[1], str), item[1]))
    has_text = any(isinstance(label, str) for _, label in spelt)
    classes = np.array([label for _, label in spelt], object if has_text else None)
    return classes, [condition for condition, _ in spelt]
