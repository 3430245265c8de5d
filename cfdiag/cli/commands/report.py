from pathlib import Path
from typing import Any

import click

from cfdiag.cli import models, options
from cfdiag.cli.exits import Exit, exit_for, mark_saved
from cfdiag.cli.output import require_free
from cfdiag.cli.terminal import counted, say, working
from cfdiag.cli.verdicts import tally
from cfdiag.errors import FileError


@click.command("report")
@options.model_and_recordings
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    default="report.html",
    show_default=True,
    metavar="FILE",
    help="The page to write.",
)
@click.option("--title", default="Machine condition report", help="The page's heading.")
@options.force
@options.facts
@options.jobs
def command(
    paths: tuple[Path, ...],
    output: Path,
    title: str,
    force: bool,
    facts: dict[str, Any],
    jobs: int | None,
) -> Exit:
    """Write an HTML report, worst machines first.

    It is one page that works offline, with each machine's priority, action, plots, reasons and
    trend. With no MODEL the built-in one answers.

    \b
    Examples:
      cfdiag report survey.csv
      cfdiag report plant.cfdiag this-week.csv -o report.html
    """
    require_free(output, force)
    if output.suffix.lower() not in ("", ".html", ".htm"):
        raise FileError(f"{output}: a report is an HTML page; name it .html, and print it to a PDF")
    with working("Writing the report") as progress:
        from cfdiag.readers import gather
        from cfdiag.report import write_report

        model, model_name, files = models.answering(paths, jobs)
        manifest = gather(files, **facts)
        machines = write_report(model, manifest, output, title=title, progress=progress)
    mark_saved(output)
    say(tally(machines, "machine"))
    say(f"Model: {model_name}")
    say(f"Wrote {output}, on {counted(len(manifest), 'recording')}.")
    return exit_for(machines["verdict"].tolist())
