"""Converts ratings to absolute levels, and estimates how much they vary on pure noise."""

from functools import lru_cache

import numpy as np

from cfdiag.columns.layout import Layout
from cfdiag.columns.rating import rate_in
from cfdiag.columns.windows import tukey
from cfdiag.recording import Recording

_LEVEL_SHARE = float(np.mean(tukey(1024, 1024) ** 2)) / 2  # a level is tapered and one-sided
_NOISE_WINDOWS = 12


def absolute(layout: Layout, ratings: np.ndarray) -> np.ndarray:
    """Puts the gain back into rows of ratings, using the overall level.

    Each relative column becomes a log power spectral density, and the level becomes a log power. If
    the layout has no spectrum family, relative columns other than the wavelet's become NaN.
    """
    rows = ratings.astype(np.float32).reshape(len(ratings), layout.channel_count, -1)
    level = layout.levels[0]
    rows[:, :, level] = 2 * rows[:, :, level] - np.log(_LEVEL_SHARE)
    spectrum, wavelet = (layout.span(family)[0] for family in ("spectrum", "wavelet"))
    with np.errstate(divide="ignore", invalid="ignore"):
        total = np.nansum(np.exp(rows[:, :, spectrum]), axis=2) * (layout.top / (len(spectrum) + 1))
        shift = rows[:, :, level] - np.log(np.where(total > 0, total, np.nan))
    wavelet_hz = layout.top / max(len(wavelet), 1)
    wavelet_densities = rows[:, :, wavelet] + rows[:, :, level, None] - np.log(wavelet_hz)
    rows[:, :, layout.relative[: rows.shape[2]]] += shift[:, :, None]
    rows[:, :, wavelet] = wavelet_densities
    return rows.reshape(ratings.shape)


@lru_cache(maxsize=16)
def white_noise_variances(layout: Layout) -> np.ndarray:
    """Returns each column's variance between windows of white noise, or NaN if it has none."""
    samples = _NOISE_WINDOWS * round(layout.seconds * layout.rate)
    white = np.random.default_rng(0).standard_normal(samples, np.float32)
    one_channel = Layout(layout.rate, layout.top, layout.seconds, 1, None, None, layout.families)
    rpm = 60 * max(_NOISE_WINDOWS / layout.seconds, layout.top / 240)
    ratings = rate_in(one_channel, Recording(white, layout.rate, rpm=rpm)).ratings
    return np.tile(ratings.var(axis=0, ddof=1, dtype=float), layout.channel_count)
