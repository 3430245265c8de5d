"""Turns a table of verdicts into rows: complete ones for export, and short ones for a planner."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from cfdiag.cli.formatting import Row
from cfdiag.cli.terminal import counted, with_cli_options

if TYPE_CHECKING:
    import pandas as pd

    from cfdiag.readers import Manifest

OPTIONAL_COLUMNS = "confidence", "label", "time", "severity", "verdict"
"""A narrow terminal drops these columns, in this order."""
MAX_REASONS = 10
"""JSON output has at most this many rows in each table of an explanation."""
_LEADING_COLUMNS = "name", "verdict", "condition", "confidence", "novelty", "severity", "note"


def rows_of(frame: "pd.DataFrame") -> list[dict[str, Any]]:
    columns = {str(name): frame[name].tolist() for name in frame}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def verdict_rows(frame: "pd.DataFrame", manifest: "Manifest") -> list[dict[str, Any]]:
    """Return every column of `diagnose`, with the manifest's label."""
    sources: Sequence[Any] = manifest.recordings.sources
    first: dict[str, Any] = dict.fromkeys([*_LEADING_COLUMNS, "machine", "time", "label"])
    rows = [first | row for row in rows_of(frame)]
    for row, source, label in zip(rows, sources, manifest.labels, strict=True):
        row["label"] = label
        if row["verdict"] == "bad data":  # The row already names the file.
            row["note"] = with_cli_options(row["note"].removeprefix(f"{source.path}: "))
    return rows


def planner_row(row: Row, healthy: object) -> dict[str, Any]:
    """Reduce a row of `diagnose` to the columns that a planner reads."""
    from cfdiag.cases import condition_key
    from cfdiag.diagnosis import UNEXPLAINED

    verdict, finding, confidence = row["verdict"], row["condition"], row["confidence"]
    if verdict == "unknown":
        # A confident guess of "healthy" would reassure, although the verdict is unknown.
        unnamed = "nothing found" if row["priority"] == "ok" else UNEXPLAINED
        is_guess = condition_key(finding) not in (condition_key(healthy), UNEXPLAINED)
        finding, confidence = (f"maybe {finding}", confidence) if is_guess else (unnamed, None)
    action = "" if (verdict, row["priority"]) == ("normal", "ok") else row["action"]
    note = "" if row["note"] in action else f"({row['note']})"
    return {
        "name": row["name"],
        "machine": row["machine"],
        "point": row["point"],
        "direction": row["direction"],
        "time": row["time"] and row["time"].strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00"),
        "label": row.get("label"),
        "priority": row["priority"],
        "verdict": verdict,
        "finding": verdict if finding is None else str(finding),
        "confidence": confidence,
        "severity": row["severity"],
        "rise dB": round(row["rise"]) if math.isfinite(row["rise"]) else None,
        "mm/s": row["velocity"],
        "zone": row["zone"],
        "action": f"{action} {note}".strip(),
    }


def reasons_on_one_line(explanation: object) -> str:
    """Join an explanation's lines for a CSV cell, without the first, which repeats the verdict."""
    return " | ".join(line.strip() for line in str(explanation).split("\n")[1:])


def raises_alarm(frame: "pd.DataFrame") -> bool:
    """Tell whether work is needed or a point has bad data. A stopped machine raises no alarm."""
    from cfdiag.diagnosis import ACT, BAD_DATA, PLAN

    sensor_fault = (frame["verdict"] == BAD_DATA) & ~frame["stopped"]
    return bool((frame["priority"].isin([PLAN, ACT]) | sensor_fault).any())


def count_summary(frame: "pd.DataFrame", noun: str = "recording") -> str:
    from cfdiag.diagnosis import PRIORITIES, VERDICTS

    def counts(column: str, order: Iterable[str]) -> str:
        found = Counter(frame[column])
        return ", ".join(f"{found[value]:,} {value}" for value in order if found[value])

    line = f"{counted(len(frame), noun)}: {counts('verdict', VERDICTS)}."
    priorities = counts("priority", reversed(PRIORITIES))
    return f"{line} Priority: {priorities}." if priorities else line
