import numpy as np
import pytest

from cfdiag import Recording
from cfdiag.columns import Windows
from cfdiag.columns.findings import WIDTH
from cfdiag.columns.measuring import measure
from cfdiag.columns.screening import screen


def findings_of(recording):
    _, found = measure(recording, 0)
    is_missing = found is None or found.findings is None
    return np.full((1, WIDTH), np.nan, np.float32) if is_missing else found.findings


@pytest.fixture(scope="session")
def windows_of():
    """Makes `Windows` of signals, one a row, for a model at `model_rate` that hears to `top`.

    Each row is a whole recording, with findings of its own.
    """

    def make(signals, rate=12000, *, model_rate=None, top=None, rpm=np.nan, bearing=None, teeth=()):
        raw = np.ascontiguousarray(np.atleast_2d(signals), np.float32)
        count, length = raw.shape
        model_rate = model_rate or rate
        top = top or model_rate / 2
        orders = np.array(bearing.orders if bearing else [np.nan] * 4, float)
        wholes = (
            Recording(row, rate, rpm=own, bearing=bearing, teeth=teeth)
            for row, own in zip(raw, np.full(count, rpm, float), strict=True)
        )
        return Windows(
            screen(raw)[0],
            length,
            float(rate),
            float(model_rate),
            float(top),
            float(min(top, rate / 2)),
            np.full(count, rpm) / 60,
            np.tile(orders, (count, 1)),
            np.tile(np.array([*teeth, np.nan, np.nan])[:2], (count, 1)),
            np.vstack([findings_of(one) for one in wholes]),
        )

    return make
