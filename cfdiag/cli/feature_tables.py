"""What `train`, `diagnose`, `ingest`, `evaluate` and `inspect` do with tables of features."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cfdiag.cli import models
from cfdiag.cli.exits import Exit, exit_for
from cfdiag.cli.output import Output
from cfdiag.cli.tables import as_facts
from cfdiag.cli.terminal import counted, listed, remark, say, working
from cfdiag.cli.verdicts import rows_of, tally
from cfdiag.errors import InputError

if TYPE_CHECKING:
    from cfdiag.readers import FeatureTable
    from cfdiag.tables import TableDiagnoser

_REASONS = 10


def refuse_options(**given: Any) -> None:
    """Those that are about waveforms. To pass over one would mislead."""
    if name := next((name for name, value in given.items() if value), None):
        option = "--" + name.replace("_", "-")
        raise click.UsageError(
            f"{option} is not for a table of features", click.get_current_context()
        )


def new_model(settings: dict[str, Any], jobs: int | None) -> "TableDiagnoser":
    from cfdiag.tables import TableDiagnoser

    own = {name: settings[name] for name in settings.keys() & {"healthy", "random_state"}}
    refuse_options(**{name: value for name, value in settings.items() if name not in own})
    return TableDiagnoser(n_jobs=jobs, **own)


def read_tables(
    paths: Sequence[Path], label_column: str | None = None, model: "TableDiagnoser | None" = None
) -> "FeatureTable":
    """As one, whose rows are named by their files and their numbers."""
    import pandas as pd

    from cfdiag.labels import name_key
    from cfdiag.readers import FeatureTable, read_table

    needed = getattr(model, "feature_names_in_", ())
    tables = [read_table(path, label=label_column, features=needed) for path in paths]
    spellings: dict[str, str] = {}
    features, about = [], []
    for path, table in zip(paths, tables, strict=True):
        names = [f"{number} of {path}" for number in table.features.index]
        own = table.features.rename(columns=lambda one: spellings.setdefault(name_key(one), one))
        features.append(own.set_axis(names))
        about.append(table.about.set_axis(names))
    labels = [label for table in tables for label in table.labels]
    return FeatureTable(pd.concat(features), labels, pd.concat(about))


def labels_of(table: "FeatureTable", label: str | None) -> list[str | None]:
    """The table's own labels, or `label` for all if none of those contradicts it."""
    from cfdiag.cases import condition_key

    if label is None:
        return table.labels
    for row, own in zip(table.features.index, table.labels, strict=True):
        if own is not None and condition_key(own) != condition_key(label):
            raise InputError(f"row {row} is labelled {own!r}, not {label!r}; leave out --label")
    return [label] * len(table.labels)


def require_labels(labels: Iterable[str | None]) -> None:
    if not any(labels):
        raise InputError("no row has a label; add a label column, or name it with --label-column")


def taught_counts(labels: Iterable[Any]) -> str:
    counts = Counter("no label" if label is None else label for label in labels)
    return listed(f"{label} ({count:,})" for label, count in counts.items())


def ingest(model_path: Path, paths: Sequence[Path], label: str | None, column: str | None) -> None:
    with working("Ingesting"), models.editing(model_path, kinds=models.TABLE) as model:
        table, before = read_tables(paths, column, model), set(model.classes_)
        labels = labels_of(table, label)
        model.partial_fit(table.features, labels)
    say(f"Took in {counted(len(labels), 'row')}: {taught_counts(labels)}.")
    if new := [one for one in model.classes_ if one not in before]:
        say(f"New to the model: {listed(new)}.")
    if model.refit_due_:
        say(f"A refit is due. Run: cfdiag refit {model_path}")


def diagnose(
    paths: Sequence[Path], explain: bool, alarm: bool, output: Output, jobs: int | None
) -> Exit:
    model_path, *files = paths
    if not files or not models.names_model(model_path):
        message = "give a model that `cfdiag train --table` wrote, and then the tables"
        raise click.UsageError(message, click.get_current_context())
    with working("Diagnosing"):
        model = models.load(model_path, jobs, models.TABLE)
        table = read_tables(files, model=model)
        frame = model.diagnose(table.features)
        places = range(len(frame)) if explain else ()
        reasons = [model.explain(table.features.iloc[[at]]) for at in places]
    about = table.about.assign(label=table.labels).rename_axis("row").reset_index()
    rows = [own | row for own, row in zip(rows_of(about), rows_of(frame), strict=True)]
    named = [f"Row {row['row']}: {one}\n" for row, one in zip(rows, reasons, strict=False)]
    text = (
        "\n".join([output.table(rows, ["confidence", "novelty"]), *named])
        if output.format == "table"
        else None
    )
    for row, one in zip(rows, reasons, strict=False):
        parts = {
            name: rows_of(getattr(one, name).head(_REASONS))
            for name in ("contributions", "unusual")
        }
        lines = " | ".join(line.strip() for line in str(one).split("\n")[1:])
        row["explanation"] = lines if output.format == "csv" else {"against": one.against, **parts}
    output.write(rows, text=text)
    remark(tally(frame.assign(priority=None), "row"))
    return exit_for(frame["verdict"].tolist(), alarm and bool((frame["verdict"] != "normal").any()))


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
    text = f"{as_facts(facts | {'columns': listed(facts['columns'])})}\n{output.table(conditions)}"
    output.write(conditions, text=text, whole=facts | {"conditions": conditions})
