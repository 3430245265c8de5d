"""The rating engine. It knows nothing of vibration."""

from cfdiag.factor.model import Factorization
from cfdiag.factor.training import Epoch

__all__ = ["Epoch", "Factorization"]
