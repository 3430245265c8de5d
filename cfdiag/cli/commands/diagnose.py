from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cfdiag.cli import feature_tables, models, options
from cfdiag.cli.exits import Exit, exit_for
from cfdiag.cli.output import Output
from cfdiag.cli.standings import require_apart
from cfdiag.cli.terminal import remark, working
from cfdiag.cli.verdicts import SPARE, gist, raises_alarm, rows_of, tally, verdict_rows
from cfdiag.cli.workers import Workers
from cfdiag.labels import printable

if TYPE_CHECKING:
    from cfdiag.diagnosis import Diagnoser, Explanation
    from cfdiag.recording import LazyRecordings

_REASONS = 10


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
    if table or models.is_for_tables(paths[0]):
        others = {"history": history, "as_dated": as_dated, "faults": faults}
        feature_tables.refuse_options(**facts, **others, scheduler=workers.scheduler)
        return feature_tables.diagnose(paths, explain, alarm, output, workers.jobs)
    with working("Diagnosing") as progress, workers.client() as client:
        from cfdiag.readers import gather

        model, model_name, files = models.answering(paths, workers.jobs, faults)
        manifest = gather(files, **facts)
        diagnose = model.diagnose
        if history:
            from cfdiag.history import History

            require_apart(history, output)
            diagnose = partial(History(history).diagnose, model, as_dated=as_dated)
        frame = diagnose(manifest.recordings, client=client, progress=progress)
    rows = [row | {"model": model_name} for row in verdict_rows(frame, manifest)]
    reasons = _explanations(model, manifest.recordings, output.format) if explain else []
    text = None
    if output.format == "table":
        shown = output.table([gist(row, model.healthy) for row in rows], SPARE)
        text = "\n".join([f"{shown}Model: {printable(model_name)}\n", *(f"{r}\n" for r in reasons)])
    elif explain:
        rows = [row | {"explanation": one} for row, one in zip(rows, reasons, strict=True)]
    output.write(rows, text=text)
    if len(frame) > 1 or output.file:
        remark(tally(frame))
    return exit_for(frame["verdict"].tolist(), alarm and raises_alarm(frame))


def _explanations(model: "Diagnoser", recordings: "LazyRecordings", format: str) -> list[Any]:
    from cfdiag.diagnosis import explain, in_runs

    known = model.snapshot()

    def explained(run: Iterable[Any]) -> list[Any]:
        return [_written(explain(*known, one), format) for one in run]

    with working("Explaining") as progress:
        return list(chain(*in_runs(explained, recordings, model.n_jobs, progress=progress)))


def _written(found: "Explanation", format: str) -> Any:
    if format == "table":
        return str(found)
    if format == "csv":
        return " | ".join(line.strip() for line in str(found).split("\n")[1:])
    return {
        "findings": [one._asdict() for one in found.findings],
        "evidence": found.evidence,
        "ratings": found.ratings.to_dict(),
        "runner_up": found.runner_up,
        "against": found.against,
        "contributions": rows_of(found.contributions.head(_REASONS)),
        "changes": rows_of(found.changes.head(_REASONS)),
        "unusual": rows_of(found.unusual.head(_REASONS)),
        "nearest": rows_of(found.nearest),
    }
