"""Runs an evaluation: it rates the recordings once, splits them, and tests each fold."""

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
    first_spellings,
    merged,
    tidy_grades,
    tidy_labels,
)
from cfdiag.diagnosis import Diagnoser, Progress, as_recordings, bad_data
from cfdiag.errors import InputError
from cfdiag.evaluation import groups, wording
from cfdiag.evaluation.folds import deal
from cfdiag.evaluation.recording_trial import RecordingTrial
from cfdiag.evaluation.result import Evaluation
from cfdiag.evaluation.table_trial import TableTrial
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
        return _evaluate_table(manifest, labels, by, model, report)
    paper = model if isinstance(model, PaperDiagnoser) else None
    if paper or model is None:
        model = Diagnoser(random_state=paper.random_state if paper else 0)
    if not isinstance(model, Diagnoser):
        raise InputError(f"model is {model!r}; give a cfdiag.Diagnoser, whose settings are used")
    recordings, table = _recordings_and_table(manifest, labels, model)
    table["value"], by = groups.values_of(by, table.pop("cells").tolist())
    if by == groups.STRETCH:
        recordings, table = _in_stretches(recordings, table)
    count, conditions = len(recordings), conditions_of(table["label"].tolist())
    trial = RecordingTrial(
        model, recordings, conditions, client, lambda done, _: report(done, 2 * count), paper
    )
    cases, left_out = _usable_cases(trial, table)
    split = groups.choose(by, cases, table)
    return _cross_validate(
        trial,
        cases,
        split,
        left_out,
        model,
        lambda done, folds: report(count + count * done // folds, 2 * count),
    )


def _evaluate_table(
    given: Any, labels: Any, by: Any, model: TableDiagnoser, progress: Progress
) -> Evaluation:
    if isinstance(given, str | os.PathLike):
        given = read_table(given)
    about = None
    if isinstance(given, FeatureTable):
        labels = given.labels if labels is None else labels
        given, about = given.features, given.about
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
    return _cross_validate(trial, rows, split, [], model, progress)


def _cross_validate(
    trial: Any,
    cases: Samples,
    split: groups.Split,
    left_out: list[tuple[Any, str]],
    model: Diagnoser | TableDiagnoser,
    progress: Progress,
) -> Evaluation:
    """Test each fold with `trial`, and call `progress` after each."""
    left_out += [(cases[at].name, f"it has no {split.by}") for at in cases if at not in split.group]
    folds = deal(split, {at: cases[at].label for at in split.group}, model.random_state)

    def test_fold(fold: list[int]) -> pd.DataFrame:
        taught = {at: cases[at] for at in sorted(split.group.keys() - set(fold))}
        held = {at: cases[at] for at in fold if cases[at].label is not None}
        table, truth = trial.test_fold(taught, held), [case.label for case in held.values()]
        table.insert(1, "label", pd.Series(truth, table.index, object))
        known = set(conditions_of(case.label for case in taught.values()))
        return table.assign(
            taught=[condition in known for condition in conditions_of(truth)],
            healthy_taught=condition_key(model.healthy) in known,
        )

    tables = []
    with serial_blas():
        for number, fold_table in enumerate(mapped(test_fold, folds, model.n_jobs), start=1):
            tables.append(fold_table.assign(fold=number))
            progress(number, len(folds))
    predictions = _with_unified_spelling(pd.concat(tables).sort_index(), cases)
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


def _recordings_and_table(
    given: Any, labels: Any, model: Diagnoser
) -> tuple[Sequence[Recording], pd.DataFrame]:
    """Return the recordings, and a table of their labels, grades, files and manifest `cells`."""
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
    files = [
        os.path.normpath(getattr(source, "path", str(at))) for at, source in enumerate(sources)
    ]
    return recordings, pd.DataFrame({
        "label": pd.Series(labels, dtype=object),
        "grade": tidy_grades(grades, count),
        "file": pd.Series(files, dtype=object),
        "cells": cells or [{}] * count,
    })  # fmt: skip


def _usable_cases(
    trial: RecordingTrial, table: pd.DataFrame
) -> tuple[dict[int, Case], list[tuple[Any, str]]]:
    """Return the cases by position, without duplicates, and what was left out with its cause."""
    left_out, readable = [], {}
    rows = zip(trial.cases, table["label"], table["grade"], strict=True)
    for at, (outcome, label, grade) in enumerate(rows):
        name = outcome.name or f"recording {at}"
        if isinstance(outcome, Case):
            readable[at] = replace(outcome, name=name, label=label, severity=grade)
        else:
            left_out.append((name, outcome.cause))
    unique = {case.id: case for case in merged(readable.values())}
    first: dict[str, int] = {}
    for at, case in readable.items():
        if first.setdefault(case.id, at) != at:
            left_out.append((case.name, f"the same samples as {unique[case.id].name}"))
    if all(case.label is None for case in unique.values()):
        raise bad_data(*zip(*left_out, strict=True))
    return {at: unique[digest] for digest, at in first.items()}, left_out


def _with_unified_spelling(predictions: pd.DataFrame, cases: Samples) -> pd.DataFrame:
    spellings = first_spellings(case.label for case in cases.values())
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
        span = slice(start, start + length)
        tacho = None if whole.tacho is None else whole.tacho[span]
        return replace(whole, signal=whole.signal[span], tacho=tacho, gaps=gaps, name=self.name)


def _in_stretches(
    recordings: Sequence[Recording], table: pd.DataFrame
) -> tuple[Sequence[Recording], pd.DataFrame]:
    wholes = recordings.sources if isinstance(recordings, LazyRecordings) else recordings
    numbers = range(groups.STRETCHES)
    table = table.loc[table.index.repeat(groups.STRETCHES)].reset_index(drop=True)
    table["value"] = [f"stretch {number + 1}" for _ in wholes for number in numbers]
    return LazyRecordings(_Stretch(whole, number) for whole in wholes for number in numbers), table
