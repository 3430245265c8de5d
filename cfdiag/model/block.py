"""One block of the joint matrix: the machines that are rated in one layout."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from cfdiag.cases import Case
from cfdiag.model.candidates import Candidates
from cfdiag.model.columns import Columns
from cfdiag.model.factors import Factors
from cfdiag.model.profiles import Key, Profiles, Tallies, Tally, tallied
from cfdiag.model.totals import Totals
from cfdiag.modelfile import State, checked
from cfdiag.priors import NEW_FAULT_COST
from cfdiag.threads import computed_once, spans

_MOST_CACHED = 256  # sets of candidates
_SUMMED_AT_ONCE = 256  # machines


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
            (Key(str(c), str(m), float(b), str(g)), int(s)) for c, m, b, g, s in state["places"]
        ]
        counts = checked(state["counts"], np.int32, len(places), width + 1)
        totals = checked(state["totals"], float, len(places), width + 1)
        speeds = checked(state["speeds"], float, len(places), 2, missing=True)
        tallies = dict(zip(places, map(Tally, counts, totals, *speeds.T), strict=True))
        return cls(Factors.from_state(state["factors"], width), tallies)


@dataclass(frozen=True, eq=False)
class Machine:
    """One machine's labelled cases in one block. What it works out outlives others' ingestion."""

    tallies: Tallies
    memo: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tallies,)

    @computed_once
    def conditions(self) -> set[str]:
        return {key.condition for key, _ in self.tallies}

    def ratings(self, trend: np.ndarray) -> np.ndarray:
        """(profiles, columns), each at its own speed."""
        profiles = Profiles(self.tallies.items())
        return profiles.expected(profiles.speeds.mean(axis=0), trend)


@dataclass(frozen=True, eq=False)
class Block:
    """It never changes: learning makes a new one. `healthy` is the healthy condition."""

    columns: Columns
    healthy: str
    factors: Factors
    guide: Guide | None = None
    machines: Mapping[str, Machine] = field(default_factory=dict)
    _candidates: dict[Hashable, Candidates | None] = field(default_factory=dict, init=False)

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
        block = replace(self, machines=machines)
        if "totals" in vars(self):
            changed = {*forgotten, *arrivals}
            totals = self.totals.plus(self._totals_of(changed), -1).plus(block._totals_of(changed))
            loose = self._loose - changed | block._without_baseline(changed)
            vars(block).update(totals=totals, _loose=loose)
        return block

    @computed_once
    def totals(self) -> Totals:
        names = list(self.machines)
        parts = (self._totals_of(names[span]) for span in spans(len(names), _SUMMED_AT_ONCE))
        return reduce(Totals.plus, parts, Totals({}, {}))

    def has_baseline(self, machine: str) -> bool:
        return machine in self.machines and self.healthy in self.machines[machine].conditions

    def candidates(self, machine: str | None) -> list[Candidates]:
        """The profiles that a row is tried against: all of them, unless a `machine` is given.

        A machine is tried against its own, against its baseline with each other machine's marks,
        and against the faults that were taught with no baseline to take a mark from.
        """
        wanted = ["all"] if machine is None else [("own", machine), ("marked", machine), "loose"]
        if len(self._candidates) > _MOST_CACHED:
            self._candidates.clear()
        found = []
        for name in wanted:
            if (one := self._candidates.get(name, False)) is False:
                one = self._candidates[name] = self._made(name)
            found.append(one)
        return [one for one in found if isinstance(one, Candidates)]

    def _made(self, name: Any) -> Candidates | None:
        kind, machine = (name, "") if isinstance(name, str) else name
        own = self.machines[machine].tallies if machine in self.machines else {}
        if kind == "marked":
            tallies = self._with_marks(own)
        elif kind == "own":
            tallies = list(own.items())
        else:
            tallies = [
                (place, tally)
                for key in (self.machines if kind == "all" else self._loose)
                for place, tally in self.machines[key].tallies.items()
                if kind == "all" or place[0].condition != self.healthy
            ]
        if not tallies:
            return None
        guided = None
        if self.guide and kind != "marked":
            keys = {key for (key, _), _ in tallies}
            if guesses := [one for key in keys for one in self.guide.by_key.get(key, ())]:
                guided = self._as_candidates([*tallies, *guesses], self.guide.factors)
        return self._as_candidates(
            tallies, self.factors, guided, NEW_FAULT_COST * (kind == "marked")
        )

    def _as_candidates(self, tallies: Any, factors: Factors, *more: Any) -> Candidates:
        return Candidates(Profiles(tallies), self.columns, factors, self.healthy, *more)

    def _with_marks(self, own: Tallies) -> list[tuple[tuple[Key, int], Tally]]:
        """A machine's baseline, plus the mark of each condition that only others were taught."""
        lacked = self.totals.added.keys() - {key.condition for key, _ in own}
        marked = []
        for (key, step), tally in own.items():
            for condition in sorted(lacked) if key.condition == self.healthy else ():
                mark = np.append(self.totals.added[condition].mean, np.nan)  # it has no severity
                counts = np.where(np.isnan(mark), 0, tally.counts)
                totals = np.nan_to_num(tally.totals + counts * mark)
                one = Tally(counts, totals, tally.slowest, tally.fastest)
                marked.append(((key._replace(condition=condition), step), one))
        return marked

    def _totals_of(self, names: Iterable[str]) -> Totals:
        own = (self.machines[name].tallies for name in names if name in self.machines)
        return Totals.of(own, self.healthy, self.columns, self.factors.trend)

    @computed_once
    def _loose(self) -> set[str]:
        return self._without_baseline(self.machines)

    def _without_baseline(self, names: Iterable[str]) -> set[str]:
        return {
            one for one in names if one in self.machines and not (one and self.has_baseline(one))
        }
