"""Reads and upgrades histories of format 1, which kept findings only as sentences.

This is the only module that parses a note or an action. Its patterns match the releases that wrote
format 1, so they must not follow changes to today's wording.
"""

import math
import re
import sqlite3
from functools import lru_cache

from cfdiag.finding import Finding, findings_text

_SUMMARY = re.compile(r"(.*?)(?:, \d+ dB over its baseline)?(?:, [\d.]+ mm/s in zone [CD])?", re.S)
_WHEN = re.compile(r" (?:at the next stop|now)\.$")
_ORDER = re.compile(r"impacts repeat ([\d.]+) times a turn")
_ADDED_COLUMNS = {
    "direction TEXT": "NULL",
    "part TEXT": "NULL",
    "stopped INTEGER": "(priority IS NULL AND ifnull(note, '') GLOB 'stopped machine:*')",
    "summary TEXT": "summary_in(priority, action)",
    "findings TEXT": "CASE verdict WHEN 'fault' THEN findings_in(condition, action, note) END",
    "sample_rate REAL": "sample_rate_in(facts)",
    "nearly TEXT": "NULL",
    "arrived INTEGER": "NULL",
    "misdated INTEGER": "NULL",
    "saved INTEGER": "NULL",
    "symptoms BLOB": "NULL",
}
_RATE = re.compile(r'"rate": ([^,}]+)')


def view_as_current(db: sqlite3.Connection) -> None:
    """Show this connection the current format, without changing a file that may be read-only."""
    _add_functions(db)
    added = ", ".join(f"{value} AS {column.split()[0]}" for column, value in _ADDED_COLUMNS.items())
    db.execute(f"CREATE TEMP VIEW readings AS SELECT *, {added} FROM main.readings")
    db.execute("CREATE TEMP VIEW points AS SELECT *, NULL AS criticality FROM main.points")
    db.execute("CREATE TEMP VIEW spectra AS SELECT *, NULL AS peaks FROM main.spectra")


def add_columns(db: sqlite3.Connection) -> None:
    """Add and fill the columns of format 2, and drop the index that format 2 widens."""
    _add_functions(db)
    db.execute("DROP INDEX readings_by_time")
    db.execute("ALTER TABLE points ADD COLUMN criticality INTEGER")
    db.execute("ALTER TABLE spectra ADD COLUMN peaks BLOB")
    for column in _ADDED_COLUMNS:
        db.execute(f"ALTER TABLE readings ADD COLUMN {column}")
    values = ", ".join(f"{column.split()[0]} = {value}" for column, value in _ADDED_COLUMNS.items())
    db.execute(f"UPDATE readings SET {values}")


def _add_functions(db: sqlite3.Connection) -> None:
    db.create_function("summary_in", 2, _summary, deterministic=True)
    db.create_function("findings_in", 3, _findings, deterministic=True)
    db.create_function("sample_rate_in", 1, _sample_rate, deterministic=True)


@lru_cache(maxsize=256)
def _sample_rate(facts: str | None) -> float | None:
    return float(found[1]) if (found := _RATE.search(facts or "")) else None


def _summary(priority: str | None, action: str | None) -> str | None:
    if priority is None:
        return None
    return "" if priority == "ok" else (action or "").rpartition(": ")[0]


def _findings(condition: str | float, action: str | None, note: str | None) -> str:
    summary, _, step = (action or "").rpartition(": ")
    wording = _SUMMARY.fullmatch(summary)[1] or f"fault '{condition}'"  # type: ignore[index]
    wording = wording[0].lower() + wording[1:]
    remedy = _WHEN.sub("", step) if _WHEN.search(step) else "inspect the machine"
    order = float(found[1]) if (found := _ORDER.search(note or "")) else math.nan
    parts = [part.strip() for part in str(condition).split("+")]
    if len(parts) == 1 or not all(parts):
        return findings_text([Finding(condition, wording, remedy, order=order)])

    def split_by_fault(text: str, joint: str) -> list[str]:
        pieces = text.split(joint)
        return pieces if len(pieces) == len(parts) else [text] * len(parts)

    return findings_text(
        map(Finding, parts, split_by_fault(wording, " and "), split_by_fault(remedy, ", and "))
    )
