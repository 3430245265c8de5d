"""Turns recordings into ratings: cuts windows, checks their quality, and computes the columns."""

from cfdiag.columns.batches import orders_and_teeth
from cfdiag.columns.channels import match_channels
from cfdiag.columns.choice import Outline, choose_layout, new_layouts, ranked
from cfdiag.columns.envelope import Envelope, Impulsiveness
from cfdiag.columns.family import Column, Family
from cfdiag.columns.layout import FEWEST_SAMPLES, Layout
from cfdiag.columns.learned import LearnedFeatures
from cfdiag.columns.levels import absolute, white_noise_variances
from cfdiag.columns.measuring import Purpose, live_samples
from cfdiag.columns.orders import GearMesh, Orders
from cfdiag.columns.rating import Look, flawless_windows, rate, rate_in, with_inspection
from cfdiag.columns.readings import Origin, Problem, Rated, Readings, Unreadable
from cfdiag.columns.spectrum import Floor, Spectrum
from cfdiag.columns.wavelet import Wavelet
from cfdiag.columns.windows import Windows

DEFAULT_FAMILIES = "wavelet", "spectrum", "floor", "impulsiveness", "envelope", "orders", "mesh"

__all__ = [
    "DEFAULT_FAMILIES",
    "FEWEST_SAMPLES",
    "Column",
    "Envelope",
    "Family",
    "Floor",
    "GearMesh",
    "Impulsiveness",
    "Layout",
    "LearnedFeatures",
    "Look",
    "Orders",
    "Origin",
    "Outline",
    "Problem",
    "Purpose",
    "Rated",
    "Readings",
    "Spectrum",
    "Unreadable",
    "Wavelet",
    "Windows",
    "absolute",
    "choose_layout",
    "flawless_windows",
    "live_samples",
    "match_channels",
    "new_layouts",
    "orders_and_teeth",
    "ranked",
    "rate",
    "rate_in",
    "white_noise_variances",
    "with_inspection",
]  # fmt: skip
