"""What losses mean: how large they usually are, and how sure a difference between them makes us."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from cfdiag.diagnosis.factors import Factors, FoldIn, Shape
from cfdiag.diagnosis.items import Items
from cfdiag.diagnosis.joint import Joint
from cfdiag.errors import positive
from cfdiag.softmax import log_softmax

USUAL_SHARPNESS = 20.0
_LEAST_LOSS = 1e-3
# Held-out windows come from the taught runs, and the next run differs more. So the close limit is
# a margin over their 90th percentile, kept between two multiples of their median.
_CLOSE_MARGIN = 1.5
_CLOSE_RANGE = 2.0, 2.5


class HeldOut(NamedTuple):
    """Held-out windows: their losses by condition, true conditions, and items' looseness."""

    losses: np.ndarray
    truth: np.ndarray
    looseness: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def own(self) -> np.ndarray:
        return self.losses[np.arange(len(self.truth)), self.truth]

    @property
    def typical(self) -> float:
        return max(float(np.median(self.own)), _LEAST_LOSS)

    @property
    def errors(self) -> int:
        return int(np.count_nonzero(self.losses.argmin(axis=1) != self.truth))


class Calibration(NamedTuple):
    """Thresholds and confidence, as held-out windows gave them.

    Attributes:
        typical, steady: the median loss of a held-out window against its own condition, in all
            columns and in the steady ones.
        close: the most that a close row loses, against an item of looseness 1.
        sharpness: a condition's odds go as its loss to the power of minus this.
    """

    typical: float
    steady: float
    close: float
    sharpness: float

    @classmethod
    def of(cls, held: HeldOut, steady: HeldOut) -> Self:
        median, tail = np.maximum(np.quantile(held.own / held.looseness, [0.5, 0.9]), _LEAST_LOSS)
        close = float(np.clip(_CLOSE_MARGIN * tail, *(median * np.array(_CLOSE_RANGE))))
        near = held.own <= close * held.looseness
        sharpness = best_sharpness(held.losses[near], held.truth[near], USUAL_SHARPNESS)
        return cls(held.typical, steady.typical, close, sharpness)

    @classmethod
    def without_evidence(cls) -> Self:
        """With one window a condition nothing can be held out, so trust the columns' scale."""
        return cls(1.0, 1.0, 1.0, USUAL_SHARPNESS)

    @classmethod
    def from_state(cls, state: Sequence[float]) -> Self:
        return cls(*(positive(name, v) for name, v in zip(cls._fields, state, strict=True)))


def best_sharpness(
    losses: np.ndarray,
    truth: np.ndarray,
    usual: float,
    evidence: np.ndarray | float = 0.0,
    weights: np.ndarray | float = 1.0,
) -> float:
    """The sharpness that makes the truth likeliest. Without errors it stays near `usual`."""
    steps = np.linspace(-3, 2, 21)
    rows, scores = np.arange(len(truth)), -np.log(losses)
    likelihood = [
        # One wild window must not flatten every answer, so its cost is bounded.
        np.sum(weights * log_softmax(scores * sharpness + evidence)[rows, truth].clip(min=-8))
        for sharpness in usual * np.exp(steps)
    ]
    return float(usual * np.exp(steps[np.argmax(likelihood - steps**2)]))


def alike_rows(missing: np.ndarray, speed: np.ndarray) -> Iterator[np.ndarray]:
    """The groups of rows that miss the same columns and share a speed."""
    if (missing == missing[0]).all():
        yield from (np.flatnonzero(speed == step) for step in set(speed.tolist()))
        return
    groups: dict[tuple[bytes, int], list[int]] = {}
    patterns = map(np.ndarray.tobytes, np.packbits(missing, axis=1))
    for row, key in enumerate(zip(patterns, speed.tolist(), strict=True)):
        groups.setdefault(key, []).append(row)
    yield from map(np.array, groups.values())


def hold_out(
    factors: Factors, shape: Shape, items: Items, held: Joint, columns: np.ndarray | bool = True
) -> HeldOut:
    """Score windows that neither the factors nor the items have seen, on some columns or all."""
    losses = np.empty((len(held), len(items)))
    missing = np.isnan(held.ratings)
    fold_ins: dict[bytes, FoldIn] = {}
    for rows in alike_rows(missing, held.speed):
        observed = ~missing[rows[0]] & items.covered & columns
        if observed.tobytes() not in fold_ins:
            fold_ins[observed.tobytes()] = FoldIn(factors, shape, observed)
        expected = items.expected(held.speed[rows[0]], factors.trend)
        losses[rows] = fold_ins[observed.tobytes()].against(expected).losses(held.ratings[rows])
    own = np.where(items.condition_of == held.condition[:, None], losses, np.inf).argmin(axis=1)
    loose = looseness(items, factors, usual_spread(items, factors))
    return HeldOut(items.least(losses), held.condition, loose[own])


def looseness(items: Items, factors: Factors, usual: float) -> np.ndarray:
    """How much larger than typical each item's own losses are expected to be.

    Some conditions vary more than others, and the mean of few windows is itself uncertain.
    """
    scatter, freedom = _spread_sums(items, factors)
    windows = items.counts.max(axis=1)
    own = scatter / np.maximum(freedom * usual, 1e-12)
    shrunk = ((windows - 1) * own + 2) / (windows + 1)
    return np.clip(shrunk, 0.3, 3) * (1 + 1 / windows)


def usual_spread(items: Items, factors: Factors) -> float:
    scatter, freedom = _spread_sums(items, factors)
    return float(scatter.sum() / freedom.sum()) if scatter.any() else 1.0


def _spread_sums(items: Items, factors: Factors) -> tuple[np.ndarray, np.ndarray]:
    """For each item, the scaled scatter of its windows, and the count that it is a sum over."""
    return items.scatter @ factors.scale**2, items.freedom @ (factors.scale > 0)
