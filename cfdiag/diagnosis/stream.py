"""Diagnoses a live sensor window by window, and raises an alarm when a problem persists."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.columns import Unreadable
from cfdiag.diagnosis.diagnoser import Diagnoser
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.priorities import ACT, OK, PLAN, WATCH
from cfdiag.diagnosis.results import verdict_frame
from cfdiag.diagnosis.table import COLUMNS, Table, diagnosed
from cfdiag.diagnosis.verdicts import BAD_DATA, FAULT
from cfdiag.errors import InputError, whole
from cfdiag.recording import Recording
from cfdiag.signals import FEWEST_TURNS
from cfdiag.signals.tacho import tacho_rpm

_ENOUGH_TURNS = FEWEST_TURNS + 2  # a tachometer loses a turn at each end of a window
_BUFFER_TURNS, _BUFFER_SECONDS = 30, 4.0  # faint impacts need both
_MAX_BUFFER_SAMPLES = 2**22
_TACHO_WAIT_MINUTES = 0.5
# The buffer is diagnosed again once this share of it is new. A fast shaft's refills in seconds.
_NEW_SHARE_IF_SLOW, _NEW_SHARE_IF_FAST = 0.1, 0.5
# The stream follows changes of speed between these shares of the speed.
_MIN_SPEED_CHANGE, _MAX_SPEED_CHANGE = 0.015, 0.25
_CONFIRMED = "confirmed"

_Row = dict[str, Any]


class Stream:
    """Cuts pushed samples into the model's windows, and diagnoses each as `diagnose` would.

    The speed is tracked from window to window. A shaft under 720 rpm may turn too little in one
    window to show its faults, so its last 30 turns are diagnosed together, every three turns.
    On a faster shaft, the last four seconds are searched together if no window names a fault.

    Args:
        model: a fitted `Diagnoser`. What it ingests meanwhile counts from the next window on.
        rate: the sensor's sampling rate, in Hz.
        persistence: the alarm rises after this many windows in a row with the priority `plan` or
            `act`, and falls after as many without. Bad data counts, since a dead sensor must not
            pass for health. A stopped machine does not.
        **about: `rpm`, `bearing`, `machine` and the like, as for a `Recording`.
    """

    model: Diagnoser
    rate: float
    persistence: int
    alarm: bool

    def __init__(
        self, model: Diagnoser, rate: float, *, persistence: int = 3, **about: Any
    ) -> None:
        whole("persistence", persistence, 1)
        self.model, self.persistence, self.alarm = model, persistence, False
        channels = about.get("channels")
        width = len(channels) if isinstance(channels, list | tuple) else 1
        blank = Recording(np.empty((0, width)), rate, **about)
        self.rate, self._about = blank.rate, about | {"tacho": None}
        known = model.knowledge_.filled(blank)
        # The speed given last, the speed stated for the last window, and the speed being tracked.
        self._given_rpm = self._stated_rpm = self._tracked_rpm = getattr(known, "rpm", None)
        seconds = model.layouts_[model.knowledge_.home(blank)].seconds
        self._window_samples = max(round(seconds * self.rate), 1)
        self._pending: list[tuple[np.ndarray, np.ndarray | None]] = []  # samples, and their tacho
        self._pending_samples = self._windows_done = self._streak = 0
        self._batch_size, self._buffer = 1, _Buffer(self._window_samples, self.rate)
        table = model._tabulate(_with_confirmation, [], None)[1]
        self._types = {name: table[name].dtype for name in COLUMNS}
        self._types |= {"start": np.dtype(float), "alarm": np.dtype(bool)}
        self._empty_frame = self._frame([]).copy()  # a consolidated frame slices faster

    def push(self, chunk: Any, *, rpm: float | None = None, tacho: Any = None) -> pd.DataFrame:
        """Add samples, and return a row of `diagnose` for each window that they complete.

        The rows also have `alarm`, and `start` in seconds from the first sample. A chunk is
        (samples,) or (samples, channels), of any length. An `rpm` holds for every window that ends
        from now on. `tacho` is the tachometer's signal during this chunk, with one number for each
        sample.
        """
        speed = self._given_rpm
        if rpm is None and tacho is None and _is_one_float_channel(chunk):
            samples = chunk.reshape(-1, 1)  # validating it would double the cost of a push
        else:
            tacho = None if tacho is None else np.atleast_1d(tacho)
            checked = Recording(np.atleast_1d(chunk), self.rate, rpm=rpm, tacho=tacho)
            samples, tacho = checked.signal, checked.tacho
            speed = speed if rpm is None else checked.rpm
        if self._pending and len(samples) and samples.shape[1] != self._pending[0][0].shape[1]:
            last = self._pending[0][0].shape[1]
            raise InputError(f"this chunk has {samples.shape[1]} channels, the last had {last}")
        self._given_rpm = speed
        if self._pending_samples + len(samples) < self._window_samples:
            if len(samples):
                self._keep_pending(samples, tacho)
            return self._empty_frame[:0]  # the quickest way to a new frame
        signal, tacho = _joined([*self._pending, (samples, tacho)])
        covered = len(signal) - len(signal) % self._window_samples
        rows = self._rows(signal[:covered], tacho)
        self._pending, self._pending_samples = [], 0
        self._keep_pending(signal[covered:], None if tacho is None else tacho[covered:])
        return self._frame(rows)

    def _keep_pending(self, samples: np.ndarray, tacho: np.ndarray | None) -> None:
        """Keep copies of the samples, since drivers reuse their buffers."""
        self._pending.append((samples.copy(), None if tacho is None else tacho.copy()))
        self._pending_samples += len(samples)

    def _rows(self, signal: np.ndarray, tacho: np.ndarray | None) -> list[_Row]:
        """Diagnose whole windows in batches, which grow while the speed is steady.

        When the speed changes, the rest of the batch is diagnosed again, so that no row depends on
        how the samples were split into chunks.
        """
        if self._given_rpm != self._stated_rpm:
            self._stated_rpm = self._tracked_rpm = self._given_rpm
        rows: list[_Row] = []
        starts = range(0, len(signal), self._window_samples)
        while len(rows) < len(starts):
            tracked_rpm = self._tracked_rpm
            windows = [
                self._window(signal, tacho, start, number)
                for number, start in enumerate(
                    starts[len(rows) :][: self._batch_size], self._windows_done
                )
            ]
            self._batch_size = max(self._batch_size, 2 * len(windows))
            for window, row in zip(windows, self._diagnosed(windows), strict=True):
                rows.append(self._with_alarm(self._refine_and_track(window, row)))
                if self._tracked_rpm != tracked_rpm:
                    self._batch_size = 1
                    break
        return rows

    def _window(
        self, signal: np.ndarray, tacho: np.ndarray | None, start: int, number: int
    ) -> Recording:
        span = slice(start, start + self._window_samples)
        about: dict[str, Any] = {
            "name": f"recording {number}",
            **self._about,
            "rpm": self._tracked_rpm,
        }
        if tacho is not None and not np.isnan(tacho[span]).all():
            about["tacho"] = tacho[span]
        return Recording(signal[span], self.rate, **about)

    def _refine_and_track(self, window: Recording, row: _Row) -> _Row:
        """Combine a window's row with the buffer's, and update the tracked speed."""
        is_valid = row["verdict"] != BAD_DATA
        if self._buffer.add(window, row):
            if self._buffer.is_due(self.model.knowledge_):
                self._buffer.row = self._at_confirmed_speed(self._buffer.recording())
            # A long buffer dilutes a sudden change, which the window alone shows at once.
            is_faint = self._buffer.row["priority"] == WATCH and row["priority"] == OK
            if (
                _is_alarming(self._buffer.row)
                or is_faint
                or not (_is_alarming(row) or self._buffer.is_fast)
            ):
                keeps_speed = self._buffer.is_fast and row[_CONFIRMED]
                from_window = ("name", "rpm", _CONFIRMED) if keeps_speed else ("name",)
                row = self._buffer.row | {name: row[name] for name in from_window}
        elif is_valid and not row[_CONFIRMED]:
            row = self._at_confirmed_speed(window, row)
        if is_valid and row[_CONFIRMED] and self._stated_rpm and self._tracked_rpm:
            from_tracked, from_stated = (
                abs(row["rpm"] / rpm - 1) for rpm in (self._tracked_rpm, self._stated_rpm)
            )
            if from_tracked > _MIN_SPEED_CHANGE and from_stated < _MAX_SPEED_CHANGE:
                self._tracked_rpm = (
                    self._stated_rpm if from_stated < _MIN_SPEED_CHANGE else float(row["rpm"])
                )
        return row

    def _at_confirmed_speed(self, recording: Recording, row: _Row | None = None) -> _Row:
        """Diagnose at the tracked speed or, if that is not confirmed, at the stated speed."""
        row = row or self._diagnosed([recording])[0]
        if row[_CONFIRMED] or self._tracked_rpm == self._stated_rpm:
            return row
        [as_stated] = self._diagnosed([replace(recording, rpm=self._stated_rpm)])
        return as_stated if as_stated[_CONFIRMED] else row

    def _with_alarm(self, row: _Row) -> _Row:
        self._streak = self._streak + 1 if _is_alarming(row) != self.alarm else 0
        if self._streak == self.persistence:
            self.alarm, self._streak = not self.alarm, 0
        row["start"], row["alarm"] = (
            self._windows_done * self._window_samples / self.rate,
            self.alarm,
        )
        self._windows_done += 1
        return row

    def _diagnosed(self, recordings: list[Recording]) -> list[_Row]:
        table = self.model._tabulate(_with_confirmation, recordings, None)[1]
        rows = zip(*(column.tolist() for column in table.values()), strict=True)
        return [dict(zip(table, row, strict=True)) for row in rows]

    def _frame(self, rows: list[_Row]) -> pd.DataFrame:
        types = self._types.items()
        return verdict_frame(
            {name: np.array([row[name] for row in rows], kind) for name, kind in types}, self._types
        )


class _Buffer:
    """Holds the latest windows, when one window is too short to show faint faults.

    A window of bad data is held as None. `row` is the last diagnosis of all the windows together.
    """

    def __init__(self, length: int, rate: float) -> None:
        self.row: _Row = {}
        self._window_minutes = length / rate / 60
        self.is_fast = False
        self._windows: deque[Recording | None] = deque(maxlen=max(_MAX_BUFFER_SAMPLES // length, 1))
        self._knowledge: Knowledge | None = None
        self._new_windows = 0

    def add(self, window: Recording, row: _Row) -> bool:
        """Add a window, and return whether to diagnose it together with the earlier ones."""
        windows = self._windows
        if row["verdict"] == BAD_DATA:
            if row["stopped"]:
                windows.clear()
            elif windows:
                windows.append(None)
            return False
        rpm = row["rpm"]
        self.is_fast = rpm >= 60 * _ENOUGH_TURNS
        is_long = (
            rpm * self._window_minutes >= _ENOUGH_TURNS
            and 60 * self._window_minutes >= _BUFFER_SECONDS
        )
        is_enough = is_long or (self.is_fast and row["verdict"] == FAULT)
        if is_enough or (math.isnan(rpm) and window.tacho is None):
            windows.clear()
            return False
        signal, tacho = window.signal.copy(), None if window.tacho is None else window.tacho.copy()
        windows.append(replace(window, signal=signal, tacho=tacho))
        if math.isnan(rpm):  # a slow tachometer needs several windows to tell the speed
            rpm = tacho_rpm(
                _tacho_of([(held.signal, held.tacho) for held in windows if held]), window.rate
            )
        while self._can_drop_oldest(window, rpm):
            windows.popleft()
        self._new_windows += 1
        if len(windows) == 1 or math.isnan(rpm):
            self._knowledge = None
            return False
        return True

    def is_due(self, knowledge: Knowledge) -> bool:
        """Say whether enough is new to diagnose the buffer again. Call this once per window."""
        new_share = _NEW_SHARE_IF_FAST if self.is_fast else _NEW_SHARE_IF_SLOW
        if knowledge is self._knowledge and self._new_windows < new_share * len(self._windows):
            return False
        self._knowledge, self._new_windows = knowledge, 0
        return True

    def recording(self) -> Recording:
        valid = [held for held in self._windows if held]
        signal, tacho = _joined([(held.signal, held.tacho) for held in valid])
        before = np.cumsum([len(held.signal) if held else 0 for held in self._windows])
        gaps = tuple(int(at) for at, following in pairwise(before) if at == following)
        speeds = [held.rpm for held in valid if held.rpm]
        rpm = sum(speeds) / len(speeds) if speeds else None
        return replace(valid[-1], signal=signal, tacho=tacho, gaps=gaps, rpm=rpm)

    def _can_drop_oldest(self, newest: Recording, rpm: float) -> bool:
        """Say whether the oldest window is no longer needed, or was taken at another speed."""
        oldest, minutes = self._windows[0], (len(self._windows) - 1) * self._window_minutes
        if oldest is None or (minutes * rpm >= _BUFFER_TURNS and 60 * minutes >= _BUFFER_SECONDS):
            return True
        if math.isnan(rpm):
            return minutes >= _TACHO_WAIT_MINUTES
        return bool(
            oldest.rpm and newest.rpm and abs(oldest.rpm / newest.rpm - 1) > _MAX_SPEED_CHANGE
        )


def _with_confirmation(knowledge: Knowledge, recordings: Iterable[Recording | Unreadable]) -> Table:
    table, readings, *_ = diagnosed(knowledge, recordings)
    confirmed = np.zeros(len(readings), bool)
    confirmed[[at for at, measurement in readings.measured.items() if measurement.confirmed]] = True
    return table | {_CONFIRMED: confirmed}


def _is_alarming(row: _Row) -> bool:
    if row["verdict"] == BAD_DATA:
        return not row["stopped"]
    return row["priority"] in (PLAN, ACT)


def _joined(
    pieces: list[tuple[np.ndarray, np.ndarray | None]],
) -> tuple[np.ndarray, np.ndarray | None]:
    pieces = [piece for piece in pieces if len(piece[0])]
    if len(pieces) == 1:
        return pieces[0]
    return np.concatenate([samples for samples, _ in pieces]), _tacho_of(pieces)


def _tacho_of(pieces: list[tuple[np.ndarray, np.ndarray | None]]) -> np.ndarray | None:
    """Join the pieces' tachometer signals, with NaN where a piece has none."""
    if all(tacho is None for _, tacho in pieces):
        return None
    return np.concatenate([
        np.full(len(samples), np.nan, np.float32) if tacho is None else tacho
        for samples, tacho in pieces
    ])  # fmt: skip


def _is_one_float_channel(chunk: Any) -> bool:
    return type(chunk) is np.ndarray and chunk.dtype.char in "fd" and chunk.shape[1:] in ((), (1,))
