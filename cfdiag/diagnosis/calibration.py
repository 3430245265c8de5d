"""What losses mean: how large they usually are, and how sure a difference between them makes us."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from cfdiag.diagnosis.factors import Factors, FoldIn, Shape
from cfdiag.diagnosis.items import Items
from cfdiag.diagnosis.joint import Joint
from cfdiag.errors import positive

_USUAL_SHARPNESS = 20.0
_TAIL = 0.99
_LEAST_LOSS = 1e-3
# Held-out windows come from the taught runs, and the next run differs more. So a loss may be this
# many times the typical one, or this many times the held-out tail, and still be close, or a match.
_CLOSE = 2.0, 1.2
_MATCH = 4.0, 1.5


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
    def errors(self) -> int:
        return int(np.count_nonzero(self.losses.argmin(axis=1) != self.truth))


class Calibration(NamedTuple):
    """Thresholds and confidence, as held-out windows gave them.

    Attributes:
        typical: the median loss of a held-out window against its own condition.
        tail: the multiple of that which 99% of them stay under.
        sharpness: a condition's odds go as its loss to the power of minus this.
    """

    typical: float
    tail: float
    sharpness: float

    @property
    def close(self) -> float:
        return max(_CLOSE[0], _CLOSE[1] * self.tail)

    @property
    def match(self) -> float:
        return max(_MATCH[0], _MATCH[1] * self.tail)

    @classmethod
    def of(cls, held: HeldOut) -> Self:
        own = held.own / held.looseness
        typical = max(float(np.median(own)), _LEAST_LOSS)
        sharpness = best_temperature(-np.log(held.losses), held.truth, _USUAL_SHARPNESS)
        return cls(typical, max(float(np.quantile(own, _TAIL)) / typical, 1.0), sharpness)

    @classmethod
    def without_evidence(cls, ridge: float) -> Self:
        """With one window a condition nothing can be held out, so assume the columns' spread."""
        return cls(1 / ridge, 1.0, _USUAL_SHARPNESS)

    @classmethod
    def from_state(cls, state: Sequence[float]) -> Self:
        return cls(*(positive(name, v) for name, v in zip(cls._fields, state, strict=True)))


def log_softmax(scores: np.ndarray) -> np.ndarray:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def best_temperature(scores: np.ndarray, truth: np.ndarray, usual: float) -> float:
    """The factor on scores that makes the truth likeliest. With no errors it stays near `usual`."""
    steps = np.linspace(-3, 1.5, 31)
    rows = np.arange(len(truth))
    likelihood = np.array([
        # One wild window must not flatten every answer, so its cost is bounded.
        np.maximum(log_softmax(scores * (usual * np.exp(step)))[rows, truth], -8).sum()
        for step in steps
    ])  # fmt: skip
    return float(usual * np.exp(steps[np.argmax(likelihood - steps**2)]))


def alike_rows(missing: np.ndarray, speed: np.ndarray) -> Iterator[np.ndarray]:
    """The groups of rows that miss the same columns and share a speed, and so share a solve."""
    if (speed == speed[0]).all() and (missing == missing[0]).all():
        yield np.arange(len(speed))
        return
    groups: dict[tuple[bytes, int], list[int]] = {}
    patterns = map(np.ndarray.tobytes, np.packbits(missing, axis=1))
    for row, key in enumerate(zip(patterns, speed.tolist(), strict=True)):
        groups.setdefault(key, []).append(row)
    yield from map(np.array, groups.values())


def hold_out(
    factors: Factors, shape: Shape, items: Items, looseness: np.ndarray, held: Joint
) -> HeldOut:
    """Score windows that neither the factors nor the items have seen."""
    losses = np.empty((len(held), len(items)))
    missing = np.isnan(held.ratings)
    fold_ins: dict[bytes, FoldIn] = {}
    for rows in alike_rows(missing, held.speed):
        observed = ~missing[rows[0]] & items.covered
        if observed.tobytes() not in fold_ins:
            fold_ins[observed.tobytes()] = FoldIn(factors, shape, observed)
        expected = items.expected(held.speed[rows[0]], factors.trend)
        losses[rows] = fold_ins[observed.tobytes()].against(expected).losses(held.ratings[rows])
    own = np.where(items.condition_of == held.condition[:, None], losses, np.inf).argmin(axis=1)
    return HeldOut(items.least(losses), held.condition, looseness[own])


def looseness(items: Items, factors: Factors, usual_spread: float) -> np.ndarray:
    """How much larger than typical each item's own losses are expected to be.

    Some conditions vary more than others, and the mean of few windows is itself uncertain.
    """
    scatter, freedom = spread_sums(items, factors)
    windows = items.counts.max(axis=1)
    own = scatter / np.maximum(freedom * usual_spread, 1e-12)
    shrunk = ((windows - 1) * own + 2) / (windows + 1)
    return np.clip(shrunk, 0.7, 5) * (1 + 1 / windows)


def spread_sums(items: Items, factors: Factors) -> tuple[np.ndarray, np.ndarray]:
    """For each item, the scaled scatter of its windows, and the count that it is a sum over."""
    return items.scatter @ factors.scale**2, items.freedom @ (factors.scale > 0)


def usual_spread(items: Items, factors: Factors) -> float:
    scatter, freedom = spread_sums(items, factors)
    return float(scatter.sum() / freedom.sum()) if scatter.any() else 1.0
