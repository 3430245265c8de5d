"""Regimes: the spectrum columns as they would be under noise that training never had.

Noise adds power, so its effect on a stored spectrum can be computed without the signal. Each
regime factorizes the training spectra under one range of noise, of many colours. A row that fits
no item as recorded is scored by the regime that makes it likeliest.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from cfdiag.diagnosis.calibration import USUAL_SHARPNESS, HeldOut, best_sharpness
from cfdiag.diagnosis.factors import Factors, FoldIn, Scorer, Shape
from cfdiag.diagnosis.items import NO_SPEED, Items
from cfdiag.diagnosis.joint import Joint
from cfdiag.diagnosis.layout import Layout
from cfdiag.errors import positive
from cfdiag.modelfile import State, checked


class Noise(NamedTuple):
    """A range of signal-to-noise ratios in dB, and of colour, where 0 is white and 1 is extreme."""

    worst: float
    best: float
    palest: float
    deepest: float


QUIET = Noise(90.0, 90.0, 0.0, 0.0)  # the yardstick that the others must beat
NOISES = QUIET, Noise(3.0, 20.0, 0.0, 1.0), Noise(-8.0, 2.0, 0.0, 0.4), Noise(-8.0, 3.0, 0.4, 1.2)
_FAMILY = "spectrum"
_RANK = 48
_RIDGE = 2.5
_ROWS, _FEWEST_ROWS = 1200, 200
_MOST_RATINGS = 5_000_000
_MOST_COPIES = 24
_COLOURS = 512
_AVERAGED = 24
_WIDE = 16  # bands


@dataclass(frozen=True, eq=False)
class Regime:
    """The factors of the spectrum columns under one range of signal-to-noise ratios."""

    noise: Noise
    factors: Factors
    offset: np.ndarray  # of noisy windows from their item's ratings with the mean noise added
    typical: float  # this and the next are as in a `Calibration`
    sharpness: float

    @classmethod
    def fit(
        cls,
        layout: Layout,
        joint: Joint,
        items: Items,
        held: np.ndarray,
        noise: Noise,
        seed: int | None,
    ) -> Self:
        rng = np.random.default_rng(seed)
        spectra = replace(joint, ratings=joint.ratings[:, columns(layout)])
        spectra = replace(spectra, speed=np.full(len(joint), NO_SPEED))
        quiet = noise == QUIET

        def noisy(rows: np.ndarray, count: int) -> Joint:
            rows = rng.permutation(rows)
            some = spectra.select(np.resize(rows, min(count, len(rows) * (quiet or _MOST_COPIES))))
            return replace(some, ratings=_with_noise(layout, some.ratings, noise, rng))

        labelled = joint.item >= 0
        count = min(_ROWS, max(_MOST_RATINGS // spectra.ratings.shape[1], _FEWEST_ROWS))
        taught = noisy(np.flatnonzero(labelled & ~held), count)
        factors = Factors.fit(taught, shape(layout), _RANK, _RIDGE, seed)
        expected = _under_mean_noise(layout, items.expected(NO_SPEED, factors.trend), noise)
        apart = np.ma.masked_invalid(taught.ratings - expected.astype("f")[taught.item], copy=False)
        offset = apart.mean(axis=0).filled(0).astype(float)
        tried = noisy(np.flatnonzero(held if held.any() else labelled), count // 4)
        observed = ~np.isnan(tried.ratings).any(axis=0) & ~np.isnan(expected).any(axis=0)
        scorer = FoldIn(factors, shape(layout), observed).against(expected + offset)
        found = HeldOut(items.least(scorer.losses(tried.ratings)), tried.condition, np.ones(1))
        sharpness = best_sharpness(found.losses, found.truth, 4 * USUAL_SHARPNESS)
        return cls(noise, factors, offset, found.typical, sharpness)

    def scorer(self, layout: Layout, observed: np.ndarray, expected: np.ndarray) -> Scorer:
        """For rows from `spectra`, given the mask and the items of whole rows.

        It has one item more than was given: a flat spectrum, as of noise with no machine in it.
        """
        fold_in = FoldIn(self.factors, shape(layout), observed[columns(layout)])
        noisy = _under_mean_noise(layout, expected, self.noise) + self.offset
        return fold_in.against(np.vstack([noisy, 0 * self.offset]))

    def state(self) -> State:
        return {**vars(self), "factors": self.factors.state()}

    @classmethod
    def from_state(cls, state: State, layout: Layout) -> Self:
        width = len(columns(layout))
        return cls(
            Noise(*map(float, state["noise"])),
            Factors.from_state(state["factors"], width),
            checked(state["offset"], float, width),
            *(positive(name, state[name]) for name in ("typical", "sharpness")),
        )


def coarse_losses(scorer: Scorer, spectra: np.ndarray) -> np.ndarray:
    """(rows, items): a regime's losses over wide bands, within which a tone may move freely."""

    def pooled(ratings: np.ndarray) -> np.ndarray:
        left = scorer.fold_in.unexplained(scorer.fold_in.scaled(ratings))
        return left[:, : left.shape[1] // _WIDE * _WIDE].reshape(len(left), -1, _WIDE).sum(axis=2)

    rows, items = pooled(spectra), pooled(scorer.expected[:-1])
    return (rows**2).sum(axis=1)[:, None] - 2 * rows @ items.T + (items**2).sum(axis=1)


def applies(layout: Layout) -> bool:
    return _FAMILY in layout.family_of


def spectra(layout: Layout, ratings: np.ndarray) -> np.ndarray:
    """The columns that regimes score, from whole rows."""
    return _centred(_by_channel(layout, ratings[:, columns(layout)]))


def shape(layout: Layout) -> Shape:
    channel = layout.channel_of[columns(layout)]
    return Shape(np.ones(len(channel)), channel, np.ones(len(channel), bool))


def columns(layout: Layout) -> np.ndarray:
    return layout.span(_FAMILY).ravel()


def _by_channel(layout: Layout, values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), layout.channel_count, -1)


