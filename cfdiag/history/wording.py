"""Writes the sentences of a status."""

from collections.abc import Mapping, Sequence
from typing import Any

from cfdiag.finding import UNEXPLAINED_CHANGE, Finding, in_words, summary_and_action
from cfdiag.history.database import LEVELS, moment

CHECK_THE_CLOCK = "check the clock"
CHECK_THE_DATA = "check the sensor, its cable and the file, and measure again."
AT_REST = "it is stopped, or its sensor has come off. Measure it again when it runs."
LONG_AT_REST = "it may be stopped, but after so long, check the sensor."


def describe_findings(
    findings: Sequence[Finding], level: int, values: Mapping[str, Any], place: str | None = None
) -> tuple[str, str]:
    """Write the summary and the action for some findings, in the words of a diagnosis."""
    found, remedy = in_words(findings or [UNEXPLAINED_CHANGE])
    found += f" at {place}" if place else ""
    return summary_and_action(found, remedy, list(LEVELS)[level], values)


def unconfirmed_action(summary: str | None) -> str:
    return f"{summary or 'A change'}, in one reading only: measure again now."


def worsened_action(action: str) -> str:
    """Add a caution to the newest reading's action."""
    return f"{action} That is worse than before, at one visit: measure again at once."


def improved_action(summary: str | None) -> str:
    return f"{summary}, but better at the last visit: measure again before any work."


def no_data_since(measured: int | None) -> str:
    since = "" if measured is None else f" since {moment(measured):%Y-%m-%d %H:%M}"
    return f"No valid data{since}"


def wrong_clock_note(count: int, name: str | None, time: int) -> str:
    which = (name or "a reading") + f" and {count - 1} more" * (count > 1)
    return (
        f"{which} {'are' if count > 1 else 'is'} dated {moment(time):%Y-%m-%d}: {CHECK_THE_CLOCK}"
    )


def point_name(point: str | None) -> str:
    return point or "its unnamed point"
