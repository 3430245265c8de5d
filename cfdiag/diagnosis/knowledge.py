"""All that a model knows at one moment. It never changes: learning makes a new one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from cfdiag.diagnosis.calibration import Calibration, looseness
from cfdiag.diagnosis.coldstart import ColdStart
from cfdiag.diagnosis.conditions import Label, condition_key, parts_of
from cfdiag.diagnosis.factors import Factors, FoldIn, Scorer, Shape
from cfdiag.diagnosis.folds import NEAR_STEPS
from cfdiag.diagnosis.items import NO_SPEED, Items, Sums
from cfdiag.diagnosis.joint import part_table
from cfdiag.diagnosis.layout import Layout
from cfdiag.diagnosis.noise import Regime
from cfdiag.errors import positive
from cfdiag.labels import label_key
from cfdiag.modelfile import State

_SAME_BEARING = 0.01
_CACHED_VALUES = 2**24  # of solved views, in all


class Learnt(NamedTuple):
    """What SGD and the held-out windows gave. Ingestion leaves it as it is.

    Attributes:
        near, far: calibrations at a taught speed, and at another.
        spread: the usual scaled variance of a column within an item.
        unexplained: the usual share of a held-out window that lies outside the factors.
        cold_sharpness: the sharpness for a row that matches no item.
    """

    factors: Factors
    near: Calibration
    far: Calibration
    regimes: tuple[Regime, ...]
    spread: float
    unexplained: float
    cold_sharpness: float

    def state(self) -> State:
        regimes = [regime.state() for regime in self.regimes]
        return self._asdict() | {"factors": self.factors.state(), "regimes": regimes}

    @classmethod
    def from_state(cls, state: State, layout: Layout) -> Self:
        return cls(
            Factors.from_state(state["factors"], layout.width),
            Calibration.from_state(state["near"]),
            Calibration.from_state(state["far"]),
            tuple(Regime.from_state(one, layout) for one in state["regimes"]),
            *(positive(name, state[name]) for name in cls._fields[-3:]),
        )


def shape_of(layout: Layout) -> Shape:
    return Shape(layout.weights, layout.block_of, layout.relative)


@dataclass(frozen=True, eq=False)
class Knowledge:
    """A model without its cases: all that scoring needs.

    Attributes:
        sums: the running sums of every labelled case.
        spellings: each condition's label, as it was first written.
        healthy_label: the label of a healthy machine, whether or not it has been taught.
    """

    layout: Layout
    learnt: Learnt
    sums: Sums
    spellings: Mapping[str, Label]
    healthy_label: Label

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def items(self) -> Items:
        return Items(self.sums)

    @cached_property
    def labels(self) -> list[Label]:
        """In the order of `items.conditions`."""
        return [self.spellings[condition] for condition in self.items.conditions]

    @cached_property
    def healthy(self) -> int | None:
        key = condition_key(self.healthy_label)
        return self.items.conditions.index(key) if key in self.items.conditions else None

    @cached_property
    def parts(self) -> tuple[list[Label], np.ndarray]:
        """The single conditions as written, and (conditions, parts): which each condition has."""
        keys, has_part = part_table(self.items.conditions)
        written = {label_key(part): part for label in self.labels for part in parts_of(label)}
        taught = dict(zip(self.items.conditions, self.labels, strict=True))
        return [taught[key] if key in taught else written[key] for key in keys], has_part

    @cached_property
    def looseness(self) -> np.ndarray:
        return looseness(self.items, self.learnt.factors, self.learnt.spread)

    @cached_property
    def spreads(self) -> np.ndarray:
        """Each column's usual spread within an item. It is infinite for one that is not used."""
        scale = self.learnt.factors.scale
        return np.divide(
            self.layout.weights, scale, out=np.full(len(scale), np.inf), where=scale > 0
        )

    @cached_property
    def cold_start(self) -> ColdStart:
        single = self.parts[1].sum(axis=1) == 1
        single &= np.arange(len(single)) != self.healthy
        return ColdStart(self.layout, self.items, self.healthy, single)

    @cached_property
    def healthy_items(self) -> np.ndarray:
        return np.flatnonzero(self.items.condition_of == self.healthy)

    @cached_property
    def _bearings(self) -> np.ndarray:
        return np.array(list({item.bearing for item in self.items.keys}))

    def lacks_bearing(self, bearings: np.ndarray) -> np.ndarray:
        """Whether each bearing is known to differ from those of all the taught machines."""
        apart = abs(bearings[:, None] - self._bearings) > _SAME_BEARING * self._bearings
        return (
            (bearings > 0)
            & (apart & (self._bearings > 0))[:, self._bearings > 0].all(axis=1)
            & self._bearings.any()
        )

    @cached_property
    def machines(self) -> set[str]:
        return set(self.items.machine_of.tolist()) - {""}

    def ratings(self, scores: np.ndarray, pair: np.ndarray) -> np.ndarray:
        """(recordings, parts): the chance of each part, alone or in any compound."""
        chances, has_part = np.exp(scores), self.parts[1]
        return chances[:, :-1] @ has_part + chances[:, -1:] * has_part[pair].any(axis=1)

    def pair_label(self, pair: np.ndarray) -> Label:
        """Two conditions as a compound: as it was taught, if it was."""
        label = "+".join(str(self.labels[condition]) for condition in sorted(pair))
        return self.spellings.get(condition_key(label), label)

    def view(self, observed: np.ndarray, speed: int) -> "View":
        """The solve for rows with these columns at this speed."""
        observed = observed & self.items.covered
        key, views = (observed.tobytes(), speed), self._views
        view = views.get(key)
        if view is None:
            size = self.layout.width * (4 * len(self.items) + 4 * len(self.learnt.factors.scatter))
            if (len(views) + 1) * size > _CACHED_VALUES:
                views.clear()
            alike = (view for (mask, _), view in list(views.items()) if mask == key[0])
            view = views[key] = View(self, observed, speed, next(alike, None))
        return view

    @cached_property
    def _views(self) -> dict[tuple[bytes, int], "View"]:
        return {}


