"""Formats the rows of a history's status for the terminal and for export."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cfdiag.cli.output import Output
from cfdiag.errors import FileError

if TYPE_CHECKING:
    import pandas as pd

OPTIONAL_COLUMNS = "velocity", "rising", "since", "measured", "rise", "change"
"""A narrow terminal drops these columns, in this order."""
_UNITS_PER_DAY = ("days", 1), ("h", 24), ("min", 1440)

as_of_option = click.option(
    "--as-of",
    metavar="TIME",
    help="Show the history as it stood then, or at its 'newest' reading.  [default: now]",
)


def require_not_history(history: Path, output: Output) -> None:
    if output.file and output.file.resolve() == history.resolve():
        raise FileError(f"{output.file}: is the history, and is not replaced; give another name")


def rows_with_none(frame: "pd.DataFrame") -> list[dict[str, Any]]:
    """Return the rows as dicts, with None for each missing value."""
    cells = frame.astype(object).where(frame.notna(), None)
    return [dict(zip(frame.columns, row, strict=True)) for row in cells.to_numpy().tolist()]


def display_row(row: Mapping[str, Any]) -> dict[str, Any]:
    def shown(name: str, form: str) -> str | None:
        return None if row[name] is None else form.format(row[name])

    return {
        "machine": row["machine"] or "(unnamed)",
        "priority": state_of(row),
        "condition": row["condition"],
        "point": row["point"],
        "change": row["change"],
        "finding": row["findings"] and f"{row['findings']} {row['state']}",
        "rise": shown("rise", "{:z.0f} dB"),
        "velocity": shown("velocity", "{:.1f} mm/s"),
        "since": shown("since", "{:%Y-%m-%d}"),
        "rising": row["rate"] and _rise_rate(row["rate"]),
        "time left": time_left(row),
        "measured": shown("measured", "{:%Y-%m-%d %H:%M}"),
        "action": " ".join(filter(None, [row["action"], row["note"] and f"({row['note']})"])),
    }


def state_of(row: Mapping[str, Any]) -> str:
    """Return the priority to show. A stale machine is never shown as ok."""
    if row["priority"] in (None, "ok"):
        if row["stopped"]:
            return "stopped"
        return "stale" if row["stale"] else row["priority"] or "no data"
    return row["priority"] + ", stale" * row["stale"]


def time_left(row: Mapping[str, Any]) -> str | None:
    least, most = row["days_left_min"], row["days_left_max"]
    if most is None:
        return None
    large_enough = ((unit, scale) for unit, scale in _UNITS_PER_DAY if most * scale >= 3)
    unit, scale = next(large_enough, _UNITS_PER_DAY[-1])
    return f"{int(least * scale):,} to {int(most * scale) + 1:,} {unit}"


def _rise_rate(db_per_day: float) -> str:
    if db_per_day >= 24:
        return f"{db_per_day / 24:.1f} dB/hour"
    return f"{db_per_day:.1f} dB/day" if db_per_day >= 0.5 else f"{db_per_day * 30:.1f} dB/month"
