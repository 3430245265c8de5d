"""Results in the forms that users get them: arrays and DataFrames."""

from collections.abc import Callable, Container, Iterable, Sequence

import numpy as np
import pandas as pd

from cfdiag.cases import Case, condition_headings, condition_ratings, has_part, sorted_classes
from cfdiag.columns import Purpose, Unreadable, rate
from cfdiag.diagnosis.intake import bad_data
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.points import Point, point_key
from cfdiag.diagnosis.table import COLUMNS, Table
from cfdiag.recording import Recording
from cfdiag.symptoms import SYMPTOMS

Tabulate = Callable[[Knowledge, Iterable[Recording | Unreadable]], Table]


def classes(knowledge: Knowledge) -> tuple[np.ndarray, list[int]]:
    """The taught labels, sorted, and the place of each among the conditions."""
    labels, conditions = sorted_classes(knowledge.classes)
    return labels, [knowledge.index[one] for one in conditions]


def best_labels(knowledge: Knowledge, table: Table) -> np.ndarray:
    labels, order = classes(knowledge)
    return labels[sound(table)[:, order].argmax(axis=1)]


def class_probabilities(knowledge: Knowledge, table: Table) -> np.ndarray:
    logs = sound(table)[:, classes(knowledge)[1]]
    return np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))


def part_ratings(knowledge: Knowledge, table: Table) -> pd.DataFrame:
    ratings = chances_of(list(knowledge.parts), knowledge, sound(table), table["named"])
    return pd.DataFrame(
        ratings, pd.Index(_names(table), name="name"), list(knowledge.parts.values())
    )


def chances_of(
    parts: Sequence[str], knowledge: Knowledge, logs: np.ndarray, named: np.ndarray
) -> np.ndarray:
    """(recordings, parts): the chance of each single condition, alone, in any compound, or as a
    second fault that its symptoms have `named`."""
    holds = has_part(knowledge.conditions, parts)
    return np.maximum(np.exp(logs) @ holds, (named[:, :, None] * holds).max(axis=1))


def factor_table(knowledge: Knowledge, recordings: Iterable[Recording | Unreadable]) -> Table:
    """Each recording's `name`, any `problem`, and its `factors` in the main layout."""
    main, block = knowledge.layouts[knowledge.main], knowledge.blocks[knowledge.main]
    readings = rate([main], map(knowledge.filled, recordings), lambda _: [0], Purpose.LABEL)
    problem = np.full(len(readings), None, object)
    for position, one in readings.problems.items():
        problem[position] = one.cause
    rows = readings.rated[0].means if readings.rated else np.zeros((len(readings), main.width))
    factors = block.factors.scores(rows, block.centre)
    return {"name": np.array(readings.names, object), "problem": problem, "factors": factors}


def joined(tables: Sequence[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def verdict_frame(table: Table, further: Container[str] = ()) -> pd.DataFrame:
    columns = {name: table[name] for name in table if name in COLUMNS or name in further}
    columns["name"] = _names(table)
    # Left to itself, pandas would turn labels into text, and a missing one into NaN.
    index = pd.RangeIndex(len(table["name"]))
    return pd.DataFrame(
        {
            k: pd.Series(v, index, object, copy=False) if v.dtype == object else v
            for k, v in columns.items()
        },
        index,
        copy=False,
    )


def joint_rows(knowledge: Knowledge, cases: Sequence[Case]) -> tuple[np.ndarray, np.ndarray]:
    """The two halves of the joint matrix, for cases of one layout: columns, and conditions."""
    counts = [len(case.ratings) for case in cases]
    rated = condition_ratings([case.condition for case in cases], list(knowledge.parts))
    ratings = np.concatenate([case.ratings for case in cases], dtype=np.float32)
    return ratings, rated.repeat(counts, axis=0)


def joint_frame(knowledge: Knowledge, cases: Sequence[Case]) -> pd.DataFrame:
    names, frames = condition_headings(knowledge.parts), []
    for index, layout in enumerate(knowledge.layouts):
        if own := [case for case in cases if case.layout == index]:
            halves = [pd.DataFrame(one, copy=False) for one in joint_rows(knowledge, own)]
            rows = pd.Index(
                [case.name or case.id for case in own for _ in case.ratings], name="case"
            )
            symptoms = np.array([_symptoms_of(knowledge, case) for case in own], np.float32)
            halves.insert(
                1, pd.DataFrame(symptoms.repeat([len(case.ratings) for case in own], axis=0))
            )
            frame = pd.concat(halves, axis=1).set_axis([*layout.names(), *SYMPTOMS, *names], axis=1)
            frames.append(frame.set_axis(rows))
    if len(frames) == 1:
        return frames[0]
    joint = pd.concat(frame.loc[:, ~frame.columns.duplicated()] for frame in frames)
    return joint[[*joint.columns.drop([*SYMPTOMS, *names]), *SYMPTOMS, *names]]


def _symptoms_of(knowledge: Knowledge, case: Case) -> np.ndarray:
    return knowledge.points.get(point_key(case.place, case.bearing), Point()).symptoms_of(case)


def _names(table: Table) -> np.ndarray:
    return np.array([name or f"recording {at}" for at, name in enumerate(table["name"])], object)


def sound(table: Table, column: str = "chances") -> np.ndarray:
    if table["problem"].any():
        raise bad_data(table["name"], table["problem"])
    return table[column]
