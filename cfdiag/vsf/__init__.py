"""Learns features of spectra by variant sparse filtering with back-propagation (VSF-BP)."""

from cfdiag.vsf.network import VSFBP

__all__ = ["VSFBP"]
