"""The exit codes."""

from collections.abc import Collection
from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    BAD_DATA = 3
    ALARM = 4
    BUG = 70
    INTERRUPTED = 130


def exit_for(verdicts: Collection[str], alarm: bool = False) -> Exit:
    if alarm and ("fault" in verdicts or "unknown" in verdicts):
        return Exit.ALARM
    return Exit.BAD_DATA if "bad data" in verdicts else Exit.DONE
