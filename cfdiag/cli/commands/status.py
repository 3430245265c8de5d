"""`cfdiag status` lists the machines or points of a history, worst first."""

from pathlib import Path

import click

from cfdiag.cli import options
from cfdiag.cli.exits import Exit
from cfdiag.cli.output import Output
from cfdiag.cli.status_rows import (
    OPTIONAL_COLUMNS,
    as_of_option,
    display_row,
    require_not_history,
    rows_with_none,
)
from cfdiag.cli.terminal import counted, warn


@click.command("status")
@click.argument("path", metavar="HISTORY", type=options.PATH)
@click.option("--points", is_flag=True, help="One row a measuring point.")
@click.option(
    "--alarm", is_flag=True, help="Exit with 4 on open work, or on no data that no stop explains."
)
@as_of_option
@options.output
def command(path: Path, points: bool, alarm: bool, as_of: str | None, output: Output) -> Exit:
    """List a history's machines, worst first.

    Each has the priority that two of its last three visits reach, at its worst point, and lists
    each of its faults once. It is stale on bad data, or after three usual intervals. The time
    left until the act level is given only where a rise is under way: many bearings give no warning.

    \b
    Examples:
      cfdiag status plant.db
      cfdiag status plant.db --points -o points.csv
      cfdiag status archive.db --as-of 2024-03-31
    """
    from cfdiag.history import History
    from cfdiag.history.wording import CHECK_THE_CLOCK

    history = History(path)
    require_not_history(path, output)
    rows = rows_with_none((history.points if points else history.status)(as_of=as_of))
    text = "The history has no readings yet.\n"
    if rows:
        heading = f"{counted(len(rows), 'point' if points else 'machine')}, "
        text = f"{heading}as of {rows[0]['as_of']:%Y-%m-%d %H:%M}\n"
        text += output.table([display_row(row) for row in rows], OPTIONAL_COLUMNS)
    output.write(rows, text=text)
    for row in rows:
        if CHECK_THE_CLOCK in row["note"]:
            warn(f"{row['machine'] or '(unnamed)'}: {row['note']}")
    return Exit.ALARM if alarm and any(row["alarm"] for row in rows) else Exit.DONE
