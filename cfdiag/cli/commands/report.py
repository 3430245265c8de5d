"""`cfdiag report` writes an HTML report from recordings or a history."""

from pathlib import Path
from typing import Any

import click

from cfdiag.cli import models, options
from cfdiag.cli.exits import Exit, exit_for, mark_saved
from cfdiag.cli.output import check_output_path
from cfdiag.cli.status_rows import as_of_option
from cfdiag.cli.terminal import counted, say, working
from cfdiag.cli.verdicts import count_summary
from cfdiag.errors import FileError


@click.command("report")
@click.argument("paths", metavar="[MODEL] [FILES_OR_MANIFEST]...", type=options.PATH, nargs=-1)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    default="report.html",
    show_default=True,
    metavar="FILE",
    help="The page to write.",
)
@click.option(
    "--history",
    type=options.PATH,
    metavar="FILE",
    help="Report on all that this history holds, after adding any recordings to it.",
)
@options.title
@as_of_option
@options.force
@options.facts
@options.jobs
def command(
    paths: tuple[Path, ...],
    output: Path,
    history: Path | None,
    title: str,
    as_of: str | None,
    force: bool,
    facts: dict[str, Any],
    jobs: int | None,
) -> Exit:
    """Write an HTML report, worst machines first.

    It is one page that can be mailed and works offline, with what changed, the work list, and each
    point's trends, spectra and reasons. With no MODEL the built-in one answers. A history needs no
    model and no files.

    \b
    Examples:
      cfdiag report survey.csv
      cfdiag report plant.cfdiag this-week.csv -o report.html
      cfdiag report --history plant.db
    """
    if not paths and not history:
        raise click.UsageError("give recordings, a manifest, or --history FILE")
    check_output_path(output, force)
    if output.suffix.lower() not in ("", ".html", ".htm"):
        raise FileError(f"{output}: a report is an HTML page; name it .html, and print it to a PDF")
    with working("Writing the report") as progress:
        from cfdiag.report import write_report
        from cfdiag.report.intake import gathered

        model, manifest, source = None, None, f"History: {history}"
        if paths:
            model, model_name, files = models.split_model_and_files(paths, jobs)
            manifest, source = gathered(files, **facts), f"Model: {model_name}"
        machines = write_report(
            model, manifest, output, history=history, title=title, as_of=as_of, progress=progress
        )
    mark_saved(output)
    overdue = machines["stale"] & machines["priority"].isna() & (machines["verdict"] != "bad data")
    if not overdue.all():
        say(count_summary(machines[~overdue], "machine"))
    if overdue.any():  # Counting their old verdicts would falsely reassure.
        say(f"{counted(int(overdue.sum()), 'machine')} with no recent data.")
    say(source)
    about = f", on {counted(len(manifest), 'recording')}" if manifest and not history else ""
    say(f"Wrote {output}{about}.")
    return exit_for(machines["verdict"].tolist())
