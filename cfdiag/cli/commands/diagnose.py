from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cfdiag.cli import models, options
from cfdiag.cli.exits import Exit, exit_for
from cfdiag.cli.output import Output
from cfdiag.cli.terminal import remark, working
from cfdiag.cli.verdicts import rows_of, tally, verdict_rows
from cfdiag.cli.workers import Workers

if TYPE_CHECKING:
    from cfdiag.diagnosis.diagnoser import Diagnoser
    from cfdiag.recording import LazyRecordings

_REASONS = 10


@click.command("diagnose")
@options.model
@options.recordings
@click.option("--explain", is_flag=True, help="Give the reasons and the nearest past cases.")
@click.option("--alarm", is_flag=True, help="Exit with 4 if any verdict is fault or unknown.")
@options.facts
@options.output
@options.workers
def command(
    model_path: Path,
    paths: tuple[Path, ...],
    explain: bool,
    alarm: bool,
    facts: dict[str, Any],
    output: Output,
    workers: Workers,
) -> Exit:
    """Give each recording a verdict.

    The verdict is normal, fault, unknown or bad data. Give any mix of signal files, folders and
    manifests. Options fill in what they lack. A bad file is a row of its own and the rest go on;
    the exit code is then 3.

    \b
    Examples:
      cfdiag diagnose plant.cfdiag today/ -o today.csv
      cfdiag diagnose plant.cfdiag 105.mat --rate 12000 --channel X105_DE_time
      cfdiag diagnose plant.cfdiag fan.wav --rpm 1480 --bearing 6205 --explain
    """
    with working("Diagnosing") as progress, workers.client() as client:
        from cfdiag.readers import gather

        model = models.load(model_path, workers.jobs)
        manifest = gather(paths, **facts)
        frame = model.diagnose(manifest.recordings, client=client, progress=progress)
    rows, text = verdict_rows(frame, manifest), None
    if explain:
        reasons = _explanations(model, manifest.recordings, output.format)
        text = "\n".join([output.table(rows), *(f"{one}\n" for one in reasons)])
        rows = [row | {"explanation": one} for row, one in zip(rows, reasons, strict=True)]
    output.write(rows, text=text)
    verdicts = frame["verdict"].tolist()
    if len(verdicts) > 1 or output.file:
        remark(tally(verdicts))
    return exit_for(verdicts, alarm)


def _explanations(model: "Diagnoser", recordings: "LazyRecordings", format: str) -> list[Any]:
    from cfdiag.diagnosis.work import mapped, select

    def explained(at: int) -> Any:
        found = model.explain(select(recordings, [at]))
        if format == "table":
            return str(found)
        if format == "csv":
            return " | ".join(line.strip() for line in str(found).split("\n")[1:])
        return {
            "ratings": found.ratings.to_dict(),
            "runner_up": found.runner_up,
            "against": found.against,
            "contributions": rows_of(found.contributions.head(_REASONS)),
            "unusual": rows_of(found.unusual.head(_REASONS)),
            "nearest": rows_of(found.nearest),
        }

    reasons = []
    with working("Explaining") as progress:
        for one in mapped(explained, range(len(recordings)), model.n_jobs):
            reasons.append(one)
            progress(len(reasons), len(recordings))
    return reasons
