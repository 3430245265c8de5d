"""`cfdiag repaired` records a machine's repair in a history, or takes one back."""

from typing import TYPE_CHECKING

import click

from cfdiag.cli import options
from cfdiag.cli.terminal import say

if TYPE_CHECKING:
    from cfdiag.history import History


@click.command("repaired")
@options.history
@click.argument("machine")
@options.repair_time
@click.option("--undo", is_flag=True, help="Take back its latest repair. With --time, correct it.")
def command(history: "History", machine: str, time: str | None, undo: bool) -> None:
    """Record a machine's repair, which closes its findings.

    Its trend starts again, and its earlier readings stay.

    \b
    Examples:
      cfdiag repaired plant.db pump-3
      cfdiag repaired plant.db pump-3 --undo --time 2026-03-09
    """
    from cfdiag.history.repairs import time_of_repair

    time_of_repair(time)  # Check the time first, so that a wrong one changes nothing.
    if undo:
        say(f"The repair of {machine} on {history.undo_repair(machine):%Y-%m-%d} is taken back.")
    if time or not undo:
        history.repaired(machine, time)
        say(f"The trend of {machine} starts again.")
