"""What a reading's diagnosis rested on. It is kept with its spectra, so that they can show it."""

import json
import sqlite3
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from cfdiag.history.spectrum import Spectrum
from cfdiag.machine import Forcing
from cfdiag.symptoms import Change


class Impacts(NamedTuple):
    """Impacts that repeat at `hz`, in one band of one channel.

    Attributes:
        source: the part of a bearing that strikes at that pace, or None if none is known to.
        chance: that a defect makes them.
        is_new: whether the baseline lacked them.
    """

    source: str | None
    hz: float
    channel: str
    low_hz: float
    high_hz: float
    chance: float
    is_new: bool


class Baseline(NamedTuple):
    """The healthy case that stands for a reading's baseline in the plots.

    Attributes:
        case: its id in the model.
        orders: how far its velocity spectrum goes.
    """

    case: str
    orders: int
    time: str | None
    rpm: float

    @property
    def key(self) -> str:
        return f"{self.case} {self.orders}"


class Evidence(NamedTuple):
    """Of one reading.

    Attributes:
        forcing: the frequencies of its train, at its speed.
        changes: the lines and bands that rose, the largest first.
        is_over_typical: whether its lines were held to a typical machine's, for want of its own.
        symptoms: for each finding, those that its fault gives, the main one first.
    """

    forcing: Sequence[Forcing] = ()
    impacts: Sequence[Impacts] = ()
    changes: Sequence[Change] = ()
    is_over_typical: bool = False
    symptoms: Sequence[Sequence[str]] = ()
    baseline: Baseline | None = None

    def packed(self) -> tuple[str | None, bytes]:
        """A row of the table `evidence`, without its reading."""
        text = json.dumps(_rounded(self), separators=(",", ":"))
        return self.baseline and self.baseline.key, zlib.compress(text.encode())


def evidence_of(db: sqlite3.Connection, reading: int) -> Evidence | None:
    """None for a reading that was thinned, or stored in format 1."""
    row = db.execute("SELECT packed FROM evidence WHERE reading = ?", (reading,)).fetchone()
    if row is None:
        return None
    forcing, impacts, changes, is_over_typical, symptoms, baseline = json.loads(
        zlib.decompress(row[0])
    )
    return Evidence(
        list(map(Forcing._make, forcing)),
        list(map(Impacts._make, impacts)),
        list(map(Change._make, changes)),
        is_over_typical,
        symptoms,
        baseline and Baseline(*baseline),
    )


def baseline_spectra(db: sqlite3.Connection, baseline: Baseline) -> list[Spectrum]:
    rows = db.execute("SELECT * FROM baselines WHERE key = ? ORDER BY rowid", (baseline.key,))
    return [Spectrum.unpacked(row[1:]) for row in rows]


def _rounded(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_rounded(one) for one in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value
