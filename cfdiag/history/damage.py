"""Tells a damaged file from a bug. SQLite checks the structure of its pages, but not the values."""

import json
import sqlite3

from cfdiag.finding import findings_in
from cfdiag.history.spectrum import KINDS

_MAX_TICKS = 2.5e17  # the year 9999
_TYPES = {"INTEGER": "'integer'", "REAL": "'real', 'integer'", "TEXT": "'text'", "BLOB": "'blob'"}
_TIME_COLUMNS = {"time", "arrived", "misdated", "opened", "ended"}
_CHOICES = {
    "priority": "'ok', 'watch', 'plan', 'act'",
    "decided_priority": "'ok', 'watch', 'plan', 'act'",
    "verdict": "'normal', 'fault', 'unknown', 'bad data'",
    "state": "'open', 'acknowledged', 'confirmed', 'rejected', 'closed', 'cleared'",
    "kind": ", ".join(map(repr, KINDS)),
}


def is_damaged(db: sqlite3.Connection) -> bool:
    """Check the whole file. This is slow, so call it only after something has gone wrong."""
    try:
        if db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            return True
        tables = db.execute("SELECT name FROM main.sqlite_master WHERE type = 'table'").fetchall()
        if any(_has_wrong_value(db, table) for (table,) in tables):
            return True
        for text, facts in db.execute("SELECT DISTINCT findings, facts FROM readings"):
            if not all(finding.wording for finding in findings_in(text)):
                return True
            json.loads(facts or "{}").get("rate")
        return bool(db.execute("PRAGMA foreign_key_check").fetchone())
    except (sqlite3.DatabaseError, ValueError, TypeError, AttributeError):
        return True


def _has_wrong_value(db: sqlite3.Connection, table: str) -> bool:
    wrong = ["0"]
    for _, name, kind, *_ in db.execute(f'PRAGMA main.table_info("{table}")').fetchall():
        wrong += [f"typeof({name}) NOT IN ('null', {_TYPES[kind]})"] if kind in _TYPES else []
        wrong += [f"{name} NOT IN ({_CHOICES[name]})"] if name in _CHOICES else []
        wrong += [f"abs({name}) > {_MAX_TICKS}"] if name in _TIME_COLUMNS else []
    query = f'SELECT 1 FROM main."{table}" WHERE {" OR ".join(wrong)}'
    return bool(db.execute(query).fetchone())
