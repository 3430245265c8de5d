"""Regimes: the spectrum columns as they would be under noise that training never had.

Noise adds power, so its effect on a stored spectrum can be computed without the signal. Each
regime factorizes the training spectra under one range of noise, of many colours. A row that fits
no item as recorded is scored by the regime that makes it likeliest.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from cfdiag.diagnosis.calibration import USUAL_SHARPNESS, HeldOut, best_sharpness
from cfdiag.diagnosis.factors import Factors, FoldIn, Scorer, Shape
from cfdiag.diagnosis.items import NO_SPEED, Items
from cfdiag.diagnosis.joint import Joint
from cfdiag.diagnosis.layout import Layout
from cfdiag.errors import positive
from cfdiag.modelfile import State, checked

SIGNAL_TO_NOISE_DB = ((90, 90), (5, 20), (-8, 5))  # the first is the yardstick: no noise
_FAMILY = "spectrum"
_RANK = 32
_RIDGE = 0.8
_ROWS = 1600
_MOST_COPIES = 24
_COLOURS = 512
_AVERAGED = 24


@dataclass(frozen=True, eq=False)
class Regime:
    """The factors of the spectrum columns under one range of signal-to-noise ratios."""

    decibels: tuple[float, float]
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
        decibels: tuple[float, float],
        seed: int | None,
    ) -> Self:
        rng = np.random.default_rng(seed)
        spectra = replace(joint, ratings=joint.ratings[:, columns(layout)])
        spectra = replace(spectra, speed=np.full(len(joint), NO_SPEED))
        quiet = decibels == SIGNAL_TO_NOISE_DB[0]

        def noisy(rows: np.ndarray, count: int) -> Joint:
            rows = rng.permutation(rows)
            some = spectra.select(np.resize(rows, min(count, len(rows) * (quiet or _MOST_COPIES))))
            return replace(some, ratings=_with_noise(layout, some.ratings, decibels, rng))

        labelled = joint.item >= 0
        taught = noisy(np.flatnonzero(labelled & ~held), _ROWS)
        factors = Factors.fit(taught, shape(layout), _RANK, _RIDGE, seed)
        expected = _under_mean_noise(layout, items.expected(NO_SPEED, factors.trend), decibels)
        apart = np.ma.masked_invalid(taught.ratings - expected.astype("f")[taught.item], copy=False)
        offset = apart.mean(axis=0).filled(0).astype(float)
        tried = noisy(np.flatnonzero(held if held.any() else labelled), _ROWS // 4)
        observed = ~np.isnan(tried.ratings).any(axis=0) & ~np.isnan(expected).any(axis=0)
        scorer = FoldIn(factors, shape(layout), observed).against(expected + offset)
        found = HeldOut(items.least(scorer.losses(tried.ratings)), tried.condition, np.ones(1))
        sharpness = best_sharpness(found.losses, found.truth, 4 * USUAL_SHARPNESS)
        return cls(decibels, factors, offset, found.typical, sharpness)

    def scorer(self, layout: Layout, observed: np.ndarray, expected: np.ndarray) -> Scorer:
        """For rows from `spectra`, given the mask and the items of whole rows."""
        fold_in = FoldIn(self.factors, shape(layout), observed[columns(layout)])
        return fold_in.against(_under_mean_noise(layout, expected, self.decibels) + self.offset)

    def state(self) -> State:
        return {**vars(self), "factors": self.factors.state()}

    @classmethod
    def from_state(cls, state: State, layout: Layout) -> Self:
        width = len(columns(layout))
        low, high = map(float, state["decibels"])
        return cls(
            (low, high),
            Factors.from_state(state["factors"], width),
            checked(state["offset"], float, width),
            *(positive(name, state[name]) for name in ("typical", "sharpness")),
        )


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
def _noises(bands: int, decibels: tuple[float, float]) -> np.ndarray:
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
    log_power += 8 * (banded > 0.75) / (1 + ((at - centre) / (0.05 + 0.25 * width)) ** 8)
    power = np.exp(colour * log_power)
    ratio = 10 ** (-(decibels[0] + strength * (decibels[1] - decibels[0])) / 10)
    return (ratio * power / power.mean(axis=1, keepdims=True)).astype(np.float32)


def _under_mean_noise(
    layout: Layout, expected: np.ndarray, decibels: tuple[float, float]
) -> np.ndarray:
    power = np.exp(_by_channel(layout, expected[:, columns(layout)]).astype(np.float32))
    power /= _mean(power) + 1e-30
    noises = _noises(power.shape[2], decibels)[:_AVERAGED]
    return _centred(np.sum([np.log(power + noise) for noise in noises], axis=0) / _AVERAGED)


def _with_noise(
    layout: Layout, ratings: np.ndarray, decibels: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """Log spectra as if noise had been added to their signals."""
    power = np.exp(_by_channel(layout, ratings))
    bands = power.shape[2]
    noise = _noises(bands, decibels)[rng.integers(_COLOURS, size=len(power)), None] * _mean(power)
    # A band is the mean of a few bins, so its power scatters: the noise's own, and where the noise
    # beats with the signal. The cube of a normal deviate follows that chi-squared law closely.
    bins = 1.3 * max(layout.top * layout.seconds / bands, 1)
    total = power + noise
    third = np.sqrt(noise * (total + power) / np.float32(9 * bins)) / total
    root = 1 - third**2 + third * rng.standard_normal(power.shape, np.float32)
    return _centred(np.log(total * np.maximum(root, 0.3) ** 2 * np.maximum(root, 0.3)))
