"""Measures a whole recording: its true speed, spectra, impacts and overall values."""

from cfdiag.signals.analysis import FEWEST_TURNS
from cfdiag.signals.bands import CENTRES_HZ, EDGES_HZ, USABLE
from cfdiag.signals.combs import FEATURES, Comb, order_tolerance
from cfdiag.signals.fourier import power_of
from cfdiag.signals.line_spectrum import HANN_BINS, LineSpectrum
from cfdiag.signals.measurement import MM_PER_SECOND, Envelope, Measurement, Scale
from cfdiag.signals.measuring import KURTOSIS_BANDS, measured, scale_of
from cfdiag.signals.overall import Overall, convert_kind, overall
from cfdiag.signals.speed import is_mains_harmonic
from cfdiag.signals.tones import tones_of

__all__ = [
    "CENTRES_HZ",
    "EDGES_HZ",
    "FEATURES",
    "FEWEST_TURNS",
    "HANN_BINS",
    "KURTOSIS_BANDS",
    "MM_PER_SECOND",
    "USABLE",
    "Comb",
    "Envelope",
    "LineSpectrum",
    "Measurement",
    "Overall",
    "Scale",
    "convert_kind",
    "is_mains_harmonic",
    "measured",
    "order_tolerance",
    "overall",
    "power_of",
    "scale_of",
    "tones_of",
]  # fmt: skip
