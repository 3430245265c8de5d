"""Rating columns: what is measured on each window of a signal. They know nothing of factors."""

from cfdiag.columns.defects import Defects
from cfdiag.columns.envelope import Envelope, Impulsiveness
from cfdiag.columns.family import Column, Family, Transfer
from cfdiag.columns.learned import LearnedFeatures
from cfdiag.columns.orders import GearMesh, Orders
from cfdiag.columns.spectrum import Floor, Spectrum
from cfdiag.columns.wavelet import Wavelet
from cfdiag.columns.windows import Windows

DEFAULT_FAMILIES = (
    "wavelet", "spectrum", "floor", "impulsiveness", "envelope", "orders", "mesh", "defects",
)  # fmt: skip

__all__ = [
    "DEFAULT_FAMILIES",
    "Column",
    "Defects",
    "Envelope",
    "Family",
    "Floor",
    "GearMesh",
    "Impulsiveness",
    "LearnedFeatures",
    "Orders",
    "Spectrum",
    "Transfer",
    "Wavelet",
    "Windows",
]
