"""Prepares centroids for matching rows of one speed and one pattern of missing columns."""

from dataclasses import dataclass, field

import numpy as np

from cfdiag.model.centroids import Centroids, log_rpm_of
from cfdiag.model.columns import Columns
from cfdiag.model.factors import Factors
from cfdiag.model.noise import UnderNoise
from cfdiag.threads import computed_once

_MAX_CACHED_VALUES = 2**22
_MAX_NOISY_CENTROIDS = 256  # among more, one would fit a noisy row by chance
_MIN_NOISY_BANDS = 32


@dataclass(frozen=True, eq=False)
class Candidates:
    """The centroids of one layout that compete for a row.

    Attributes:
        with_pseudo_labels: the same centroids with the unlabelled cases included, if there are any.
    """

    centroids: Centroids
    columns: Columns
    factors: Factors
    with_pseudo_labels: "Candidates | None" = None
    _by_speed: dict[tuple, "CandidatesAtSpeed"] = field(default_factory=dict, init=False)
    _typical_losses: dict[int, float] = field(default_factory=dict, init=False)

    def at(self, step: int, observed: np.ndarray) -> "CandidatesAtSpeed":
        key = step, observed.tobytes()
        if (at_speed := self._by_speed.get(key)) is None:
            if len(self._by_speed) * len(self.centroids) * len(observed) > _MAX_CACHED_VALUES:
                self._by_speed.clear()
            at_speed = self._by_speed[key] = CandidatesAtSpeed(self, step, observed)
        return at_speed

    @computed_once
    def bearings(self) -> np.ndarray:
        return np.array([key.bearing for key in self.centroids.keys])

    def typical_loss(self, centroid: int) -> float:
        """Return the usual loss of a true match with this centroid.

        Cases that came after the last fit may scatter more than the fitted ones, and then count.
        """
        if centroid not in self._typical_losses:
            losses = []
            for at in np.flatnonzero(self.centroids.centroid_of == centroid):
                sample = self.centroids.sums[at].sample
                if len(sample) > 2 and 2 * sum(case.fitted for case in sample) < len(sample):
                    rows = np.array([case.ratings[0] for case in sample], np.float32)
                    fold_in = self.factors.fold_in(self.columns, ~np.isnan(rows.sum(axis=0)))
                    scaled = fold_in.scaled(rows, np.median(rows, axis=0))
                    losses += fold_in.loss_from_centre(scaled).tolist()
            scatter = float(np.median(losses or [0]))
            self._typical_losses[centroid] = max(self.factors.typical_loss, scatter)
        return self._typical_losses[centroid]


class CandidatesAtSpeed:
    """The candidates as they are expected at one speed.

    A row and a centroid are compared only on the columns that both have.

    Attributes:
        expected: (centroids, columns), NaN where a centroid has no rating.
    """

    def __init__(self, candidates: Candidates, step: int, observed: np.ndarray) -> None:
        self.candidates, self.observed = candidates, observed
        centroids, columns, factors = candidates.centroids, candidates.columns, candidates.factors
        self.expected = centroids.expected(log_rpm_of(step), factors.trend)
        self._loss_groups = factors.against(columns, self.expected, observed)
        self._shared_bands = (observed & ~np.isnan(self.expected).any(axis=0))[columns.spectrum]

    def losses(self, ratings: np.ndarray) -> np.ndarray:
        """Return (rows, centroids) losses, discounted for centroids that average few windows."""
        losses = np.empty((len(ratings), len(self.expected)))
        for indices, losses_of in self._loss_groups:
            losses[:, indices] = losses_of(ratings)
        return losses / (1 + 1 / self.candidates.centroids.windows)

    @computed_once
    def under_noise(self) -> UnderNoise | None:
        bands = self._shared_bands.sum()
        if len(self.expected) > _MAX_NOISY_CENTROIDS or bands < _MIN_NOISY_BANDS:
            return None
        return UnderNoise(self.expected, self.candidates.columns, self._shared_bands)