class View:
    """The items at one speed, solved for one pattern of missing columns."""

    def __init__(
        self, knowledge: Knowledge, observed: np.ndarray, speed: int, at_other_speed: "View | None"
    ) -> None:
        learnt, items = knowledge.learnt, knowledge.items
        self._layout, self._regimes, self.observed = knowledge.layout, learnt.regimes, observed
        self.expected = items.expected(speed, learnt.factors.trend)
        if at_other_speed:
            whole, steady = at_other_speed.scorer.fold_in, at_other_speed.steady.fold_in
        else:
            masks = observed, observed & self._layout.steady
            whole, steady = (FoldIn(learnt.factors, shape_of(self._layout), m) for m in masks)
        self.scorer: Scorer = whole.against(self.expected)
        self.steady: Scorer = steady.against(self.expected)
        speeds = items.speeds[items.speeds != NO_SPEED]
        self.new_speed = speed != NO_SPEED and bool(
            len(speeds) and abs(speeds - speed).min() > NEAR_STEPS
        )
        self.top = float(np.fmax.reduce(self._layout.hz[observed], initial=0))
        taught_top = np.fmax.reduce(self._layout.hz[items.covered], initial=0)
        self.band_share = self.top / taught_top if taught_top else 1.0
        self.calibration = learnt.far if self.new_speed else learnt.near

    @cached_property
    def noisy(self) -> list[Scorer]:
        return [one.scorer(self._layout, self.observed, self.expected) for one in self._regimes]

    @cached_property
    def reach(self) -> float:
        """The loss between two taught items that are about as different as any."""
        some = self.expected[:: -(-len(self.expected) // 64)]
        return float(np.median(self.scorer.losses(some).max(axis=1)))
