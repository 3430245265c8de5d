"""Recordings to ratings: windows, data quality and the families of columns. It knows no factors."""

from cfdiag.columns.batches import rig_of
from cfdiag.columns.channels import match_channels
from cfdiag.columns.choice import Outline, home_of, new_layouts, ranked
from cfdiag.columns.envelope import Envelope, Impulsiveness
from cfdiag.columns.family import Column, Family, Transfer
from cfdiag.columns.findings import IMPACTS, Defects, Impacts, Shaft, plainness
from cfdiag.columns.layout import FEWEST_SAMPLES, Layout
from cfdiag.columns.learned import LearnedFeatures
from cfdiag.columns.levels import absolute, hiss_variances, is_hiss, rms
from cfdiag.columns.measuring import Measurement, live_samples
from cfdiag.columns.orders import GearMesh, Orders
from cfdiag.columns.rating import Look, looked_at, rate, rate_in, sound_windows
from cfdiag.columns.readings import Origin, Rated, Readings, Unreadable
from cfdiag.columns.spectrum import Floor, Spectrum
from cfdiag.columns.wavelet import Wavelet
from cfdiag.columns.windows import ENVELOPE_BANDS, Windows

DEFAULT_FAMILIES = (
    "wavelet", "spectrum", "floor", "impulsiveness", "envelope", "orders", "mesh", "defects",
    "impacts", "shaft",
)  # fmt: skip

__all__ = [
    "DEFAULT_FAMILIES",
    "ENVELOPE_BANDS",
    "FEWEST_SAMPLES",
    "IMPACTS",
    "Column",
    "Defects",
    "Envelope",
    "Family",
    "Floor",
    "GearMesh",
    "Impacts",
    "Impulsiveness",
    "Layout",
    "LearnedFeatures",
    "Look",
    "Measurement",
    "Orders",
    "Origin",
    "Outline",
    "Rated",
    "Readings",
    "Shaft",
    "Spectrum",
    "Transfer",
    "Unreadable",
    "Wavelet",
    "Windows",
    "absolute",
    "hiss_variances",
    "home_of",
    "is_hiss",
    "live_samples",
    "looked_at",
    "match_channels",
    "new_layouts",
    "plainness",
    "ranked",
    "rate",
    "rate_in",
    "rig_of",
    "rms",
    "sound_windows",
]  # fmt: skip
