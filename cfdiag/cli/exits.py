"""The exit codes."""

from collections.abc import Collection
from enum import IntEnum
from pathlib import Path

import click

SAVED = "cfdiag.saved"


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    BAD_DATA = 3
    ALARM = 4
    BUG = 70
    INTERRUPTED = 130


def exit_for(verdicts: Collection[str], alarmed: bool = False) -> Exit:
    if alarmed:
        return Exit.ALARM
    return Exit.BAD_DATA if "bad data" in verdicts else Exit.DONE


def mark_saved(path: Path) -> None:
    """From here on the command cannot end as FAILED, which promises that nothing changed."""
    if context := click.get_current_context(silent=True):  # a server's threads have none
        context.meta[SAVED] = path
