"""Tracks a changing shaft speed without a tachometer.

On a logarithmic frequency axis, a change of speed shifts all of a machine's lines equally. Short
frames are aligned on that axis, and the signal is resampled at even shaft angles. Passes with
longer frames then correct the remaining error.
"""

import numpy as np
import scipy.fft

from cfdiag.jit import kernel
from cfdiag.signals.fourier import power_of
from cfdiag.signals.peaks import noise_floor
from cfdiag.signals.resampling import resample_along
from cfdiag.signals.spectra import Spectra
from cfdiag.signals.speed import is_mains_harmonic

_LOWEST_ORDER, _HIGHEST_ORDER = 0.7, 48
_PASSES = (4, 0.004, 0.06), (9, 0.002, 0.014), (24, 0.001, 0.003)
"""Each pass has the turns in a frame, the log frequency step, and the largest change per frame."""
_FEWEST_FRAMES = 4
_FEWEST_POINTS_PER_TURN = 4  # with fewer, even the 1x has no room to move
_HOPS_PER_FRAME = 2
_STEPS_OF_DRIFT = 5
_LEAST_CHANGE = 0.002
_NOTCH_BINS = 1.5
_KNOTS_PER_TURN = 8  # the speed is taken as steady between knots
_FAST = {"reassoc", "contract", "nsz"}


def track_speed(spectra: Spectra, shaft_hz: float) -> np.ndarray | None:
    """Returns sample positions at even shaft angles, or None if the speed barely changes."""
    shaft_bin = shaft_hz / spectra.bin_hz
    traces = _low_band_traces(spectra, int(_HIGHEST_ORDER * 1.2 * shaft_bin))
    count = traces.shape[1]
    if count < _FEWEST_POINTS_PER_TURN * shaft_bin:
        return None
    even = np.linspace(0, count - 1, int(_KNOTS_PER_TURN * shaft_bin))
    knots, steady = even, traces
    for pass_index, (turns, step, reach) in enumerate(_PASSES):
        frame = 2 * int(turns * count / shaft_bin / 2)
        if (count - frame) * _HOPS_PER_FRAME // frame + 1 < _FEWEST_FRAMES:
            break
        steady = resample_along(traces, knots, count) if pass_index else traces
        starts = np.linspace(
            0, count - frame, (count - frame) * _HOPS_PER_FRAME // frame + 1
        ).astype(int)
        shifts = _shifts(_on_log_axis(steady, starts, frame, turns, step), round(reach / step))
        if not pass_index and np.std(shifts) * step < _LEAST_CHANGE:
            break
        speed = np.exp(_smooth_curve(starts + frame / 2, shifts * step, even))
        angle = np.append(0, np.cumsum(speed[1:] + speed[:-1]))
        knots = np.interp(np.linspace(0, angle[-1], len(even)), angle, knots)
    if knots is even or not np.isfinite(knots).all():
        return None
    return knots * ((spectra.length - 1) / (count - 1))


def _low_band_traces(spectra: Spectra, bins: int) -> np.ndarray:
    """Returns low-passed signals and envelopes, without mains lines, which would pin the frames."""
    low = spectra.low_spectra(bins)
    low[:, is_mains_harmonic(np.arange(low.shape[1]), spectra.bin_hz, _NOTCH_BINS)] = 0
    return scipy.fft.irfft(low, scipy.fft.next_fast_len(int(2.4 * low.shape[1]), real=True))


def _on_log_axis(
    traces: np.ndarray, starts: np.ndarray, frame: int, turns: int, step: float
) -> np.ndarray:
    """Returns (frames, traces, points): the line heights at even steps of log frequency."""
    frames = np.lib.stride_tricks.sliding_window_view(traces, frame, axis=1)[:, starts]
    padded = 2 * scipy.fft.next_fast_len(frame, real=True)
    spectra = scipy.fft.rfft(frames * np.hanning(frame).astype(np.float32), padded)
    order = turns * padded / frame  # bins
    power = power_of(spectra).reshape(-1, spectra.shape[2])
    floors, block = noise_floor(power, 4 * order)
    top = min(_HIGHEST_ORDER * order, power.shape[1] - 2)
    used = int(top) + 2
    heights = np.log1p(power[:, :used] / floors.repeat(block, axis=1)[:, :used])
    bins = np.exp(np.arange(np.log(_LOWEST_ORDER * order), np.log(top), step))
    lines = np.empty((len(power), len(bins)), np.float32)
    # A low line spans many points of the log axis, so low points get less weight.
    share, weights = (values.astype(np.float32) for values in (bins % 1, bins**0.25))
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
    """Interpolates the heights between bins, keeps what exceeds 1, then centres and weights it."""
    for row in range(len(lines)):
        row_heights, out, total = heights[row], lines[row], np.float32(0)
        for at in range(len(out)):
            left, right = row_heights[below[at]], row_heights[np.uint64(below[at] + 1)]
            out[at] = max(left + (right - left) * share[at] - np.float32(1), np.float32(0))
            total += out[at]
        mean = total / np.float32(len(out))
        for at in range(len(out)):
            out[at] = (out[at] - mean) * weights[at]


