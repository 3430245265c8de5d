"""One block of the joint matrix: the machines that are rated in one layout."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from cfdiag.cases import Case
from cfdiag.model.candidates import Candidates
from cfdiag.model.columns import Columns
from cfdiag.model.factors import Factors
from cfdiag.model.profiles import Key, Profiles, Tallies, Tally, tallied
from cfdiag.modelfile import State, checked
from cfdiag.threads import computed_once

_MOST_CACHED = 256  # sets of candidates


@dataclass(frozen=True, eq=False)
class Guide:
    """Factors and tallies that take in the guesses at unlabelled cases. They only help to name."""

    factors: Factors
    tallies: Tallies

    @computed_once
    def by_key(self) -> Mapping[Key, list[tuple[tuple[Key, int], Tally]]]:
        found = defaultdict(list)
        for place, tally in self.tallies.items():
            found[place[0]].append((place, tally))
        return found

    def state(self) -> State:
        counts, totals, slowest, fastest, _ = map(
            np.array, zip(*self.tallies.values(), strict=True)
        )
        return {
            "factors": self.factors.state(),
            "places": [[*key, step] for key, step in self.tallies],
            "counts": counts,
            "totals": totals,
            "speeds": np.column_stack([slowest, fastest]),
        }

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        places = [
            (Key(str(c), str(m), float(b), str(g), str(d)), int(s))
            for c, m, b, g, d, s in state["places"]
        ]
        counts = checked(state["counts"], np.int32, len(places), width + 1)
        totals = checked(state["totals"], float, len(places), width + 1)
        speeds = checked(state["speeds"], float, len(places), 2, missing=True)
        tallies = dict(zip(places, map(Tally, counts, totals, *speeds.T), strict=True))
        return cls(Factors.from_state(state["factors"], width), tallies)


@dataclass(frozen=True, eq=False)
class Machine:
    """One machine's labelled cases in one block."""

    tallies: Tallies

    @computed_once
    def conditions(self) -> set[str]:
        return {key.condition for key, _ in self.tallies}


@dataclass(frozen=True, eq=False)
class Block:
    """It never changes: learning makes a new one. `healthy` is the healthy condition."""

    columns: Columns
    healthy: str
    factors: Factors
    guide: Guide | None = None
    machines: Mapping[str, Machine] = field(default_factory=dict)
    _candidates: dict[str | None, list[Candidates]] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.columns, self.healthy, self.factors, self.guide, self.machines)

    def taught(self, cases: Iterable[Case], forgotten: Collection[str] = ()) -> Self:
        """The block with these labelled cases added, once those machines are taken out."""
        machines, arrivals = dict(self.machines), defaultdict(list)
        for name in forgotten:
            machines.pop(name, None)
        for case in cases:
            arrivals[case.place].append((Key.of(case), case))
        for name, own in arrivals.items():
            before = machines[name].tallies if name in machines else None
            machines[name] = Machine(tallied(own, before))
        return replace(self, machines=machines)

    @computed_once
    def centre(self) -> np.ndarray:
        """The mean of all labelled windows."""
        tallies = [one for machine in self.machines.values() for one in machine.tallies.values()]
        zeros = np.zeros(len(self.factors.scale) + 1)
        totals = sum((one.totals for one in tallies), zeros)[:-1]
        counts = sum((one.counts for one in tallies), zeros)[:-1]
        return totals / np.where(counts, counts, np.nan)

    def candidates(self, machine: str | None) -> list[Candidates]:
        """The profiles that a row is tried against: all of them, unless a `machine` is given.

        That one is tried against its own, and against faults that were taught with no machine.
        """
        if len(self._candidates) > _MOST_CACHED:
            self._candidates.clear()
        if (found := self._candidates.get(machine)) is None:
            names = (
                self.machines.keys() if machine is None else self.machines.keys() & {machine, ""}
            )
            tallies = [
                (place, tally)
                for name in names
                for place, tally in self.machines[name].tallies.items()
                if machine in (None, name) or place[0].condition != self.healthy
            ]
            found = self._candidates[machine] = [self._with_guide(tallies)] if tallies else []
        return found

    def _with_guide(self, tallies: list[tuple[tuple[Key, int], Tally]]) -> Candidates:
        guided = None
        if self.guide:
            keys = {key for (key, _), _ in tallies}
            if guesses := [one for key in keys for one in self.guide.by_key.get(key, ())]:
                guided = Candidates(
                    Profiles([*tallies, *guesses]), self.columns, self.guide.factors
                )
        return Candidates(Profiles(tallies), self.columns, self.factors, guided)
