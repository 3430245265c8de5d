"""`cfdiag diagnose` gives each recording a verdict, a priority and an action."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cfdiag.cli import feature_tables, models, options
from cfdiag.cli.exits import Exit, exit_for
from cfdiag.cli.output import Output
from cfdiag.cli.status_rows import require_not_history
from cfdiag.cli.terminal import remark, working
from cfdiag.cli.verdicts import (
    MAX_REASONS,
    OPTIONAL_COLUMNS,
    count_summary,
    planner_row,
    raises_alarm,
    reasons_on_one_line,
    rows_of,
    verdict_rows,
)
from cfdiag.cli.workers import Workers
from cfdiag.labels import printable

if TYPE_CHECKING:
    from cfdiag.diagnosis import Explanation


@click.command("diagnose")
@options.model_and_recordings
@click.option("--explain", is_flag=True, help="Give the reasons and the nearest past cases.")
@click.option(
    "--alarm", is_flag=True, help="Exit with 4 on priority plan or act, or on a dead sensor."
)
@click.option(
    "--history",
    type=options.PATH,
    metavar="FILE",
    help="Also keep the results in this history, for `status`. It is made if there is none.",
)
@click.option(
    "--as-dated", is_flag=True, help="For an old archive: believe dates years before the history's."
)
@options.table
@options.faults
@options.facts
@options.output
@options.workers
def command(
    paths: tuple[Path, ...],
    explain: bool,
    alarm: bool,
    history: Path | None,
    as_dated: bool,
    table: bool,
    faults: Path | None,
    facts: dict[str, Any],
    output: Output,
    workers: Workers,
) -> Exit:
    """Say what is wrong with each recording, and what to do.

    Each gets a verdict (normal, fault, unknown or bad data), a priority (ok, watch, plan or act)
    and an action. With no MODEL the built-in one answers, which needs a speed and has no baselines.

    Give any mix of signal files, folders and manifests. Options fill in what they lack. A bad file
    is a row of its own and the rest go on; the exit code is then 3.

    \b
    Examples:
      cfdiag diagnose fan.wav --rpm 1480 --bearing 6205 --explain
      cfdiag diagnose plant.cfdiag today/ -o today.csv --history plant.db
      cfdiag diagnose plant.cfdiag 105.mat --rate 12000 --channel X105_DE_time
      cfdiag diagnose fans.cfdiag --table today.csv
    """
    if table or models.is_table_model(paths[0]):
        others = {"history": history, "as_dated": as_dated, "faults": faults}
        feature_tables.refuse_options(**facts, **others, scheduler=workers.scheduler)
        return feature_tables.diagnose(paths, explain, alarm, output, workers.jobs)
    with working("Diagnosing") as progress, workers.client() as client:
        from cfdiag.readers import gather

        model, model_name, files = models.split_model_and_files(paths, workers.jobs, faults)
        manifest = gather(files, **facts)
        diagnose = model.diagnose
        if history:
            from cfdiag.history import History

            require_not_history(history, output)
            diagnose = partial(History(history).diagnose, model, as_dated=as_dated)
        convert = partial(_formatted, format=output.format) if explain else False
        frame = diagnose(manifest.recordings, explain=convert, client=client, progress=progress)
    reasons = frame.pop("explanation").tolist() if explain else []
    rows = [row | {"model": model_name} for row in verdict_rows(frame, manifest)]
    text = None
    if output.format == "table":
        shown = output.table([planner_row(row, model.healthy) for row in rows], OPTIONAL_COLUMNS)
        text = f"{shown}Model: {printable(model_name)}\n"
        text += "".join(f"\n{reason}\n" for reason in reasons)
    elif explain:
        rows = [row | {"explanation": reason} for row, reason in zip(rows, reasons, strict=True)]
    output.write(rows, text=text)
    if len(frame) > 1 or output.file:
        remark(count_summary(frame))
    return exit_for(frame["verdict"].tolist(), alarm and raises_alarm(frame))


def _formatted(explanation: "Explanation", format: str) -> Any:
    if format == "table":
        return str(explanation)
    if format == "csv":
        return reasons_on_one_line(explanation)
    return {
        "findings": [finding._asdict() for finding in explanation.findings],
        "evidence": explanation.evidence,
        "ratings": explanation.ratings.to_dict(),
        "runner_up": explanation.runner_up,
        "against": explanation.against,
        "contributions": rows_of(explanation.contributions.head(MAX_REASONS)),
        "changes": rows_of(explanation.changes.head(MAX_REASONS)),
        "unusual": rows_of(explanation.unusual.head(MAX_REASONS)),
        "nearest": rows_of(explanation.nearest),
    }
