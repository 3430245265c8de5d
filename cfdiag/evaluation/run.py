"""The evaluation from start to end: rate once, split, judge each fold."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.cases import (
    Case,
    condition_key,
    conditions_of,
    merged,
    spelt_first,
    tidy_grades,
    tidy_labels,
)
from cfdiag.diagnosis import Diagnoser, Progress, as_recordings, bad_data
from cfdiag.errors import InputError
from cfdiag.evaluation import groups, wording
from cfdiag.evaluation.folds import deal
from cfdiag.evaluation.result import Evaluation
from cfdiag.evaluation.table_trial import TableTrial
from cfdiag.evaluation.trial import Trial
from cfdiag.papers.collaborative import PaperDiagnoser
from cfdiag.readers import FeatureTable, Manifest, read_manifest, read_table
from cfdiag.recording import LazyRecordings, Recording, Source
from cfdiag.tables import TableDiagnoser
from cfdiag.threads import mapped, serial_blas

Samples = Mapping[int, groups.Sample]


def evaluate(
    manifest: Any,
    labels: Any = None,
    *,
    by: Any = None,
    model: Diagnoser | TableDiagnoser | PaperDiagnoser | None = None,
    client: Any = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Hold each labelled recording out once, and diagnose it with a model taught on the rest.

    Unlabelled recordings are taught as `fit` would, except in the fold that holds out their group.
    Ratings wait in a temporary file.

    Args:
        manifest: a `Manifest`, its path, or recordings if `labels` is given. For a
            `TableDiagnoser` it is a table of features, or its path.
        by: what to hold out. By default it is whole machines where the labels allow, or else whole
            recordings. It can be a column's name, one value a recording, `"recording"`, or
            `"stretch"`, which tests on other stretches of the taught recordings and so flatters.
        model: a `Diagnoser`, `TableDiagnoser` or `PaperDiagnoser`, whose settings are used. It is
            left as it is.
        client: a `distributed.Client` on which to read and rate the recordings.
        progress: called with the steps done and their total.

    Bad data is left out and listed, and a recording that is listed twice counts once.
    """
    report = progress or (lambda done, total: None)
    if isinstance(model, TableDiagnoser):
        return _of_table(manifest, labels, by, model, report)
    paper = model if isinstance(model, PaperDiagnoser) else None
    if paper or model is None:
        model = Diagnoser(random_state=paper.random_state if paper else 0)
    if not isinstance(model, Diagnoser):
        raise InputError(f"model is {model!r}; give a cfdiag.Diagnoser, whose settings are used")
    recordings, table = _given(manifest, labels, model)
    table["value"], by = groups.values_of(by, table.pop("cells").tolist())
    if by == groups.STRETCH:
        recordings, table = _in_stretches(recordings, table)
    count, conditions = len(recordings), conditions_of(table["label"].tolist())
    trial = Trial(
        model, recordings, conditions, client, lambda done, _: report(done, 2 * count), paper
    )
    cases, left_out = _usable(trial, table)
    split = groups.choose(by, cases, table)
    return _held_out(
        trial,
        cases,
        split,
        left_out,
        model,
        lambda done, folds: report(count + count * done // folds, 2 * count),
    )


def _of_table(
    given: Any, labels: Any, by: Any, model: TableDiagnoser, progress: Progress
) -> Evaluation:
    if isinstance(given, str | os.PathLike):
        given = read_table(given)
    about = None
    if isinstance(given, FeatureTable):
        given, labels, about = (
            given.features,
            given.labels if labels is None else labels,
            given.about,
        )
    trial = TableTrial(model, given)
    count = len(trial.features)
    labels = tidy_labels([None] * count if labels is None else labels, count, model.healthy, "row")
    if all(label is None for label in labels):
        raise InputError("no row has a label, so there is nothing to check a diagnosis against")
    columns = trial.features.rename(columns=str).assign(**({} if about is None else about))
    cells = columns.to_dict("records")
    values, by = groups.values_of(by, cells)
    if by == groups.STRETCH:
        raise InputError("a row of a table has no stretches; hold out by machine, time or a column")
    rows = trial.rows(labels, cells)
    split = groups.choose(by, rows, pd.DataFrame({"value": values, "file": range(count)}))
    return _held_out(trial, rows, split, [], model, progress)


def _held_out(
    trial: Any,
    cases: Samples,
    split: groups.Split,
    left_out: list[tuple[Any, str]],
    model: Diagnoser | TableDiagnoser,
    progress: Progress,
) -> Evaluation:
    """`trial` judges each fold, and `progress` counts them."""
    left_out += [(cases[at].name, f"it has no {split.by}") for at in cases if at not in split.group]
    dealt = deal(split, {at: cases[at].label for at in split.group}, model.random_state)

    def judge(fold: list[int]) -> pd.DataFrame:
        taught = {at: cases[at] for at in sorted(split.group.keys() - set(fold))}
        held = {at: cases[at] for at in fold if cases[at].label is not None}
        table, truth = trial.judge(taught, held), [case.label for case in held.values()]
        table.insert(1, "label", pd.Series(truth, table.index, object))
        known = set(conditions_of(case.label for case in taught.values()))
        return table.assign(
            taught=[condition in known for condition in conditions_of(truth)],
            healthy_taught=condition_key(model.healthy) in known,
        )

    tables = []
    with serial_blas():
        for number, one in enumerate(mapped(judge, dealt, model.n_jobs), start=1):
            tables.append(one.assign(fold=number))
            progress(number, len(dealt))
    predictions = _under_one_spelling(pd.concat(tables).sort_index(), cases)
    predictions.insert(1, "group", pd.Series(split.group, dtype=object))
    return Evaluation(
        by=split.by,
        promise=wording.promise(split, [cases[at] for at in predictions.index]),
        predictions=predictions,
        left_out=pd.DataFrame(left_out, columns=["name", "cause"], dtype=object),
        healthy=model.healthy,
        units=np.array([split.unit(at) for at in predictions.index], object),
        noun=trial.noun,
        baseline_input=trial.baseline_input,
    )


def _given(given: Any, labels: Any, model: Diagnoser) -> tuple[Sequence[Recording], pd.DataFrame]:
    """The recordings, and for each its label, grade, file and `cells` to group by."""
    if isinstance(given, str | os.PathLike):
        given = read_manifest(given)
    grades, cells = None, None
    if isinstance(given, Manifest):
        labels = given.labels if labels is None else labels
        given, grades, cells = given.recordings, given.severity, given.table.to_dict("records")
    recordings = as_recordings(given, model.rate)
    count = len(recordings)
    labels = tidy_labels([None] * count if labels is None else labels, count, model.healthy)
    if all(label is None for label in labels):
        raise InputError(
            "no recording has a label, so there is nothing to check a diagnosis against; "
            "add a label column to the manifest, or pass labels"
        )
    sources = recordings.sources if isinstance(recordings, LazyRecordings) else recordings
    files = [os.path.normpath(getattr(one, "path", str(at))) for at, one in enumerate(sources)]
    return recordings, pd.DataFrame({
        "label": pd.Series(labels, dtype=object),
        "grade": tidy_grades(grades, count),
        "file": pd.Series(files, dtype=object),
        "cells": cells or [{}] * count,
    })  # fmt: skip


def _usable(trial: Trial, table: pd.DataFrame) -> tuple[dict[int, Case], list[tuple[Any, str]]]:
    """Labelled cases by position, each recording once, and what is left out with its cause."""
    left_out, sound = [], {}
    rows = zip(trial.cases, table["label"], table["grade"], strict=True)
    for at, (one, label, grade) in enumerate(rows):
        name = one.name or f"recording {at}"
        if isinstance(one, Case):
            sound[at] = replace(one, name=name, label=label, severity=grade)
        else:
            left_out.append((name, one.cause))
    once = {case.id: case for case in merged(sound.values())}
    first: dict[str, int] = {}
    for at, case in sound.items():
        if first.setdefault(case.id, at) != at:
            left_out.append((case.name, f"the same samples as {once[case.id].name}"))
    if all(case.label is None for case in once.values()):
        raise bad_data(*zip(*left_out, strict=True))
    return {at: once[digest] for digest, at in first.items()}, left_out


def _under_one_spelling(predictions: pd.DataFrame, cases: Samples) -> pd.DataFrame:
    spellings = spelt_first(case.label for case in cases.values())
    for column in "label", "condition", "baseline":
        spelt = [
            None if label is None else spellings.get(condition_key(label), label)
            for label in predictions[column]
        ]
        predictions[column] = pd.Series(spelt, predictions.index, object)
    return predictions


@dataclass(frozen=True)
class _Stretch:
    whole: Source | Recording
    number: int

    @property
    def name(self) -> str:
        return f"{self.whole.name or 'a recording'}, stretch {self.number + 1}"

    def read(self) -> Recording:
        whole = self.whole if isinstance(self.whole, Recording) else self.whole.read()
        length = len(whole.signal) // groups.STRETCHES
        start = self.number * length
        gaps = tuple(at - start for at in whole.gaps)
        own = slice(start, start + length)
        tacho = None if whole.tacho is None else whole.tacho[own]
        return replace(whole, signal=whole.signal[own], tacho=tacho, gaps=gaps, name=self.name)


def _in_stretches(
    recordings: Sequence[Recording], table: pd.DataFrame
) -> tuple[Sequence[Recording], pd.DataFrame]:
    wholes = recordings.sources if isinstance(recordings, LazyRecordings) else recordings
    numbers = range(groups.STRETCHES)
    table = table.loc[table.index.repeat(groups.STRETCHES)].reset_index(drop=True)
    table["value"] = [f"stretch {number + 1}" for _ in wholes for number in numbers]
    return LazyRecordings(_Stretch(whole, number) for whole in wholes for number in numbers), table
