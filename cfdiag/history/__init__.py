"""Stores a plant's readings, and works out the status of each machine. See docs/history.md."""

from cfdiag.history.database import VERSION, LockedError
from cfdiag.history.history import NEWEST, History, When
from cfdiag.history.spectrum import Spectrum

__all__ = ["NEWEST", "VERSION", "History", "LockedError", "Spectrum", "When"]
