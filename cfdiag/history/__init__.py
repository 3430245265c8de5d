"""A plant's readings over time, and what they say of each machine. See docs/history.md."""

from cfdiag.history.database import VERSION, LockedError
from cfdiag.history.history import History
from cfdiag.history.spectrum import Spectrum

__all__ = ["VERSION", "History", "LockedError", "Spectrum"]
