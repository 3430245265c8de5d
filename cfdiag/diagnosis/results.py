"""Results in the forms that users get them: arrays and DataFrames."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from cfdiag.diagnosis.cases import Case
from cfdiag.diagnosis.intake import bad_data
from cfdiag.diagnosis.joint import Joint
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.rating import Rated, Unreadable, rate
from cfdiag.diagnosis.verdicts import Table
from cfdiag.recording import Recording
from cfdiag.softmax import log_softmax

Tabulate = Callable[[Knowledge, Rated], Table]


def tabulated(
    tabulate: Tabulate, knowledge: Knowledge, recordings: Iterable[Recording | Unreadable]
) -> Table:
    return tabulate(knowledge, rate(knowledge.layout, recordings))


def classes(knowledge: Knowledge) -> tuple[np.ndarray, list[int]]:
    """The labels as scikit-learn sorts them, and the condition that each is."""
    labels = knowledge.labels
    order = sorted(range(len(labels)), key=lambda at: (isinstance(labels[at], str), labels[at]))
    has_text = any(isinstance(label, str) for label in labels)
    return np.array([labels[at] for at in order], object if has_text else None), order


def best_labels(knowledge: Knowledge, table: Table) -> np.ndarray:
    labels, order = classes(knowledge)
    return labels[_sound_scores(table)[:, order].argmax(axis=1)]


def class_probabilities(knowledge: Knowledge, table: Table) -> np.ndarray:
    return np.exp(log_softmax(_sound_scores(table)[:, classes(knowledge)[1]]))


def part_ratings(knowledge: Knowledge, table: Table) -> pd.DataFrame:
    ratings = knowledge.ratings(_sound_scores(table), table["pair"])
    return pd.DataFrame(ratings, pd.Index(_names(table), name="name"), knowledge.parts[0])


def verdict_frame(table: Table) -> pd.DataFrame:
    # From blocks, as the constructor would take longer than the diagnosis of a short recording.
    columns = (table | {"name": _names(table)}).values()
    blocks = [(values[None], np.array([at])) for at, values in enumerate(columns)]
    return create_dataframe_from_blocks(
        blocks, pd.RangeIndex(len(table["name"])), _index(*table).copy()
    )


@cache
def _index(*names: str) -> pd.Index:
    return pd.Index(names)


def joint_frame(knowledge: Knowledge, cases: Sequence[Case]) -> pd.DataFrame:
    joint = Joint.of(cases)
    rows = [case.name or case.id for case in cases for _ in case.ratings]
    columns = [*knowledge.layout.names(), *(f"condition: {part}" for part in knowledge.parts[0])]
    parts = [pd.DataFrame(one, copy=False) for one in (joint.ratings, joint.condition_ratings())]
    return pd.concat(parts, axis=1).set_axis(columns, axis=1).set_axis(pd.Index(rows, name="case"))


def _names(table: Table) -> np.ndarray:
    return np.array([name or f"recording {at}" for at, name in enumerate(table["name"])], object)


def _sound_scores(table: Table) -> np.ndarray:
    if table["problem"].any():
        raise bad_data(table["name"], table["problem"])
    return table["scores"]
