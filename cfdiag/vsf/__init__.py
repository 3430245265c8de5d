"""Variant sparse filtering with back-propagation: a network that learns features of spectra."""

from cfdiag.vsf.network import VSFBP

__all__ = ["VSFBP"]
