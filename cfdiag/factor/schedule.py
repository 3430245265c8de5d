"""Tracks the progress of a descent, and decides when it ends."""

import numpy as np

_PROBED_SHARE = 0.6  # share of the epochs; later epochs train on the probe set too
# A fit of at least this many ratings skips epochs once they gain little.
_LARGE_FIT_RATINGS = 2_000_000
_MIN_EPOCHS, _MIN_SHARE, _COOLING_SHARE = 5, 0.25, 0.15
_SMALL_GAIN, _SMALL_SHARE_OF_BEST_GAIN = 0.03, 0.1


class Schedule:
    """Counts the epochs. `done` rises to 1 at the last epoch, which may be brought forward."""

    def __init__(self, epochs: int, count: int, tolerance: float) -> None:
        self.epoch, self.last, self.done = 0, epochs, 0.0
        self._probing_ends = _PROBED_SHARE * epochs
        self._tolerance = tolerance
        self._may_end_early = count >= _LARGE_FIT_RATINGS and tolerance > 0
        self._probe_errors: list[float] = []

    @property
    def is_probing(self) -> bool:
        return self.epoch < min(self._probing_ends, self.last - 1)

    def advance(self) -> None:
        self.done += (1 - self.done) / (self.last - self.epoch)
        self.epoch += 1

    def note_probe_error(self, probe_error: float) -> None:
        """Skip to the last few epochs once a large fit's probe error has levelled off."""
        self._probe_errors.append(probe_error)
        if not self._may_end_early or self.epoch < max(_MIN_EPOCHS, _MIN_SHARE * self.last):
            return
        gains = -np.diff(self._probe_errors)
        if gains[-1] < min(_SMALL_GAIN * probe_error, _SMALL_SHARE_OF_BEST_GAIN * gains.max()):
            self.last = min(self.last, self.epoch + max(3, round(_COOLING_SHARE * self.last)))
            self._probing_ends = 0

    def has_settled(self, losses: list[float]) -> bool:
        return (
            len(losses) > 2 and max(losses[-3:]) - min(losses[-3:]) < self._tolerance * losses[-1]
        )
