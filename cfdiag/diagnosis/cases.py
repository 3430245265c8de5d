"""The cases that a model keeps: enough of each recording to refit without its signal."""

import hashlib
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.diagnosis.conditions import Label
from cfdiag.diagnosis.layout import Layout
from cfdiag.diagnosis.rating import Rated, Unreadable, rate
from cfdiag.errors import InputError
from cfdiag.modelfile import State, checked
from cfdiag.recording import Recording

_TEXT_FIELDS = ("id", "name", "machine", "time", "label", "fitted")
_NUMBER_FIELDS = ("severity", "rpm", "rate", "bearing")


@dataclass(frozen=True, slots=True, eq=False)
class Case:
    """One taught recording.

    Attributes:
        id: a digest of its samples and rate, so that the same recording is one case.
        fitted: whether the factors were fitted with it, or it was folded in later.
        rate, bearing: these tell machines apart when they have no names (see `Rated`).
        ratings: float16 (windows, columns), of a few windows spread over the recording.
    """

    id: str
    name: str | None
    machine: str | None
    time: str | None
    label: Label | None
    fitted: bool
    severity: float
    rpm: float
    rate: float
    bearing: float
    ratings: np.ndarray


def unlabelled_cases(
    layout: Layout, most_windows: int, recordings: Iterable[Recording | Unreadable]
) -> list[Case | Unreadable]:
    """A case for each recording, or the reason why it cannot be one."""
    facts: list[tuple[str, str | None, float]] = []

    def noting_facts() -> Iterator[Recording | Unreadable]:
        for one in recordings:
            facts.append(identity(one) if isinstance(one, Recording) else ("", None, 0.0))
            yield one

    return cases_of(rate(layout, noting_facts()), facts, most_windows)


def cases_of(
    rated: Rated, identities: Sequence[tuple[str, str | None, float]], most_windows: int
) -> list[Case | Unreadable]:
    ratings = rated.ratings.astype(np.float16)
    cases: list[Case | Unreadable] = []
    for at, (start, count) in enumerate(zip(rated.starts, rated.counts, strict=True)):
        if at in rated.problems:
            cases.append(Unreadable(rated.names[at], rated.problems[at]))
            continue
        rows = ratings[start : start + count]
        if count > most_windows:
            rows = rows[np.linspace(0, count - 1, most_windows).round().astype(int)]
        digest, time, sampling_rate = identities[at]
        numbers = math.nan, float(rated.rpm[at]), sampling_rate, float(rated.bearings[at])
        text = digest, rated.names[at], rated.machines[at], time
        cases.append(Case(*text, None, False, *numbers, rows.copy()))
    return cases


def identity(recording: Recording) -> tuple[str, str | None, float]:
    """A recording's id, time and rate."""
    digest = hashlib.sha256(f"{recording.rate:.5g} {recording.signal.shape}".encode())
    for start in range(0, len(recording.signal), 2**18):
        with np.errstate(over="ignore"):
            piece = np.ascontiguousarray(recording.signal[start : start + 2**18], np.float32)
        digest.update(piece.data)
    time = recording.time.isoformat() if recording.time else None
    return digest.hexdigest()[:16], time, recording.rate


def case_table(cases: Collection[Case]) -> pd.DataFrame:
    fields = "id", "name", "machine", "time", "label", "severity", "rpm", "fitted"
    return pd.DataFrame({name: [getattr(case, name) for case in cases] for name in fields})


def cases_state(cases: Sequence[Case]) -> State:
    state: dict[str, Any] = {name: [getattr(case, name) for case in cases] for name in _TEXT_FIELDS}
    return state | {
        **{name: np.array([getattr(c, name) for c in cases], float) for name in _NUMBER_FIELDS},
        "windows": np.array([len(case.ratings) for case in cases], np.int32),
        "ratings": np.concatenate([case.ratings for case in cases]),
    }


def cases_from_state(state: State, width: int) -> list[Case]:
    windows = checked(state["windows"], np.int32, None)
    ratings = checked(state["ratings"], np.float16, int(windows.sum()), width, missing=True)
    numbers = [
        checked(state[name], np.float64, len(windows), missing=True) for name in _NUMBER_FIELDS
    ]
    plain = all(isinstance(value, Label | None) for name in _TEXT_FIELDS for value in state[name])
    if (windows < 1).any() or (numbers[1] <= 0).any() or not plain:
        raise InputError("a case has no ratings, no valid speed, or a field that is not plain")
    ends = np.cumsum(windows).tolist()
    rows = [ratings[end - count : end] for end, count in zip(ends, windows.tolist(), strict=True)]
    fields = [*(state[name] for name in _TEXT_FIELDS), *(one.tolist() for one in numbers), rows]
    return [Case(*values) for values in zip(*fields, strict=True)]
