"""The rating engine. It knows nothing of vibration."""

from cfdiag.factor.model import Factorization

__all__ = ["Factorization"]
