"""Holds what the model has learnt from the cases that are rated in one layout."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from cfdiag.cases import Case
from cfdiag.model.candidates import Candidates
from cfdiag.model.centroids import (
    RATINGS,
    CentroidKey,
    Centroids,
    DeferredSums,
    RunningSums,
    SumsBySpeed,
    SumsEntry,
    running_sums,
)
from cfdiag.model.columns import Columns
from cfdiag.model.factors import Factors
from cfdiag.modelfile import State, checked
from cfdiag.threads import computed_once

_MAX_CACHED_CANDIDATES = 256


@dataclass(frozen=True, eq=False)
class PseudoLabels:
    """Factors and running sums that include the guessed conditions of unlabelled cases.

    They help to choose among conditions, but never make a recording look less novel.
    """

    factors: Factors
    sums_by_speed: SumsBySpeed

    @computed_once
    def by_centroid(self) -> Mapping[CentroidKey, SumsBySpeed]:
        grouped: dict[CentroidKey, dict[tuple[CentroidKey, int], RunningSums]] = defaultdict(dict)
        for (key, step), sums in self.sums_by_speed.items():
            grouped[key][key, step] = sums
        return grouped

    def state(self) -> State:
        counts, totals, slowest, fastest, _ = map(
            np.array, zip(*self.sums_by_speed.values(), strict=True)
        )
        return {
            "factors": self.factors.state(),
            "places": [[*key, step] for key, step in self.sums_by_speed],
            "counts": counts,
            "totals": totals,
            "speeds": np.column_stack([slowest, fastest]),
        }

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        keys = [
            (
                CentroidKey(str(condition), str(place), float(bearing), str(grade), str(direction)),
                int(step),
            )
            for condition, place, bearing, grade, direction, step in state["places"]
        ]
        counts = checked(state["counts"], np.int32, len(keys), width + 1)
        totals = checked(state["totals"], float, len(keys), width + 1)
        speeds = checked(state["speeds"], float, len(keys), 2, missing=True)
        sums_by_speed = dict(zip(keys, map(RunningSums, counts, totals, *speeds.T), strict=True))
        return cls(Factors.from_state(state["factors"], width), sums_by_speed)


@dataclass(frozen=True, eq=False)
class LayoutModel:
    """The factors and centroids of one layout. Learning returns a new object.

    Attributes:
        healthy: the healthy condition.
        places: the running sums of the labelled cases at each machine and point, by `place_key`.
    """

    columns: Columns
    healthy: str
    factors: Factors
    pseudo_labels: PseudoLabels | None = None
    places: Mapping[str, SumsBySpeed] = field(default_factory=dict)
    _candidates: dict[str | None, Candidates | None] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (
            self.columns,
            self.healthy,
            self.factors,
            self.pseudo_labels,
            self.places,
        )

    def taught(self, cases: Collection[Case], forgotten: Collection[str] = ()) -> Self:
        """Return a copy that drops the `forgotten` places and then adds these labelled cases."""
        if not cases and self.places.keys().isdisjoint(forgotten):
            return self  # which keeps its prepared candidates
        places, new_cases = dict(self.places), defaultdict(list)
        for place in forgotten:
            places.pop(place, None)
        for case in cases:
            new_cases[case.place].append(case)
        for place, added in new_cases.items():
            if place in places:
                keyed = ((CentroidKey.of(case), case) for case in added)
                places[place] = running_sums(keyed, places[place])
            else:
                places[place] = DeferredSums(added)
        return replace(self, places=places)

    @computed_once
    def centre(self) -> np.ndarray:
        """The mean of all labelled windows."""
        all_sums = [sums for by_speed in self.places.values() for sums in by_speed.values()]
        zeros = np.zeros(len(self.factors.scale) + 1)
        totals = sum((sums.totals for sums in all_sums), zeros)[RATINGS]
        counts = sum((sums.counts for sums in all_sums), zeros)[RATINGS]
        return totals / np.where(counts, counts, np.nan)

    def candidates(self, place: str | None) -> Candidates | None:
        """Return the centroids that a row is matched against, or None if there are none.

        With no `place`, these are all centroids. With one, they are that place's centroids and
        the faults that were taught without a machine name.
        """
        if len(self._candidates) > _MAX_CACHED_CANDIDATES:
            self._candidates.clear()
        if (candidates := self._candidates.get(place)) is None:
            names = self.places.keys() if place is None else self.places.keys() & {place, ""}
            entries = [
                ((key, step), sums)
                for name in names
                for (key, step), sums in self.places[name].items()
                if place in (None, name) or key.condition != self.healthy
            ]
            candidates = self._candidates[place] = self._candidates_of(entries) if entries else None
        return candidates

    def _candidates_of(self, entries: list[SumsEntry]) -> Candidates:
        with_pseudo_labels = None
        if self.pseudo_labels:
            keys, by_centroid = {key for (key, _), _ in entries}, self.pseudo_labels.by_centroid
            if guesses := [entry for key in keys for entry in by_centroid.get(key, {}).items()]:
                with_pseudo_labels = Candidates(
                    Centroids([*entries, *guesses]), self.columns, self.pseudo_labels.factors
                )
        return Candidates(Centroids(entries), self.columns, self.factors, with_pseudo_labels)
