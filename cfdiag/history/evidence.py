"""Stores the evidence for a reading's diagnosis, so that plots of its spectra can show it."""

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
        source: the bearing part with that defect frequency, or None if no known part has it.
        chance: the probability that a defect causes the impacts.
        is_new: whether the baseline lacked the impacts.
    """

    source: str | None
    hz: float
    channel: str
    low_hz: float
    high_hz: float
    chance: float
    is_new: bool


class Baseline(NamedTuple):
    """The healthy case that the plots show as a reading's baseline.

    Attributes:
        case: the id of the case in the model.
        orders: how many shaft orders the velocity spectrum covers.
    """

    case: str
    orders: int
    time: str | None
    rpm: float

    @property
    def key(self) -> str:
        return f"{self.case} {self.orders}"


class Evidence(NamedTuple):
    """The evidence for one reading's diagnosis. The fields are stored in this order.

    Attributes:
        forcing: the forcing frequencies of the machine train, at the reading's speed.
        changes: the lines and bands that rose, with the largest rise first.
        is_over_typical: whether the lines were compared with a typical machine's, for lack of a
            baseline.
        symptoms: for each finding, the symptoms of its fault, with the main one first.
    """

    forcing: Sequence[Forcing] = ()
    impacts: Sequence[Impacts] = ()
    changes: Sequence[Change] = ()
    is_over_typical: bool = False
    symptoms: Sequence[Sequence[str]] = ()
    baseline: Baseline | None = None

    def packed(self) -> tuple[str | None, bytes]:
        """Return a row of the table `evidence`, without the reading's id."""
        text = json.dumps(_rounded(self), separators=(",", ":"))
        return self.baseline and self.baseline.key, zlib.compress(text.encode())


def evidence_of(db: sqlite3.Connection, reading: int) -> Evidence | None:
    """Load a reading's evidence. A reading that was thinned, or stored in format 1, has none."""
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
        return [_rounded(item) for item in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value
