"""The numbers of a plot, packed for the page's script to unpack."""

import base64
import json
import math
import zlib
from typing import Any

import numpy as np


def packed(data: Any) -> str:
    """Deflated JSON in base 64, which is a quarter of the size, and can hold no markup."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(zlib.compress(text.encode(), 4)).decode()


def rounded(values: np.ndarray, digits: int = 3) -> list[float | None]:
    """To so many digits, or to whole numbers where those are longer. None stands for NaN."""
    with np.errstate(all="ignore"):
        decimals = np.nan_to_num(digits - 1 - np.floor(np.log10(abs(values)))).clip(0, 20)
        values = np.round(values * 10**decimals) / 10**decimals
    return [one if math.isfinite(one) else None for one in values.tolist()]
