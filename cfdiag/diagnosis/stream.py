"""Verdicts from a live sensor, with alarms that need persistence."""

from typing import Any

import numpy as np
import pandas as pd

from cfdiag.diagnosis.diagnoser import Diagnoser
from cfdiag.diagnosis.findings import findings
from cfdiag.diagnosis.results import verdict_frame
from cfdiag.diagnosis.verdicts import NORMAL, verdict_table
from cfdiag.errors import InputError, whole
from cfdiag.recording import Recording


class Stream:
    """Cuts pushed samples into the model's windows, and diagnoses each as `diagnose` would.

    Args:
        model: a fitted `Diagnoser`. What it ingests meanwhile counts from the next window on.
        rate: the sensor's sampling rate, in Hz.
        persistence: the alarm rises after this many windows in a row that are not `normal`, and
            falls after as many that are. Bad data counts: a dead sensor must not pass for health.
        **about: `rpm`, `bearing`, `machine` and the like, as for a `Recording`.
    """

    model: Diagnoser
    rate: float
    persistence: int
    alarm: bool
    _about: dict[str, Any]
    _nothing: pd.DataFrame
    _length: int
    _held_samples: int
    _windows_done: int
    _streak: int

    def __init__(
        self, model: Diagnoser, rate: float, *, persistence: int = 3, **about: Any
    ) -> None:
        whole("persistence", persistence, 1)
        self.model, self.persistence, self.alarm = model, persistence, False
        self._about = about
        channels = about.get("channels")
        width = len(channels) if isinstance(channels, list | tuple) else 1
        blank = Recording(np.empty((0, width)), rate, **about)
        self.rate = blank.rate
        self._length = max(round(model.layouts_[model.knowledge_.home(blank)].seconds * self.rate), 1)
        self._held: list[np.ndarray] = []
        self._held_samples = self._windows_done = self._streak = 0
        self._nothing = self._diagnosed([]).copy()  # a copy has fewer blocks, and copies faster

    def push(self, chunk: Any, *, rpm: float | None = None) -> pd.DataFrame:
        """A row for each window that this chunk completes: `diagnose`'s, with `start` and `alarm`.

        A chunk is (samples,) or (samples, channels), of any length. `start` is in seconds from the
        first sample. An `rpm` holds for every window that ends from now on.
        """
        about = self._about if rpm is None else self._about | {"rpm": rpm}
        if rpm is None and _is_one_float_channel(chunk):  # checking it would cost as much again
            samples = chunk.reshape(-1, 1)
        else:
            samples = Recording(np.atleast_1d(chunk), self.rate, rpm=rpm).signal
        if self._held and len(samples) and samples.shape[1] != self._held[0].shape[1]:
            raise InputError(
                f"this chunk has {samples.shape[1]} channels, the last had {self._held[0].shape[1]}"
            )
        self._about = about
        if self._held_samples + len(samples) < self._length:
            if len(samples):
                self._held.append(samples.copy())  # drivers reuse their buffers
                self._held_samples += len(samples)
            return self._nothing[:0]  # the quickest way to a new frame
        signal = np.concatenate([*self._held, samples]) if self._held else samples
        covered = len(signal) - len(signal) % self._length
        windows = signal[:covered].reshape(-1, self._length, signal.shape[1])
        table = self._diagnosed([
            Recording(window, self.rate, **{"name": f"recording {number}", **about})
            for number, window in enumerate(windows, self._windows_done)
        ])  # fmt: skip
        self._held, self._held_samples = [signal[covered:].copy()], len(signal) - covered
        return table

    def _diagnosed(self, windows: list[Recording]) -> pd.DataFrame:
        table = self.model._scored(findings, windows, None)[1]
        alarms = np.empty(len(windows), bool)
        for at, verdict in enumerate(table["verdict"].tolist()):
            self._streak = self._streak + 1 if (verdict != NORMAL) != self.alarm else 0
            if self._streak == self.persistence:
                self.alarm, self._streak = not self.alarm, 0
            alarms[at] = self.alarm
        starts = (self._windows_done + np.arange(len(windows))) * self._length / self.rate
        self._windows_done += len(windows)
        return verdict_frame(table | {"start": starts, "alarm": alarms})


def _is_one_float_channel(chunk: Any) -> bool:
    return type(chunk) is np.ndarray and chunk.dtype.char in "fd" and chunk.shape[1:] in ((), (1,))
