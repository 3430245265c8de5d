"""Finds where the machine runs in a recording that includes a standstill."""

import numpy as np

from cfdiag.priors import DB, STOPPED_FALL

_BLOCK_SECONDS, _BLOCK_TURNS = 0.25, 3


def running_span(channel: np.ndarray, rate: float, shaft_hz: float) -> slice | None:
    """Returns the longest stretch between stops, or None if the machine never stops."""
    block = round(rate * max(_BLOCK_SECONDS, _BLOCK_TURNS / shaft_hz))
    count = len(channel) // max(block, 1)
    if count < 4 or block < 32:
        return None
    blocks = channel[: count * block].reshape(count, block)
    with np.errstate(all="ignore"):
        power = blocks[:, :: max(block // 256, 1)].var(axis=1)
    stopped = power < np.sort(power)[count * 3 // 4] * np.exp(-STOPPED_FALL / DB)
    if not stopped.any() or not power.all():  # a constant signal is a dropout, not a stop
        return None
    edges = np.flatnonzero(np.diff(stopped, prepend=True, append=True)).reshape(-1, 2)
    first, last = edges[np.diff(edges).argmax()].tolist()
    # The blocks beside a stop hold its run-down.
    first, last = first + (first > 0), last - (last < count)
    return slice(first * block, last * block) if last > first else None
