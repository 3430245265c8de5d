"""Defines `Spectrum`, and packs it for storage with one byte for each line."""

import sqlite3
import zlib
from typing import NamedTuple, Self

import numpy as np

WHOLE, VELOCITY, LOW_ORDERS, ENVELOPE, IMPACTS = KINDS = (
    "spectrum", "velocity", "low orders", "envelope", "impacts",
)  # fmt: skip
STEP_DB, _SILENT = 0.5, 255


class Spectrum(NamedTuple):
    """One channel's RMS amplitudes, at equal steps from 0 Hz.

    Attributes:
        kind: `spectrum` (the whole band), `velocity` (or with no unit, `low orders`), `envelope`,
            or `impacts`: the whitened envelope in which a diagnosis found impacts.
        unit: None if the recording had none. For `impacts` it is `%` of the mean envelope.
        band: the edges in Hz of the band that an envelope is taken from.
        peaks: (peaks, 2), the Hz and the RMS of the tones that stand out of the noise. It is None
            for a reading that was stored in format 1.
    """

    kind: str
    channel: str
    unit: str | None
    step_hz: float
    band: tuple[float, float] | None
    amplitudes: np.ndarray
    peaks: np.ndarray | None = None

    @property
    def hz(self) -> np.ndarray:
        return self.step_hz * np.arange(len(self.amplitudes))

    def with_peaks(self, peaks: np.ndarray) -> Self:
        """Give the line nearest each peak the peak's amplitude, since a tone between two lines
        would read up to 15% low."""
        amplitudes, at = self.amplitudes.copy(), np.rint(peaks[:, 0] / self.step_hz).astype(int)
        for beside in at - 1, np.minimum(at + 1, len(amplitudes) - 1):
            amplitudes[beside] = np.minimum(amplitudes[beside], peaks[:, 1])
        amplitudes[at] = peaks[:, 1]
        return self._replace(amplitudes=amplitudes, peaks=peaks)

    def steps_down(self) -> tuple[float, np.ndarray]:
        """Return the largest amplitude, and how many steps of `STEP_DB` each line lies below it."""
        largest = float(self.amplitudes.max())
        with np.errstate(all="ignore"):
            below = np.fmin(-20 / STEP_DB * np.log10(self.amplitudes / largest), _SILENT)
        return largest, below.round().astype(np.uint8)

    def packed(self) -> tuple:
        """Return a row of the table `spectra`, without the reading's id."""
        largest, below = self.steps_down()
        peaks = None if self.peaks is None else self.peaks.astype("<f4").tobytes()
        low, high = self.band or (None, None)
        levels = zlib.compress(below.data)
        return self.kind, self.channel, self.unit, self.step_hz, low, high, largest, levels, peaks

    @classmethod
    def unpacked(cls, row: tuple) -> Self:
        kind, channel, unit, step_hz, low, high, largest, levels, peaks = row
        below = np.frombuffer(zlib.decompress(levels), np.uint8)
        amplitudes = largest * 10 ** (below * (-STEP_DB / 20)) * (below < _SILENT)
        spectrum = cls(
            kind, channel, unit, step_hz, None if low is None else (low, high), amplitudes
        )
        if peaks is None:
            return spectrum
        try:
            with np.errstate(invalid="ignore"):
                return spectrum.with_peaks(np.frombuffer(peaks, "<f4").reshape(-1, 2).astype(float))
        except IndexError as error:  # the peaks are not compressed, so no checksum guards them
            raise sqlite3.DataError("a peak lies outside its spectrum") from error


def stored_spectra(db: sqlite3.Connection, reading: int) -> list[Spectrum]:
    """Load a reading's spectra. The table's index returns them in the order of storing."""
    rows = db.execute("SELECT * FROM spectra WHERE reading = ?", (reading,))
    return [Spectrum.unpacked(row[1:]) for row in rows]