def _shifts(frames: np.ndarray, reach: int) -> np.ndarray:
    """Returns the shift of each frame, in points.

    Working outwards from the middle, each frame is aligned with the sum of the frames already
    placed. Each frame is then aligned again with the sum of all the others.
    """
    count, traces, points = frames.shape
    padding = (_STEPS_OF_DRIFT + 1) * reach
    # Padding lets a frame's traces share one row, so one correlation covers them all.
    rows = np.zeros((count, traces * (padding + points) + 2 * padding), np.float32)
    for trace in range(traces):
        rows[:, 2 * padding + trace * (padding + points) :][:, :points] = frames[:, trace]
    outwards = np.argsort(abs(np.arange(count) - count // 2), kind="stable")
    template, shifts = np.zeros(rows.shape[1] - 2 * padding, np.float32), np.empty(count)
    _align_frames(
        rows, outwards, reach, template, np.empty(2 * reach + 5), np.full(count, padding), shifts
    )
    return shifts - shifts.mean()


@kernel()
def _align_frames(
    rows: np.ndarray,
    outwards: np.ndarray,
    reach: int,
    template: np.ndarray,
    correlation: np.ndarray,
    places: np.ndarray,
    shifts: np.ndarray,
) -> None:
    middle, last = outwards[0], rows.shape[1] - len(template)
    for frame in outwards:
        if frame != middle:
            before = min(
                max(places[frame - 1 if frame > middle else frame + 1], reach), last - reach
            )
            least, most = _correlate(
                rows[frame], before - reach, 2 * reach + 1, template, correlation
            )
            best = -np.inf
            # large jumps are penalized, because a shaft has inertia
            for slide in range(2 * reach + 1):
                score = correlation[slide] - (most - least) * (slide / reach - 1) ** 2 / 2
                if score > best:
                    best, places[frame] = score, before - reach + slide
        _add_shifted(rows[frame], places[frame], np.float32(1), template)
    refine_reach = max(reach // 2, 2)
    for frame in range(len(rows)):
        _add_shifted(rows[frame], places[frame], np.float32(-1), template)
        earlier, later = places[max(frame - 1, 0)], places[min(frame + 1, len(rows) - 1)]
        median = max(min(earlier, later), min(max(earlier, later), places[frame]))
        start = min(max(median, refine_reach), last - refine_reach) - refine_reach
        _correlate(rows[frame], start, 2 * refine_reach + 1, template, correlation)
        peak = 1
        for slide in range(2, 2 * refine_reach):
            peak = slide if correlation[slide] > correlation[peak] else peak
        left, top, right = correlation[peak - 1], correlation[peak], correlation[peak + 1]
        places[frame] = start + peak
        between = (left - right) / min(2 * (left - 2 * top + right), -1e-9)
        shifts[frame] = places[frame] + min(max(between, -1), 1)
        _add_shifted(rows[frame], places[frame], np.float32(1), template)


@kernel(fastmath=_FAST)
def _correlate(
    row: np.ndarray, start: int, slides: int, template: np.ndarray, correlation: np.ndarray
) -> tuple[float, float]:
    """Fills in the row's correlation with the template at each shift, and returns its range."""
    least, most = np.inf, -np.inf
    for slide in range(slides):
        product = np.float32(0)
        for at in range(len(template)):
            product += row[np.uint64(start + slide + at)] * template[at]
        correlation[slide] = product
        least, most = min(least, float(product)), max(most, float(product))
    return least, most


@kernel()
def _add_shifted(row: np.ndarray, start: int, sign: np.float32, template: np.ndarray) -> None:
    for at in range(len(template)):
        template[at] += sign * row[np.uint64(start + at)]


def _smooth_curve(centres: np.ndarray, values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Interpolates the smoothed frame values, and extrapolates linearly to both ends."""
    values = np.convolve(
        np.pad(values, 1, "reflect", reflect_type="odd"), [0.25, 0.5, 0.25], "valid"
    )
    slopes = (values[[2, -1]] - values[[0, -3]]) / (centres[2] - centres[0])
    ends = values[[0, -1]] + slopes * (at[[0, -1]] - centres[[0, -1]])
    return np.interp(at, np.r_[0, centres, at[-1]], np.r_[ends[0], values, ends[1]])
