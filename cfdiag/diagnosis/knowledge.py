"""All that a model knows at one moment. It never changes: learning makes a new one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cfdiag.diagnosis.calibration import looseness
from cfdiag.diagnosis.coldstart import ColdStart
from cfdiag.diagnosis.conditions import Label, condition_key, parts_of
from cfdiag.diagnosis.items import Items, Sums
from cfdiag.diagnosis.joint import part_table
from cfdiag.diagnosis.layout import Layout
from cfdiag.diagnosis.learnt import Learnt
from cfdiag.diagnosis.view import View
from cfdiag.labels import label_key

_FULL_SAY = 4  # degrees of freedom from which every item counts alike
_USUAL_GROWTH = 1.5  # of a variance, that sampling alone can give
_SAME_BEARING = 0.01
_CACHED_VALUES = 2**24  # of solved views, in all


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
    def _current(self) -> Learnt:
        """What was learnt, with less say for columns in which ingested items vary much more."""
        factors, items = self.learnt.factors, self.items
        say = np.minimum(items.freedom, _FULL_SAY)
        total = (items.variances * say).sum(axis=0)
        per_spread = factors.scale / np.maximum(self.layout.weights, 1e-9)
        grown = total / np.maximum(say.sum(axis=0), 1) * per_spread**2
        scale = factors.scale / np.sqrt(np.maximum(grown / _USUAL_GROWTH, 1))
        return self.learnt._replace(factors=replace(factors, scale=scale))

    @cached_property
    def looseness(self) -> np.ndarray:
        return looseness(self.items, self._current.factors, self.learnt.spread)

    @cached_property
    def thinness(self) -> np.ndarray:
        """The typical losses that an item owes to being the mean of only a few windows."""
        return self.looseness / (self.items.counts.max(axis=1) + 1)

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
        return np.array(list({item.bearing for item in self.items.keys} - {0.0}))

    def lacks_bearing(self, bearings: np.ndarray) -> np.ndarray:
        """Whether each bearing is known to differ from those of all the taught machines."""
        apart = abs(bearings[:, None] - self._bearings) > _SAME_BEARING * self._bearings
        return (bearings > 0) & apart.all(axis=1) & (len(self._bearings) > 0)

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

    def view(self, observed: np.ndarray, speed: int) -> View:
        """The solve for rows with these columns at this speed."""
        key, views = (observed.tobytes(), speed), self._views
        view = views.get(key)
        if view is None:
            size = self.layout.width * (4 * len(self.items) + 4 * len(self.learnt.factors.scatter))
            if (len(views) + 1) * size > _CACHED_VALUES:
                views.clear()
            alike = (view for (mask, _), view in list(views.items()) if mask == key[0])
            view = views[key] = View(
                self.layout, self._current, self.items, observed, speed, next(alike, None)
            )
        return view

    @cached_property
    def _views(self) -> dict[tuple[bytes, int], View]:
        return {}
