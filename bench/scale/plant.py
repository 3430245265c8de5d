"""Makes inputs of any size and shape quickly, by cutting up a few simulated signals."""

import hashlib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import soundfile

import cfdiag
from cfdiag.datasets.simulator import CONDITIONS

_SIMULATED_SECONDS = 10
_SHIFT = 7919  # samples between the starts of two recordings, so that no two are the same


@dataclass(frozen=True)
class Plant:
    """Recordings that take each condition in turn, then each machine, length, rate and speed."""

    count: int
    samples: int = 2048
    rate: int = 12000
    channels: int = 1
    conditions: int = len(CONDITIONS)
    machines: int = 1
    lengths: int = 1
    rates: int = 1
    speeds: int = 1
    missing: bool = False  # a dead channel, or no speed or bearing, in most recordings
    seed: int = 0

    def labels(self) -> list[str]:
        return [_label(at % self.conditions) for at in range(self.count)]

    def recordings(self) -> list[cfdiag.Recording]:
        strips = [self._strip(at) for at in range(min(self.conditions, self.count))]
        return [self._cut(strips[at % self.conditions], at) for at in range(self.count)]

    def model(self, folder: Path) -> Path:
        """Return the file of a model that was taught on other recordings of this plant."""
        path = folder / f"{self._name}.cfdiag"
        if not path.exists():
            taught = replace(self, count=max(self.count, 2 * self.conditions), seed=self.seed + 1)
            cfdiag.Diagnoser().fit(taught.recordings(), taught.labels()).save(path)
        return path

    def files(self, folder: Path) -> Path:
        """Return a folder of WAV files, with one subfolder a condition."""
        path = folder / self._name
        if not path.exists():
            for at, (recording, label) in enumerate(
                zip(self.recordings(), self.labels(), strict=True)
            ):
                (path / label).mkdir(parents=True, exist_ok=True)
                soundfile.write(
                    path / label / f"{at}.wav", recording.signal, int(recording.rate), "FLOAT"
                )
        return path

    @property
    def _name(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()[:12]

    def _strip(self, condition: int) -> cfdiag.Recording:
        """Conditions beyond the simulator's are told apart by an added tone."""
        variant, kind = divmod(condition, len(CONDITIONS))
        recording = _simulated(CONDITIONS[kind], self.rate, self.seed)
        signal = recording.signal[:, 0]
        if variant:
            tone = signal.std() * np.sin(0.1 * variant * np.arange(len(signal)))
            signal = signal + tone.astype(np.float32)
        sensors = [np.roll(signal, -997 * channel) for channel in range(self.channels)]
        signal = np.resize(np.column_stack(sensors), (len(signal) + self.samples, self.channels))
        return replace(recording, signal=signal, channels=None)

    def _cut(self, strip: cfdiag.Recording, at: int) -> cfdiag.Recording:
        turn = at // self.conditions
        start = _SHIFT * turn % (self.rate * _SIMULATED_SECONDS)
        signal = strip.signal[start : start + self.samples - _SHIFT * at % self.lengths]
        lacks = turn % (self.channels + 3) if self.missing else None
        if lacks is not None and lacks < self.channels:
            signal = signal * (np.arange(self.channels) != lacks)
        return replace(
            strip,
            signal=signal,
            rate=self.rate + 100 * (turn % self.rates),
            rpm=None if lacks == self.channels else strip.rpm * 4 ** (turn / self.speeds % 1),
            bearing=None if lacks == self.channels + 1 else strip.bearing,
            machine=f"machine {turn % self.machines}",
            name=f"simulated {at}",
        )


def _label(condition: int) -> str:
    variant, kind = divmod(condition, len(CONDITIONS))
    return f"{CONDITIONS[kind]} {variant}" if variant else CONDITIONS[kind]


@cache
def _simulated(condition: str, rate: int, seed: int) -> cfdiag.Recording:
    settings = {"per_condition": 1, "machines": 1, "duration": _SIMULATED_SECONDS, "rpm": 1500}
    [recording], _ = cfdiag.datasets.simulate(
        conditions=condition, rate=rate, random_state=seed, **settings
    )
    return recording
