"""`cfdiag train` fits a new model to recordings or to a table of features."""

from collections.abc import Container
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cfdiag.cli import feature_tables, models, options
from cfdiag.cli.output import check_output_path
from cfdiag.cli.terminal import counted, listed, say, warn, with_cli_options, working
from cfdiag.cli.training_data import (
    gather_for_training,
    labels_of,
    read_manifests,
    warn_if_no_healthy_label,
)
from cfdiag.cli.workers import Workers
from cfdiag.errors import BadDataError, FileError, InputError

if TYPE_CHECKING:
    from cfdiag.readers import Manifest


@click.command("train")
@options.recordings
@click.option(
    "-o", "--output", type=options.PATH, required=True, metavar="MODEL", help="The model to write."
)
@options.label
@options.table
@options.label_column
@options.force
@options.settings
@options.facts
@options.workers
def command(
    paths: tuple[Path, ...],
    output: Path,
    label: str | None,
    table: bool,
    label_column: str | None,
    force: bool,
    settings: dict[str, Any],
    facts: dict[str, Any],
    workers: Workers,
) -> None:
    """Learn baselines and faults from recordings.

    A manifest is a CSV or xlsx table with the columns file and label, and any of machine, point,
    time, severity and the options below. A folder with one subfolder a condition does as well, and
    with --label so do signal files. Options fill in what rows lack.

    An unlabelled file that is bad is left out. If a labelled one is, nothing is written.

    \b
    Examples:
      cfdiag train pump-3/*.wav --label normal --machine pump-3 --rpm 1480 -o plant.cfdiag
      cfdiag train manifest.csv -o plant.cfdiag
      cfdiag train recordings/ --rate 25.6kHz --healthy good -o pump.cfdiag
      cfdiag train --table features.csv -o fans.cfdiag
    """
    check_output_path(output, force, model=True)
    if table or label_column:
        feature_tables.refuse_options(**facts, scheduler=workers.scheduler)
        table_model = feature_tables.new_model(settings, workers.jobs)
        feature_tables.train(paths, label, label_column, table_model, output, force)
        return
    with working("Training") as progress, workers.client() as client:
        from cfdiag.diagnosis import Diagnoser, select

        manifest = _manifest(paths, label, facts)
        labels, model = labels_of(manifest, label), Diagnoser(n_jobs=workers.jobs, **settings)
        warn_if_no_healthy_label(labels, model.healthy)

        def fit_without(left_out: Container[int]) -> None:
            kept = [at for at in range(len(labels)) if at not in left_out]
            kept_labels = [labels[at] for at in kept]
            grades = manifest.severity and [manifest.severity[at] for at in kept]
            recordings = select(manifest.recordings, kept)
            model.fit(recordings, kept_labels, grades, client=client, progress=progress)

        bad: dict[int, str] = {}
        try:
            fit_without(bad)
        except BadDataError:  # Only now are the files read again, to find the bad ones.
            if not (bad := _bad_unlabelled(manifest, labels, workers.jobs, client)):
                raise
            fit_without(bad)
    for cause in bad.values():
        warn(f"left out {with_cli_options(cause)}")
    models.save_new(model, output, force)
    cases = model.cases_
    counts = cases["label"].value_counts(dropna=False, sort=False).items()
    taught = (f"{label if isinstance(label, str) else 'no label'} ({n})" for label, n in counts)
    say(f"Trained on {counted(len(cases), 'recording')}: {listed(taught)}.")
    if repeats := len(manifest) - len(bad) - len(cases):
        say(f"Left out {counted(repeats, 'recording')} with the same samples as another.")
    if bad:
        say(f"Left out {counted(len(bad), 'unlabelled recording')} as bad data.")
    say(f"Wrote {output}.")


def _manifest(paths: tuple[Path, ...], label: str | None, facts: dict[str, Any]) -> "Manifest":
    if label is not None:
        return gather_for_training(paths, facts)
    remedy = "to make healthy recordings a baseline, add --label normal"
    try:
        manifest = read_manifests(paths, facts)
    except FileError as error:
        if "is not a manifest" not in str(error):
            raise
        raise FileError(f"{error}; or, {remedy}") from error
    if all(stated is None for stated in manifest.labels):
        raise InputError(f"no recording has a label; add a label column or, {remedy}")
    return manifest


def _bad_unlabelled(
    manifest: "Manifest", labels: list[str | None], jobs: int | None, client: Any
) -> dict[int, str]:
    """Map the position of each bad unlabelled recording to its name and the cause."""
    from cfdiag.diagnosis import BAD_DATA, pretrained, select

    unlabelled = [at for at, label in enumerate(labels) if label is None]
    judge = pretrained().set_params(n_jobs=jobs)
    rows = judge.diagnose(select(manifest.recordings, unlabelled), client=client)
    rows = rows.set_axis(unlabelled)[rows["verdict"].to_numpy() == BAD_DATA]
    return {
        at: note if name in note else f"{name}: {note}"
        for at, name, note in zip(rows.index, rows["name"], rows["note"], strict=True)
    }
