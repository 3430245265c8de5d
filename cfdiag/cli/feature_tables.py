"""Runs `train`, `diagnose`, `ingest`, `evaluate` and `inspect` on tables of features."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cfdiag.cli import models
from cfdiag.cli.exits import Exit, exit_for
from cfdiag.cli.formatting import as_name_value_lines
from cfdiag.cli.output import Output
from cfdiag.cli.terminal import counted, listed, remark, say, working
from cfdiag.cli.training_data import say_new_conditions, warn_if_no_healthy_label
from cfdiag.cli.verdicts import MAX_REASONS, count_summary, reasons_on_one_line, rows_of
from cfdiag.errors import InputError

if TYPE_CHECKING:
    from cfdiag.readers import FeatureTable
    from cfdiag.tables import TableDiagnoser, TableExplanation


def refuse_options(**given: Any) -> None:
    """Refuse options that apply only to waveforms, because ignoring one would mislead."""
    if name := next((name for name, value in given.items() if value), None):
        option = "--" + name.replace("_", "-")
        raise click.UsageError(
            f"{option} is not for a table of features", click.get_current_context()
        )


def new_model(settings: dict[str, Any], jobs: int | None) -> "TableDiagnoser":
    from cfdiag.tables import TableDiagnoser

    usable = {name: settings[name] for name in settings.keys() & {"healthy", "random_state"}}
    refuse_options(**{name: value for name, value in settings.items() if name not in usable})
    return TableDiagnoser(n_jobs=jobs, **usable)


def read_tables(
    paths: Sequence[Path], label_column: str | None = None, model: "TableDiagnoser | None" = None
) -> "FeatureTable":
    """Read the files as one table, in which each row is named by its number and its file."""
    import pandas as pd

    from cfdiag.labels import name_key
    from cfdiag.readers import FeatureTable, read_table

    needed = getattr(model, "feature_names_in_", ())
    tables = [read_table(path, label=label_column, features=needed) for path in paths]
    spellings: dict[str, str] = {}
    features, about = [], []
    for path, table in zip(paths, tables, strict=True):
        names = [f"{number} of {path}" for number in table.features.index]
        renamed = table.features.rename(
            columns=lambda heading: spellings.setdefault(name_key(heading), heading)
        )
        features.append(renamed.set_axis(names))
        about.append(table.about.set_axis(names))
    labels = [label for table in tables for label in table.labels]
    return FeatureTable(pd.concat(features), labels, pd.concat(about))


def labels_of(table: "FeatureTable", label: str | None) -> list[str | None]:
    """Return the table's labels, or `label` for every row if no row contradicts it."""
    from cfdiag.cases import condition_key

    if label is None:
        return table.labels
    for row, stated in zip(table.features.index, table.labels, strict=True):
        if stated is not None and condition_key(stated) != condition_key(label):
            raise InputError(f"row {row} is labelled {stated!r}, not {label!r}; leave out --label")
    return [label] * len(table.labels)


def require_labels(labels: Iterable[str | None]) -> None:
    if not any(labels):
        raise InputError("no row has a label; add a label column, or name it with --label-column")


def label_counts(labels: Iterable[Any]) -> str:
    counts = Counter("no label" if label is None else label for label in labels)
    return listed(f"{label} ({count:,})" for label, count in counts.items())


def train(
    paths: Sequence[Path],
    label: str | None,
    label_column: str | None,
    model: "TableDiagnoser",
    output: Path,
    force: bool,
) -> None:
    with working("Training"):
        table = read_tables(paths, label_column)
        labels = labels_of(table, label)
        require_labels(labels)
        warn_if_no_healthy_label(labels, model.healthy, "row")
        model.fit(table.features, labels)
    models.save_new(model, output, force)
    say(f"Trained on {counted(len(labels), 'row')}: {label_counts(labels)}.")
    say(f"Features: {listed(table.features)}.")
    say(f"Wrote {output}.")


def ingest(model_path: Path, paths: Sequence[Path], label: str | None, column: str | None) -> None:
    with working("Ingesting"), models.editing(model_path, kinds=models.TABLE) as model:
        table, before = read_tables(paths, column, model), set(model.classes_)
        labels = labels_of(table, label)
        model.partial_fit(table.features, labels)
    say(f"Took in {counted(len(labels), 'row')}: {label_counts(labels)}.")
    say_new_conditions(before, model.classes_)
    if model.refit_due_:
        say(f"A refit is due. Run: cfdiag refit {model_path}")


def diagnose(
    paths: Sequence[Path], explain: bool, alarm: bool, output: Output, jobs: int | None
) -> Exit:
    model_path, *files = paths
    if not files or not models.is_model_path(model_path):
        message = "give a model that `cfdiag train --table` wrote, and then the tables"
        raise click.UsageError(message, click.get_current_context())
    with working("Diagnosing"):
        model = models.load(model_path, jobs, models.TABLE)
        table = read_tables(files, model=model)
        frame = model.diagnose(table.features)
        explained = range(len(frame)) if explain else ()
        explanations = [model.explain(table.features.iloc[[at]]) for at in explained]
    about = table.about.assign(label=table.labels).rename_axis("row").reset_index()
    rows = [facts | result for facts, result in zip(rows_of(about), rows_of(frame), strict=True)]
    pairs = list(zip(rows, explanations, strict=False))
    if output.format == "table":
        reasons = [f"Row {row['row']}: {explanation}\n" for row, explanation in pairs]
        shown = output.table(rows, ["confidence", "novelty"])
        output.write(rows, text="\n".join([shown, *reasons]))
    else:
        for row, explanation in pairs:
            row["explanation"] = _exported(explanation, output.format)
        output.write(rows)
    remark(count_summary(frame.assign(priority=None), "row"))
    return exit_for(frame["verdict"].tolist(), alarm and bool((frame["verdict"] != "normal").any()))


def _exported(explanation: "TableExplanation", format: str) -> Any:
    if format == "csv":
        return reasons_on_one_line(explanation)
    return {
        "against": explanation.against,
        "contributions": rows_of(explanation.contributions.head(MAX_REASONS)),
        "unusual": rows_of(explanation.unusual.head(MAX_REASONS)),
    }


def show_model(path: Path, output: Output) -> None:
    model = models.load(path, kinds=models.TABLE)
    facts = {
        "model": str(path),
        "rows": len(model.labels_),
        "unlabelled": int(model.labels_.isna().sum()),
        "refit_due": model.refit_due_,
        "healthy_label": model.healthy,
        "columns": list(getattr(model, "feature_names_in_", range(model.n_features_in_))),
    }
    counts = model.labels_.value_counts(sort=False).items()
    conditions = [{"condition": label, "rows": count} for label, count in counts]
    heading = as_name_value_lines(facts | {"columns": listed(facts["columns"])})
    text = f"{heading}\n{output.table(conditions)}"
    output.write(conditions, text=text, whole=facts | {"conditions": conditions})