def _mean(values: np.ndarray) -> np.ndarray:
    """Over the bands that are not missing."""
    seen = ~np.isnan(values)
    if seen.all():
        return values.mean(axis=-1, keepdims=True)
    total = np.where(seen, values, 0).sum(axis=-1, keepdims=True)
    return total / np.maximum(seen.sum(axis=-1, keepdims=True, dtype=values.dtype), 1)


def _centred(log_power: np.ndarray) -> np.ndarray:
    return (log_power - _mean(log_power)).reshape(len(log_power), -1)


@lru_cache(maxsize=8)
def _noises(bands: int, noise: Noise) -> np.ndarray:
    """(colours, bands) of noise power for a signal of unit power: sloped, humped and banded.

    They come from a fixed sequence, not a generator, as saved models depend on them.
    """
    primes = np.array([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37])
    draws = np.arange(1, _COLOURS + 1)[:, None] * np.sqrt(primes) % 1
    strength, colour, slope, centre, width, banded, *humps = draws.T[:, :, None]
    at = np.arange(1, bands + 1) / (bands + 1)
    log_power = (3 * slope - 2) * np.log(at + 0.01)
    for number, hump in enumerate(humps, start=1):
        log_power += (hump - 0.5) * 5 / np.sqrt(number) * np.cos(np.pi * number * at)
    log_power += 8 * (banded > 0.5) / (1 + ((at - centre) / (0.05 + 0.25 * width)) ** 8)
    power = np.exp((noise.palest + colour * (noise.deepest - noise.palest)) * log_power)
    ratio = 10 ** (-(noise.worst + strength * (noise.best - noise.worst)) / 10)
    return (ratio * power / power.mean(axis=1, keepdims=True)).astype(np.float32)


def _under_mean_noise(layout: Layout, expected: np.ndarray, noise: Noise) -> np.ndarray:
    power = np.exp(_by_channel(layout, expected[:, columns(layout)]).astype(np.float32))
    power /= _mean(power) + 1e-30
    noises = _noises(power.shape[2], noise)[:_AVERAGED]
    return _centred(np.sum([np.log(power + one) for one in noises], axis=0) / _AVERAGED)


def _with_noise(
    layout: Layout, ratings: np.ndarray, noise: Noise, rng: np.random.Generator
) -> np.ndarray:
    """Log spectra as if noise had been added to their signals."""
    power = np.exp(_by_channel(layout, ratings))
    bands = power.shape[2]
    added = _noises(bands, noise)[rng.integers(_COLOURS, size=len(power)), None] * _mean(power)
    # A band is the mean of a few bins, so its power scatters: the noise's own, and where the noise
    # beats with the signal. The cube of a normal deviate follows that chi-squared law closely.
    bins = 1.3 * max(layout.top * layout.seconds / bands, 1)
    total = power + added
    third = np.sqrt(added * (total + power) / np.float32(9 * bins)) / total
    root = 1 - third**2 + third * rng.standard_normal(power.shape, np.float32)
    return _centred(np.log(total * np.maximum(root, 0.3) ** 2 * np.maximum(root, 0.3)))
