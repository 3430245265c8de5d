"""Converts result tables to the arrays and DataFrames that users receive."""

from collections.abc import Callable, Container, Iterable, Sequence

import numpy as np
import pandas as pd

from cfdiag.cases import Case, condition_headings, condition_ratings, has_part, sorted_classes
from cfdiag.columns import Purpose, Unreadable, rate
from cfdiag.diagnosis.intake import bad_data
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.points import Point, point_key
from cfdiag.diagnosis.table import COLUMNS, EXPLANATION, Table, problem_column
from cfdiag.recording import Recording
from cfdiag.symptoms import SYMPTOMS

Tabulate = Callable[[Knowledge, Iterable[Recording | Unreadable]], Table]


def classes(knowledge: Knowledge) -> tuple[np.ndarray, list[int]]:
    """Return the sorted labels, and the index of each among the model's conditions."""
    labels, conditions = sorted_classes(knowledge.classes)
    return labels, [knowledge.index[condition] for condition in conditions]


def best_labels(knowledge: Knowledge, table: Table) -> np.ndarray:
    labels, order = classes(knowledge)
    return labels[valid_column(table)[:, order].argmax(axis=1)]


def class_probabilities(knowledge: Knowledge, table: Table) -> np.ndarray:
    logs = valid_column(table)[:, classes(knowledge)[1]]
    return np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))


def part_ratings(knowledge: Knowledge, table: Table) -> pd.DataFrame:
    ratings = chances_of(list(knowledge.parts), knowledge, valid_column(table), table["named"])
    return pd.DataFrame(
        ratings, pd.Index(_names(table), name="name"), list(knowledge.parts.values())
    )


def chances_of(
    parts: Sequence[str], knowledge: Knowledge, logs: np.ndarray, named: np.ndarray
) -> np.ndarray:
    """Return (recordings, parts) probabilities of each single condition.

    A condition counts alone, within a compound, or as a second fault that its symptoms `named`.
    """
    holds = has_part(knowledge.conditions, parts)
    return np.maximum(np.exp(logs) @ holds, (named[:, :, None] * holds).max(axis=1))


def factor_table(knowledge: Knowledge, recordings: Iterable[Recording | Unreadable]) -> Table:
    """Tabulate each recording's `name`, any `problem`, and its `factors` in the main layout."""
    main, model = knowledge.layouts[knowledge.main], knowledge.layout_models[knowledge.main]
    readings = rate([main], map(knowledge.filled, recordings), lambda _: [0], Purpose.LABEL)
    problem = problem_column(readings)
    rows = readings.rated[0].means if readings.rated else np.zeros((len(readings), main.width))
    factors = model.factors.scores(rows, model.centre)
    return {"name": np.array(readings.names, object), "problem": problem, "factors": factors}


def joined(tables: Sequence[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def verdict_frame(table: Table, further: Container[str] = (EXPLANATION,)) -> pd.DataFrame:
    columns = {name: table[name] for name in table if name in COLUMNS or name in further}
    columns["name"] = _names(table)
    # Left to itself, pandas would turn labels into text, and a missing one into NaN.
    index = pd.RangeIndex(len(table["name"]))
    return pd.DataFrame(
        {
            name: pd.Series(values, index, object, copy=False) if values.dtype == object else values
            for name, values in columns.items()
        },
        index,
        copy=False,
    )


def joint_frame(knowledge: Knowledge, cases: Sequence[Case]) -> pd.DataFrame:
    """Return the joint matrix: a row for each window, with its ratings, symptoms and conditions."""
    headings, frames = condition_headings(knowledge.parts), []
    for index, layout in enumerate(knowledge.layouts):
        if in_layout := [case for case in cases if case.layout == index]:
            frame = _joint_rows(knowledge, in_layout)
            frames.append(frame.set_axis([*layout.names(), *SYMPTOMS, *headings], axis=1))
    if len(frames) == 1:
        return frames[0]
    joint = pd.concat(frame.loc[:, ~frame.columns.duplicated()] for frame in frames)
    return joint[[*joint.columns.drop([*SYMPTOMS, *headings]), *SYMPTOMS, *headings]]


def _joint_rows(knowledge: Knowledge, cases: Sequence[Case]) -> pd.DataFrame:
    windows = [len(case.ratings) for case in cases]
    ratings = np.concatenate([case.ratings for case in cases], dtype=np.float32)
    symptoms = np.array([_symptoms_of(knowledge, case) for case in cases], np.float32)
    conditions = condition_ratings([case.condition for case in cases], list(knowledge.parts))
    arrays = ratings, symptoms.repeat(windows, axis=0), conditions.repeat(windows, axis=0)
    names = pd.Index([case.name or case.id for case in cases for _ in case.ratings], name="case")
    return pd.concat([pd.DataFrame(array, copy=False) for array in arrays], axis=1).set_axis(names)


def _symptoms_of(knowledge: Knowledge, case: Case) -> np.ndarray:
    return knowledge.points.get(point_key(case.place, case.bearing), Point()).symptoms_of(case)


def _names(table: Table) -> np.ndarray:
    return np.array([name or f"recording {at}" for at, name in enumerate(table["name"])], object)


def valid_column(table: Table, column: str = "chances") -> np.ndarray:
    """Return a column of the table, or raise an error if any recording is bad data."""
    if table["problem"].any():
        raise bad_data(table["name"], table["problem"])
    return table[column]
