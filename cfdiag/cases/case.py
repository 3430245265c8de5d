"""Defines a case, which keeps enough of a taught recording to refit without its signal."""

import hashlib
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cfdiag.cases.conditions import Label, condition_key
from cfdiag.columns import Readings, Unreadable, orders_and_teeth
from cfdiag.labels import place_key
from cfdiag.machine import Machine
from cfdiag.recording import Recording
from cfdiag.register import FACTS, Facts
from cfdiag.signals import Measurement


@dataclass(frozen=True, slots=True, eq=False)
class Case:
    """One taught recording.

    Attributes:
        id: a hash of the samples and the rate, so that the same recording is always the same case.
        rpm: the measured speed, or else the stated one.
        rig: the stated four bearing orders, two tooth counts and rpm, with NaN where not known.
        layout: the index of the layout that `ratings` are in.
        ratings: float16 (windows, columns), for a few windows spread over the recording.
        measurement: the spectra and impacts from which symptoms are computed.
        fitted: True if the factors were fitted with this case, and False if it came later.
        retired: whether the case was a baseline before a repair, and so no longer teaches anything.
        facts: what the recording stated about its point, for the model's register.
    """

    id: str
    name: str | None
    machine: str | None
    point: str | None
    direction: str | None
    time: str | None
    rpm: float
    rate: float
    rig: tuple[float, ...]
    layout: int
    ratings: np.ndarray
    measurement: Measurement
    label: Label | None = None
    severity: float = math.nan
    fitted: bool = False
    retired: bool = False
    facts: Facts = field(default_factory=dict)

    @property
    def condition(self) -> str | None:
        return None if self.label is None else condition_key(self.label)

    @property
    def place(self) -> str:
        return place_key(self.machine, self.point)

    @property
    def stated_rpm(self) -> float:
        """The stated speed, or the measured speed if none was stated."""
        *_, stated = self.rig
        return stated if stated > 0 else self.rpm

    @property
    def parts(self) -> Machine:
        """The machine, as this case's facts describe it."""
        return Machine.of(self.facts | {"point": self.point})

    @property
    def bearing(self) -> float:
        """A number that tells bearings apart: the BPFO, or else the BPFI, or else 0."""
        bpfo, bpfi, *_ = self.rig
        return next((order for order in (bpfo, bpfi) if order > 0), 0.0)


class Identity(NamedTuple):
    """The fields of a case that come straight from the recording, and not from its ratings."""

    id: str
    machine: str | None
    point: str | None
    direction: str | None
    time: str | None
    rate: float
    rig: tuple[float, ...]
    facts: Facts

    @classmethod
    def of(cls, recording: Recording) -> Self:
        digest = hashlib.sha256(f"{recording.rate:.5g} {recording.signal.shape}".encode())
        for start in range(0, len(recording.signal), 2**18):
            with np.errstate(over="ignore"):
                piece = np.ascontiguousarray(recording.signal[start : start + 2**18], np.float32)
            digest.update(piece.data)
        time = recording.time.isoformat() if recording.time else None
        rig = *orders_and_teeth(recording.bearing, recording.teeth), recording.rpm or math.nan
        facts = {name: value for name in FACTS if (value := getattr(recording, name))}
        place = recording.machine, recording.point, recording.direction
        return cls(digest.hexdigest()[:16], *place, time, recording.rate, rig, facts)


def cases_of(
    readings: Readings, identities: Sequence[Identity | None], most_windows: int
) -> list[Case | Unreadable | None]:
    """Return for each recording an unlabelled case, `Unreadable` if bad, or None if not rated."""
    cases: list[Case | Unreadable | None] = []
    for at, (identity, home) in enumerate(zip(identities, readings.homes, strict=True)):
        if at in readings.problems:
            cases.append(Unreadable(readings.names[at], readings.problems[at].cause))
        elif identity is None or home < 0:
            cases.append(None)
        else:
            digest, machine, point, direction, time, rate, rig, facts = identity
            rows = spread_rows(readings.rated[home].windows(at), most_windows).astype(np.float16)
            about = readings.names[at], machine, point, direction, time, readings.rpm[at]
            cases.append(
                Case(digest, *about, rate, rig, home, rows, readings.measured[at], facts=facts)
            )
    return cases


def spread_rows(rows: np.ndarray, most: int) -> np.ndarray:
    """Return up to `most` rows, evenly spaced from the first to the last."""
    return (
        rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).round().astype(int)]
    )


def case_table(cases: Collection[Case]) -> pd.DataFrame:
    fields = "id", "name", "machine", "time", "label", "severity", "rpm", "fitted"
    return pd.DataFrame(
        {
            name: [getattr(case, name) for case in cases]
            for name in (*fields, "point", "retired", "direction")
        }
    )
