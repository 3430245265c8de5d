"""Measures a whole recording: its true speed, spectra, impacts and overall values."""

from cfdiag.signals.analysis import FEWEST_TURNS
from cfdiag.signals.bands import CENTRES_HZ, EDGES_HZ, USABLE
from cfdiag.signals.combs import FEATURES, Comb, order_tolerance
from cfdiag.signals.fourier import power_of
from cfdiag.signals.line_spectrum import HANN_BINS, LineSpectrum
from cfdiag.signals.measurement import MM_A_SECOND, Envelope, Measurement, Scale
from cfdiag.signals.measuring import KURTOSIS_BANDS, measured, scale_of
from cfdiag.signals.overall import Overall, in_kind, overall
from cfdiag.signals.speed import on_the_mains
from cfdiag.signals.tones import tones_of

__all__ = [
    "CENTRES_HZ", "EDGES_HZ", "FEATURES", "FEWEST_TURNS", "HANN_BINS", "KURTOSIS_BANDS",
    "MM_A_SECOND", "USABLE", "Comb", "Envelope", "LineSpectrum", "Measurement", "Overall", "Scale",
    "in_kind", "measured", "on_the_mains", "order_tolerance", "overall", "power_of", "scale_of",
    "tones_of",
]  # fmt: skip
