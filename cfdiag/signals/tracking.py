"""Following a changing speed with no tachometer.

On a log axis of frequency, a change of speed slides all of a machine's lines by one step. Short
frames are slid to agree with each other, the signal is read again at even angles, and longer
frames then take up what is left.
"""

import numpy as np
import scipy.fft

from cfdiag.signals.peaks import floor_of
from cfdiag.signals.resampling import even_turns, read_at
from cfdiag.signals.spectra import Spectra
from cfdiag.signals.speed import on_the_mains

_LOWEST_ORDER, _HIGHEST_ORDER = 0.7, 48
_PASSES = (4, 0.004, 0.06), (9, 0.002, 0.014), (24, 0.001, 0.003)
"""Turns in a frame, the step of its axis, and the most that the speed changes between frames."""
_FEWEST_FRAMES = 4
_FEWEST_POINTS = 4  # a turn: with fewer, not even the shaft's own line has room to move
_HOPS = 2  # in a frame
_STEPS_OF_DRIFT = 5
_LEAST_CHANGE = 0.002
_NOTCH_BINS = 1.5


def followed(spectra: Spectra, shaft_hz: float) -> np.ndarray | None:
    """The positions in the stretch at which its shaft has turned by even angles, or None if the
    speed barely changes."""
    turn = shaft_hz / spectra.bin_hz
    traces = _without_mains(spectra.traces(int(_HIGHEST_ORDER * 1.2 * turn)), spectra.bin_hz)
    count = traces.shape[1]
    if count < _FEWEST_POINTS * turn:
        return None
    positions, steady = np.arange(count, dtype=float), traces
    for turns, step, reach in _PASSES:
        frame = 2 * int(turns * count / turn / 2)
        if (count - frame) * _HOPS // frame + 1 < _FEWEST_FRAMES:
            break
        starts = np.linspace(0, count - frame, (count - frame) * _HOPS // frame + 1).astype(int)
        shifts = _shifts(_on_log_axis(steady, starts, frame, turns, step), round(reach / step))
        if steady is traces and np.std(shifts) * step < _LEAST_CHANGE:
            break
        speed = np.exp(_through(starts + frame / 2, shifts * step, count))
        angle = np.append(0, np.cumsum(speed[1:] + speed[:-1]))
        positions = np.interp(even_turns(np.arange(count), angle), np.arange(count), positions)
        steady = read_at(traces, positions)
    if steady is traces:
        return None
    scale = spectra.length / count
    return np.interp(np.arange(spectra.length) / scale, np.arange(count), positions) * scale


def _without_mains(traces: np.ndarray, bin_hz: float) -> np.ndarray:
    """Lines of the mains stand still, and would hold the frames in place."""
    spectrum = scipy.fft.rfft(traces)
    spectrum[:, on_the_mains(np.arange(spectrum.shape[1]), bin_hz, _NOTCH_BINS)] = 0
    return scipy.fft.irfft(spectrum, traces.shape[1])


def _on_log_axis(
    traces: np.ndarray, starts: np.ndarray, frame: int, turns: int, step: float
) -> np.ndarray:
    """(frames, traces, points): how far lines stand out, at even steps of log frequency."""
    frames = np.lib.stride_tricks.sliding_window_view(traces, frame, axis=1)[:, starts]
    padded = 2 * scipy.fft.next_fast_len(frame, real=True)
    spectra = scipy.fft.rfft(frames * np.hanning(frame).astype(np.float32), padded)
    power = (spectra.real**2 + spectra.imag**2).reshape(-1, spectra.shape[2])
    order = turns * padded / frame  # bins
    floors, block = floor_of(power, 4 * order)
    heights = np.log1p(power / floors.repeat(block, axis=1)[:, : power.shape[1]])
    top = min(_HIGHEST_ORDER * order, power.shape[1] - 2)
    bins = np.exp(np.arange(np.log(_LOWEST_ORDER * order), np.log(top), step))
    below, share = bins.astype(int), (bins % 1).astype(np.float32)
    lines = heights[:, below] * (1 - share) + heights[:, below + 1] * share
    lines = np.maximum(lines - 1, 0)
    lines -= lines.mean(axis=1, keepdims=True)
    lines *= (bins**0.25).astype(
        np.float32
    )  # a low line spans many points, and says no more for it
    return lines.reshape(len(traces), len(starts), -1).swapaxes(0, 1)


def _shifts(frames: np.ndarray, reach: int) -> np.ndarray:
    """How far each frame is slid, in points. From the middle outwards, each is laid on the sum of
    those before; then each is laid on all the others."""
    count, room = len(frames), _STEPS_OF_DRIFT * reach
    # With room for any slide around each trace, a frame is one row, and agreement one correlation.
    rows = np.pad(frames, ((0, 0), (0, 0), (room + reach, 0))).reshape(count, -1)
    points = rows.shape[1]
    rows = np.pad(rows, ((0, 0), (room + reach, room + reach)))
    slid = np.lib.stride_tricks.sliding_window_view(rows, points, axis=1)
    places, middle = np.full(count, room + reach), count // 2
    total, inertia = slid[middle, room + reach].copy(), np.linspace(-1, 1, 2 * reach + 1) ** 2 / 2

    def best(at: int, around: int, far: int) -> np.ndarray:
        return np.correlate(rows[at, around - far : around + far + points], total)

    for at in sorted(range(count), key=lambda at: abs(at - middle))[1:]:
        before = min(max(places[at - 1 if at > middle else at + 1], reach), 2 * room + reach)
        agreement = best(at, before, reach)
        agreement -= (agreement.max() - agreement.min()) * inertia
        places[at] = before - reach + agreement.argmax()
        total += slid[at, places[at]]
    shifts, far = np.empty(count), max(reach // 2, 2)
    for at in range(count):
        total -= slid[at, places[at]]
        beside = sorted(places[max(at - 1, 0) : at + 2].tolist())
        around = min(max(beside[len(beside) // 2], far), 2 * (room + reach) - far)
        agreement = best(at, around, far)
        peak = int(agreement[1:-1].argmax()) + 1
        left, top, right = agreement[peak - 1 : peak + 2].tolist()
        places[at] = around - far + peak
        shifts[at] = places[at] + min(
            max((left - right) / min(2 * (left - 2 * top + right), -1e-9), -1), 1
        )
        total += slid[at, places[at]]
    return shifts - shifts.mean()


def _through(centres: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """A smooth curve through the frames' values, carried on straight to both ends."""
    values = np.convolve(
        np.pad(values, 1, "reflect", reflect_type="odd"), [0.25, 0.5, 0.25], "valid"
    )
    slopes = (values[[2, -1]] - values[[0, -3]]) / (centres[2] - centres[0])
    ends = values[[0, -1]] + slopes * (np.array([0, count]) - centres[[0, -1]])
    return np.interp(np.arange(count), [0, *centres, count], [ends[0], *values, ends[1]])
