"""Following a changing speed with no tachometer.

On a log axis of frequency, a change of speed slides all of a machine's lines by one step. Short
frames are slid to agree with each other, the signal is read again at even angles, and longer
frames then take up what is left.
"""

import numpy as np
import scipy.fft

from cfdiag.jit import kernel
from cfdiag.signals.fourier import power_of
from cfdiag.signals.peaks import floor_of
from cfdiag.signals.resampling import read_along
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
_KNOTS = 8  # a turn: between them the speed is as good as steady
_FAST = {"reassoc", "contract", "nsz"}


def followed(spectra: Spectra, shaft_hz: float) -> np.ndarray | None:
    """Positions in the stretch between which its shaft turns by even angles, or None if the speed
    barely changes."""
    turn = shaft_hz / spectra.bin_hz
    traces = _traces(spectra, int(_HIGHEST_ORDER * 1.2 * turn))
    count = traces.shape[1]
    if count < _FEWEST_POINTS * turn:
        return None
    even = np.linspace(0, count - 1, int(_KNOTS * turn))
    knots, steady = even, traces
    for number, (turns, step, reach) in enumerate(_PASSES):
        frame = 2 * int(turns * count / turn / 2)
        if (count - frame) * _HOPS // frame + 1 < _FEWEST_FRAMES:
            break
        steady = read_along(traces, knots, count) if number else traces
        starts = np.linspace(0, count - frame, (count - frame) * _HOPS // frame + 1).astype(int)
        shifts = _shifts(_on_log_axis(steady, starts, frame, turns, step), round(reach / step))
        if not number and np.std(shifts) * step < _LEAST_CHANGE:
            break
        speed = np.exp(_through(starts + frame / 2, shifts * step, even))
        angle = np.append(0, np.cumsum(speed[1:] + speed[:-1]))
        knots = np.interp(np.linspace(0, angle[-1], len(even)), angle, knots)
    if knots is even or not np.isfinite(knots).all():
        return None
    return knots * ((spectra.length - 1) / (count - 1))


def _traces(spectra: Spectra, bins: int) -> np.ndarray:
    """Signals and envelopes, without the mains' lines, which would hold the frames in place."""
    low = spectra.low_end(bins)
    low[:, on_the_mains(np.arange(low.shape[1]), spectra.bin_hz, _NOTCH_BINS)] = 0
    return scipy.fft.irfft(low, scipy.fft.next_fast_len(int(2.4 * low.shape[1]), real=True))


def _on_log_axis(
    traces: np.ndarray, starts: np.ndarray, frame: int, turns: int, step: float
) -> np.ndarray:
    """(frames, traces, points): how far lines stand out, at even steps of log frequency."""
    frames = np.lib.stride_tricks.sliding_window_view(traces, frame, axis=1)[:, starts]
    padded = 2 * scipy.fft.next_fast_len(frame, real=True)
    spectra = scipy.fft.rfft(frames * np.hanning(frame).astype(np.float32), padded)
    order = turns * padded / frame  # bins
    power = power_of(spectra).reshape(-1, spectra.shape[2])
    floors, block = floor_of(power, 4 * order)
    top = min(_HIGHEST_ORDER * order, power.shape[1] - 2)
    used = int(top) + 2
    heights = np.log1p(power[:, :used] / floors.repeat(block, axis=1)[:, :used])
    bins = np.exp(np.arange(np.log(_LOWEST_ORDER * order), np.log(top), step))
    lines = np.empty((len(power), len(bins)), np.float32)
    # A low line spans many points, and says no more for it.
    share, weights = (one.astype(np.float32) for one in (bins % 1, bins**0.25))
    _lines_at(heights, bins.astype(np.uint32), share, weights, lines)
    return lines.reshape(len(traces), len(starts), -1).swapaxes(0, 1)


@kernel(fastmath=_FAST)
def _lines_at(
    heights: np.ndarray,
    below: np.ndarray,
    share: np.ndarray,
    weights: np.ndarray,
    lines: np.ndarray,
) -> None:
    """What stands over 1 between the bins, less its mean, times the weights."""
    for row in range(len(lines)):
        own, out, total = heights[row], lines[row], np.float32(0)
        for at in range(len(out)):
            left, right = own[below[at]], own[np.uint64(below[at] + 1)]
            out[at] = max(left + (right - left) * share[at] - np.float32(1), np.float32(0))
            total += out[at]
        mean = total / np.float32(len(out))
        for at in range(len(out)):
            out[at] = (out[at] - mean) * weights[at]


def _shifts(frames: np.ndarray, reach: int) -> np.ndarray:
    """How far each frame is slid, in points. From the middle outwards, each is laid on the sum of
    those before; then each is laid on all the others."""
    count, traces, points = frames.shape
    room = (_STEPS_OF_DRIFT + 1) * reach
    # With room for any slide around each trace, a frame is one row, and agreement one correlation.
    rows = np.zeros((count, traces * (room + points) + 2 * room), np.float32)
    for trace in range(traces):
        rows[:, 2 * room + trace * (room + points) :][:, :points] = frames[:, trace]
    outwards = np.argsort(abs(np.arange(count) - count // 2), kind="stable")
    total, shifts = np.zeros(rows.shape[1] - 2 * room, np.float32), np.empty(count)
    _slide(rows, outwards, reach, total, np.empty(2 * reach + 5), np.full(count, room), shifts)
    return shifts - shifts.mean()


@kernel()
def _slide(
    rows: np.ndarray,
    outwards: np.ndarray,
    reach: int,
    total: np.ndarray,
    agreement: np.ndarray,
    places: np.ndarray,
    shifts: np.ndarray,
) -> None:
    middle, last = outwards[0], rows.shape[1] - len(total)
    for at in outwards:
        if at != middle:
            before = min(max(places[at - 1 if at > middle else at + 1], reach), last - reach)
            least, most = _agree(rows[at], before - reach, 2 * reach + 1, total, agreement)
            best = -np.inf
            for slide in range(2 * reach + 1):  # a shaft has inertia
                own = agreement[slide] - (most - least) * (slide / reach - 1) ** 2 / 2
                if own > best:
                    best, places[at] = own, before - reach + slide
        _add(rows[at], places[at], np.float32(1), total)
    far = max(reach // 2, 2)
    for at in range(len(rows)):
        _add(rows[at], places[at], np.float32(-1), total)
        earlier, later = places[max(at - 1, 0)], places[min(at + 1, len(rows) - 1)]
        median = max(min(earlier, later), min(max(earlier, later), places[at]))
        start = min(max(median, far), last - far) - far
        _agree(rows[at], start, 2 * far + 1, total, agreement)
        peak = 1
        for slide in range(2, 2 * far):
            peak = slide if agreement[slide] > agreement[peak] else peak
        left, top, right = agreement[peak - 1], agreement[peak], agreement[peak + 1]
        places[at] = start + peak
        between = (left - right) / min(2 * (left - 2 * top + right), -1e-9)
        shifts[at] = places[at] + min(max(between, -1), 1)
        _add(rows[at], places[at], np.float32(1), total)


@kernel(fastmath=_FAST)
def _agree(
    row: np.ndarray, start: int, slides: int, total: np.ndarray, agreement: np.ndarray
) -> tuple[float, float]:
    """The row's correlation with the total at each slide, and the least and the most of these."""
    least, most = np.inf, -np.inf
    for slide in range(slides):
        own = np.float32(0)
        for at in range(len(total)):
            own += row[np.uint64(start + slide + at)] * total[at]
        agreement[slide] = own
        least, most = min(least, float(own)), max(most, float(own))
    return least, most


@kernel()
def _add(row: np.ndarray, start: int, sign: np.float32, total: np.ndarray) -> None:
    for at in range(len(total)):
        total[at] += sign * row[np.uint64(start + at)]


def _through(centres: np.ndarray, values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """A smooth curve through the frames' values, carried on straight to both ends."""
    values = np.convolve(
        np.pad(values, 1, "reflect", reflect_type="odd"), [0.25, 0.5, 0.25], "valid"
    )
    slopes = (values[[2, -1]] - values[[0, -3]]) / (centres[2] - centres[0])
    ends = values[[0, -1]] + slopes * (at[[0, -1]] - centres[[0, -1]])
    return np.interp(at, np.r_[0, centres, at[-1]], np.r_[ends[0], values, ends[1]])
