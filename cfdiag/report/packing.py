"""Packs the numbers of a plot for the page's script."""

import base64
import json
import math
import zlib
from typing import Any

import numpy as np


def packed(data: Any) -> str:
    """Encode as deflated JSON in base 64, which is a quarter of the size and can hold no markup."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(zlib.compress(text.encode(), 4)).decode()


def rounded(values: np.ndarray, digits: int = 3) -> list[float | None]:
    """Round to significant digits, but never beyond whole numbers. NaN becomes None."""
    with np.errstate(all="ignore"):
        decimals = np.nan_to_num(digits - 1 - np.floor(np.log10(abs(values)))).clip(0, 20)
        values = np.round(values * 10**decimals) / 10**decimals
    return [value if math.isfinite(value) else None for value in values.tolist()]
