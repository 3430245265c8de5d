from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cfdiag.cli import models, options
from cfdiag.cli.teaching import gather_taught
from cfdiag.cli.terminal import counted, listed, say, working
from cfdiag.cli.workers import Workers
from cfdiag.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from cfdiag.readers import Manifest


@click.command("ingest")
@options.model
@options.recordings
@click.option("--label", metavar="LABEL", help="The condition of all these recordings.")
@click.option("--severity", type=float, metavar="GRADE", help="Their grade, where they have none.")
@options.facts
@options.workers
def command(
    model_path: Path,
    paths: tuple[Path, ...],
    label: str | None,
    severity: float | None,
    facts: dict[str, Any],
    workers: Workers,
) -> None:
    """Teach a model new cases, without retraining.

    They may be unlabelled, or of a new condition or machine. A recording that the model already
    has counts once. If any file is bad, all are listed and the model stays as it was.

    \b
    Examples:
      cfdiag ingest plant.cfdiag findings.csv
      cfdiag ingest plant.cfdiag pump-3/*.wav --label outer --machine pump-3 --rpm 1480
    """
    with (
        working("Ingesting") as progress,
        workers.client() as client,
        models.editing(model_path, workers.jobs) as model,
    ):
        manifest = gather_taught(paths, facts)
        labels = manifest.labels if label is None else _labelled(manifest, label)
        grades = [severity if g is None else g for g in manifest.severity or [None] * len(labels)]
        before, conditions = model.cases_, set(model.classes_)
        model.partial_fit(manifest.recordings, labels, grades, client=client, progress=progress)
    say(_summary(len(manifest), before, model.cases_))
    if new := [one for one in model.classes_ if one not in conditions]:
        say(f"New to the model: {listed(new)}.")
    if model.refit_due_:
        say(
            f"A refit is due: the factors leave {model.drift_:.1f} times as much of recent cases "
            f"unexplained as usual. Run: cfdiag refit {model_path}"
        )


def _labelled(manifest: "Manifest", label: str) -> list[str | None]:
    from cfdiag.cases import condition_key

    for source, own in zip(manifest.recordings.sources, manifest.labels, strict=True):
        if own is not None and condition_key(own) != condition_key(label):
            raise InputError(
                f"{source.name}: its manifest or subfolder labels it {own!r}, not {label!r}; "
                "leave out --label, or name the files themselves"
            )
    return [label] * len(manifest)


def _summary(given: int, before: "pd.DataFrame", after: "pd.DataFrame") -> str:
    known = after["id"].isin(before["id"])
    new = int((~known).sum())
    parts = [f"{new:,} new"]
    if unlabelled := after["label"][~known].isna().sum():
        parts[0] += f" ({unlabelled:,} without a label)"
    if given > new:
        parts.append(f"{given - new:,} already known")
    if named := before["label"].isna().sum() - after["label"][known].isna().sum():
        parts[-1] += f" ({named:,} labelled now)"
    total = counted(len(after), "case")
    return f"{counted(given, 'recording')}: {', '.join(parts)}. The model has {total}."
