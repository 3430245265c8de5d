"""`cfdiag thin` drops old spectra from a history."""

from typing import TYPE_CHECKING

import click

from cfdiag.cli import options
from cfdiag.cli.terminal import counted, say

if TYPE_CHECKING:
    from cfdiag.history import History


@click.command("thin")
@options.history
@click.option(
    "--keep-days",
    type=click.FloatRange(0, 36_500, min_open=True),
    default=7,
    metavar="DAYS",
    help="Keep all the spectra of each point's last days.  [default: 7]",
)
def command(history: "History", keep_days: float) -> None:
    """Drop old spectra from a history, and shrink its file.

    Every result stays. So do the spectra of one reading a fortnight, and of those that a finding
    rests on. It needs free disk space for two copies of what is left.

    \b
    Example:
      cfdiag thin plant.db
    """
    before = history.path.stat().st_size if history.path.exists() else 0
    thinned = counted(history.thin(keep_days), "reading")
    sizes = f"{before / 1e6:,.1f} to {history.path.stat().st_size / 1e6:,.1f} MB"
    say(f"Thinned {thinned}. {history.path} went from {sizes}.")
