"""Single columns that stand above a healthy baseline.

One new tone, or a few knocks, barely move a loss over hundreds of columns. So before a recording
is called `normal`, each column is also looked at alone.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from cfdiag.diagnosis.assessment import Assessment
from cfdiag.diagnosis.groups import Group
from cfdiag.diagnosis.layout import Layout
from cfdiag.diagnosis.rating import rate
from cfdiag.recording import Recording

# A rise is news at 6 spreads or, once it is 10 dB, at 3. It is never news below 6 dB, or for
# kurtosis, below 1.6 times.
_SPREADS = 3.0, 6.0
_PLAIN_RISE = 2.3
_LEAST_RISE = 1.4
_MOST_OF_NOISE = 3.2
_LEAST_KURTOSIS_RISE = 0.5
_TONE_DRIFT = 0.03
_DRIFT_AMONG_SPEEDS = 0.1
_NEIGHBOURS = 4
_HISS_WINDOWS = 12
_SPECTRA = ("spectrum", "floor", "orders")
_ENVELOPES = ("impulsiveness", "envelope")


def standouts(group: Group, found: Assessment, rows: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each of these rows that has such a column, with that column."""
    layout, items = group.knowledge.layout, found.item[rows]
    ratings, knocks = group.means[rows], layout.span("impulsiveness").ravel()
    ratings[:, knocks] = group.most(group.windows[:, knocks])[rows]
    # A baseline of few windows can understate how much mere noise varies.
    least = np.fmax(np.minimum(4 * _hiss(layout)[1], _MOST_OF_NOISE), _LEAST_RISE)
    least[knocks] = _LEAST_KURTOSIS_RISE
    usual, spreads = group.view.baselines
    ceiling = usual[items] + _allowed(spreads[items], least)
    ceiling[:, layout.levels] = np.inf  # the level has a check of its own
    if (noisy := found.regime[rows] > 0).any():
        baseline = usual[items[noisy]], ceiling[noisy], least
        ceiling[noisy] = _under_noise(layout, ratings[noisy], *baseline)
    for at in (ratings > ceiling).any(axis=1).nonzero()[0]:
        # Tones follow the speed, and an item knows each of its several speeds only to a step.
        drift = _TONE_DRIFT + _DRIFT_AMONG_SPEEDS * group.knowledge.items.has_speeds[items[at]]
        if (column := _furthest(layout, ratings[at], ceiling[at], drift)) is not None:
            yield int(rows[at]), column


def _allowed(spreads: np.ndarray, least: np.ndarray | float) -> np.ndarray:
    few, many = _SPREADS[0] * spreads, _SPREADS[1] * spreads
    return np.maximum(np.maximum(few, np.minimum(many, _PLAIN_RISE)), least)


def _under_noise(
    layout: Layout,
    ratings: np.ndarray,
    usual: np.ndarray,
    ceiling: np.ndarray,
    least: np.ndarray,
) -> np.ndarray:
    """The ceiling for noisy rows. Noise lifts the spectrum at will, but it makes no narrow peak,
    and it can only pull the envelope towards that of noise itself."""
    hiss, spreads = _hiss(layout)
    enveloped = np.isin(layout.family_of, _ENVELOPES)
    lifted = np.where(enveloped, np.maximum(ceiling, hiss + _allowed(spreads, least)), np.inf)
    for columns in (*layout.span("spectrum"), *layout.span("orders")):
        if len(columns):
            around = _around(ratings[:, columns])
            rise = np.maximum(around - _around(usual[:, columns]), 0)
            of_noise = around + np.maximum(_SPREADS[1] * spreads[columns], _PLAIN_RISE)
            lifted[:, columns] = np.maximum(ceiling[:, columns] + rise, of_noise)
    return lifted


@lru_cache(maxsize=8)
def _hiss(layout: Layout) -> np.ndarray:
    """(2, columns): the mean and the spread of the spectra and envelopes of white noise."""
    names = _SPECTRA + _ENVELOPES
    families = tuple(family for family in layout.families if family.name in names)
    one_channel = replace(layout, families=families, channel_count=1, channel_names=None)
    samples = _HISS_WINDOWS * round(layout.seconds * layout.rate)
    white = np.random.default_rng(0).standard_normal(samples, np.float32)
    ratings = rate(one_channel, [Recording(white, layout.rate, rpm=layout.top / 4)]).ratings[:, :-1]
    moments = np.full((2, layout.width), np.nan)
    own = [ratings.mean(axis=0), ratings.std(axis=0)]
    moments[:, np.isin(layout.family_of, names)] = np.tile(own, layout.channel_count)
    return moments


def _around(values: np.ndarray) -> np.ndarray:
    """The median of each band's neighbourhood."""
    padded = np.pad(values, ((0, 0), (_NEIGHBOURS, _NEIGHBOURS)), "reflect")
    near = np.lib.stride_tricks.sliding_window_view(padded, 2 * _NEIGHBOURS + 1, axis=1)
    return np.sort(near)[:, :, _NEIGHBOURS]


def _furthest(layout: Layout, ratings: np.ndarray, ceiling: np.ndarray, drift: float) -> int | None:
    """The column furthest over its ceiling, unless it is a baseline tone that has drifted."""
    over, in_orders = np.flatnonzero(ratings > ceiling), np.isnan(layout.hz)
    place = np.where(in_orders, layout.orders, layout.hz)
    for at in over[np.argsort(ceiling[over] - ratings[over])]:
        beside = abs(np.arange(len(place)) - at) <= 1
        beside |= (abs(place - place[at]) < drift * place[at]) & (in_orders == in_orders[at])
        beside &= (layout.block_of == layout.block_of[at]) & np.isfinite(place + ceiling)
        drifts = layout.family_of[at] != "impulsiveness"
        if ratings[at] > ceiling[beside & drifts].max(initial=ceiling[at]):
            return int(at)
    return None
