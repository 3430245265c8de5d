"""Finds the peaks in spectra, and searches the peaks for combs (families of harmonics)."""

from typing import NamedTuple, Self

import numpy as np

from cfdiag.jit import kernel
from cfdiag.signals.fourier import power_of

NOISE_HEIGHT = 0.6  # the mean height of a bin with no line in it
_LEAST_PROMINENCE = 3.0  # times the noise floor
_GEOMETRIC_TO_MEAN = 1.781  # e^γ: for noise, a bin's mean power over its geometric mean
_FEWEST_BINS = 12  # in one block of the noise floor
_REACH_BINS, _REACH_SHARE = 0.5, 0.001  # how far a harmonic may lie from its expected bin
_MOST_LEAD_HEIGHT = 1.5  # a comb's tallest line counts at most this much above its second


class Peaks(NamedTuple):
    """The peaks of several spectra, in order of frequency within each spectrum.

    Attributes:
        bins: the position of each peak, interpolated between bins.
        height: log(1 + the peak's power over the noise floor).
        power: the peak's power minus the noise floor.
        starts: spectrum i has the peaks from `starts[i]` to `starts[i + 1]`.
        limits: the number of bins in each spectrum.
        highest: at least the height of each spectrum's tallest peak, which bounds a search.
        ceilings: (2, peaks), the most that a comb can score whose first or second line is that
            peak. Peaks are only ever lowered, so a search skips what an earlier one ruled out.
    """

    bins: np.ndarray
    height: np.ndarray
    power: np.ndarray
    starts: np.ndarray
    limits: np.ndarray
    highest: np.ndarray
    ceilings: np.ndarray

    @classmethod
    def of(cls, spectra: np.ndarray, span: float) -> Self:
        """Finds the peaks in complex64 (spectra, bins) of nearly untapered signals.

        The noise floor is averaged over `span` bins.
        """
        spectra = np.ascontiguousarray(spectra)
        power = power_of(spectra)
        floors, block = noise_floor(power, span)
        found, starts = np.empty((3, power.size // 2 + 1)), np.empty(len(power) + 1, np.int64)
        _find_peaks(spectra, power, floors, block, np.empty(block + 1, np.int64), found, starts)
        bins, prominence, net_power = found[:, : starts[-1]].copy()
        height, limits = np.log1p(prominence), np.full(len(power), power.shape[1])
        return cls(
            bins, height, net_power, starts, limits, _highest(height, starts), _unsearched(bins)
        )

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        counts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        bins, height, power, _, limits, highest = map(
            np.concatenate, zip(*(part[:-1] for part in parts), strict=True)
        )
        return cls(bins, height, power, np.cumsum(counts), limits, highest, _unsearched(bins))

    def copy(self) -> Self:
        """Returns a copy whose peaks may be lowered or erased."""
        return self._replace(
            height=self.height.copy(),
            power=self.power.copy(),
            highest=self.highest.copy(),
            ceilings=_unsearched(self.bins),
        )

    def best_comb(
        self, low: float, high: float, harmonics: int, least: float = NOISE_HEIGHT
    ) -> tuple[float, float, int]:
        """Returns the score, pitch and spectrum of the best comb with a pitch in this range.

        The score is about the mean height of the comb's lines, and is higher for a comb with many
        lines. If no comb scores over `least`, the result is (`least`, NaN, 0). Every search of
        the same peaks must be for the same number of `harmonics`.
        """
        arrays = self.bins, self.height, self.starts, self.limits, self.highest, self.ceilings
        return _best_comb(*arrays, low, high, harmonics, least)

    def erase(self, pitch: float, sidebands: np.ndarray, reach: float, share: float) -> None:
        """Erases the peaks at the `sidebands` offsets from every harmonic of a pitch.

        A peak matches within `reach` bins plus this `share` of its frequency.
        """
        _erase(self.bins, self.height, pitch, sidebands, reach, share)
        self.highest[:] = _highest(self.height, self.starts)

    def near(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the height and the power of the peak at each bin, as (spectra, targets)."""
        found = np.empty((2, len(self.limits), len(targets)))
        _peaks_near(self.bins, self.height, self.power, self.starts, targets.astype(float), found)
        return found[0], found[1]


def _unsearched(bins: np.ndarray) -> np.ndarray:
    return np.full((2, len(bins)), np.inf)


def _highest(height: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return np.maximum.reduceat(np.append(height, 0), starts[:-1])


def noise_floor(power: np.ndarray, span: float) -> tuple[np.ndarray, int]:
    """Returns the noise power in each block of bins, and the number of bins in a block.

    The estimate is a geometric mean, which lines barely raise.
    """
    block = min(max(int(span / 3), _FEWEST_BINS), power.shape[1])
    count = power.shape[1] // block
    logs = power[:, : count * block] + np.float32(1e-30)
    means = np.einsum("ijk->ij", np.log(logs, out=logs).reshape(len(power), count, block))
    padded = np.concatenate([means[:, :1], means, means[:, -1:], means[:, -1:]], axis=1)
    smooth = (padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]) / np.float32(3 * block)
    return np.exp(smooth) * np.float32(_GEOMETRIC_TO_MEAN), block


@kernel()
def _find_peaks(
    spectra: np.ndarray,
    power: np.ndarray,
    floors: np.ndarray,
    block: int,
    tops: np.ndarray,
    found: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Fills `found` with each peak's bin, its power over the floor, and its net power."""
    u = np.uint64  # unsigned indices skip numba's check for negative ones
    count, bins = 0, power.shape[1]
    for row in range(len(power)):
        starts[row], powers, values = count, power[row], spectra[row]
        for part in range(floors.shape[1]):
            floor, top_count = floors[row, part], 0
            least = np.float32(_LEAST_PROMINENCE) * floor
            # This loop has no branch, because noise peaks would defeat branch prediction.
            for at in range(max(part * block, 2), min((part + 1) * block, bins - 1)):
                tops[u(top_count)] = at
                top_count += powers[u(at)] > least
            for top in range(top_count):
                at = tops[top]
                left, middle, right = powers[u(at - 1)], powers[u(at)], powers[u(at + 1)]
                before, here, after = values[u(at - 1)], values[u(at)], values[u(at + 1)]
                slope, bend = before - after, here + here - before - after  # Jacobsen's estimator
                offset = (slope * bend.conjugate()).real / (bend * bend.conjugate()).real
                line = middle + max(max(left, right) - floor, 0)
                found[0, u(count)] = at + min(max(offset, -0.5), 0.5)
                found[1, u(count)], found[2, u(count)] = line / floor, line - floor
                count += (middle > left) & (middle >= right)
    starts[len(power)] = count


@kernel(inline="always")
def _bisect(bins: np.ndarray, first: int, last: int, target: float) -> int:
    """Returns the first peak at or above `target`, by a branchless binary search."""
    size = last - first
    while size > 1:
        half = size // 2
        first += half * (bins[np.uint64(first + half - 1)] < target)
        size -= half
    return first + (size > 0 and bins[np.uint64(first)] < target)


@kernel(inline="always")
def _tallest_near(
    bins: np.ndarray, height: np.ndarray, first: int, last: int, target: float
) -> int:
    """Returns the tallest peak within reach of the `target` bin, or -1."""
    reach, best, tallest = _REACH_BINS + _REACH_SHARE * target, -1, NOISE_HEIGHT
    peak = _bisect(bins, first, last, target - reach)
    while peak < last and bins[np.uint64(peak)] <= target + reach:
        if height[np.uint64(peak)] > tallest:
            best, tallest = peak, height[np.uint64(peak)]
        peak += 1
    return best


@kernel()
def _best_comb(
    bins: np.ndarray,
    height: np.ndarray,
    starts: np.ndarray,
    limits: np.ndarray,
    highest: np.ndarray,
    ceilings: np.ndarray,
    low: float,
    high: float,
    harmonics: int,
    least: float,
) -> tuple[float, float, int]:
    best, best_pitch, best_row = least, np.nan, 0
    for row in range(len(limits)):
        first, last = starts[row], starts[row + 1]
        for seen_harmonic in range(1, 3):  # a comb shows its first line or its second
            lowest = _bisect(bins, first, last, low * seen_harmonic)
            ceiling = ceilings[seen_harmonic - 1]
            for peak in range(lowest, last):
                if bins[peak] > high * seen_harmonic:
                    break
                if ceiling[peak] <= best or height[peak] < best - _MOST_LEAD_HEIGHT:
                    continue
                pitch = bins[peak] / seen_harmonic
                count = min(harmonics, int(limits[row] / pitch))
                if height[peak] > NOISE_HEIGHT and count >= 2:
                    ceiling[peak], pitch = _comb_at(
                        bins, height, first, last, highest[row], pitch, count, best
                    )
                    if ceiling[peak] > best:
                        best, best_pitch, best_row = ceiling[peak], pitch, row
    return best, best_pitch, best_row


@kernel(inline="always")
def _comb_at(
    bins: np.ndarray,
    height: np.ndarray,
    first: int,
    last: int,
    highest: float,
    pitch: float,
    count: int,
    best: float,
) -> tuple[float, float]:
    """Returns a comb's score and its refined pitch. As soon as the comb cannot beat the `best`
    score, the most that it could still reach is returned instead."""
    total = tallest = second = moment = weight = 0.0
    scale = 1 / np.sqrt(3.0 * count)
    for harmonic in range(1, count + 1):
        reachable = total + (count + 1 - harmonic) * max(highest - NOISE_HEIGHT, 0.0)
        if NOISE_HEIGHT + scale * reachable < best:
            return NOISE_HEIGHT + scale * reachable, pitch
        line = _tallest_near(bins, height, first, last, pitch * harmonic)
        if line >= 0:
            excess = height[line] - NOISE_HEIGHT
            total += excess
            second, tallest = max(second, min(tallest, excess)), max(tallest, excess)
            moment += excess * harmonic * bins[line]
            weight += excess * harmonic**2
            pitch = moment / weight
    total -= max(tallest - second - _MOST_LEAD_HEIGHT, 0.0)
    return NOISE_HEIGHT + scale * total, pitch


@kernel()
def _erase(
    bins: np.ndarray,
    height: np.ndarray,
    pitch: float,
    offsets: np.ndarray,
    reach: float,
    share: float,
) -> None:
    for offset in offsets:
        for peak in range(len(bins)):
            line = bins[peak] - offset
            harmonic = np.rint(line / pitch)
            is_on = (abs(line - harmonic * pitch) < reach + share * line) & (harmonic >= 1)
            height[peak] = (
                NOISE_HEIGHT if is_on & (height[peak] > 2 * NOISE_HEIGHT) else height[peak]
            )


@kernel()
def _peaks_near(
    bins: np.ndarray,
    height: np.ndarray,
    power: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    found: np.ndarray,
) -> None:
    for row in range(len(starts) - 1):
        for target in range(len(targets)):
            peak = _tallest_near(bins, height, starts[row], starts[row + 1], targets[target])
            found[0, row, target] = height[peak] if peak >= 0 else NOISE_HEIGHT
            found[1, row, target] = power[peak] if peak >= 0 else 0.0
