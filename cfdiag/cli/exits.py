"""Defines the exit codes, and records when a command has saved its work."""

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
    """Record that `path` was saved, so that the command cannot end as FAILED.

    That exit code promises that nothing changed.
    """
    if context := click.get_current_context(silent=True):  # A server thread has no context.
        context.meta[SAVED] = path
