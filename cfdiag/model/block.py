"""One block of the joint matrix: the machines that are rated in one layout."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from cfdiag.cases import Case
from cfdiag.model.candidates import Candidates
from cfdiag.model.columns import Columns
from cfdiag.model.factors import Factors
from cfdiag.model.profiles import Key, Profiles, Tallies, Tally, tallied
from cfdiag.modelfile import State, checked
from cfdiag.priors import NEW_FAULT_COST
from cfdiag.threads import computed_once

_MOST_CACHED = 256  # sets of candidates


class Guide(NamedTuple):
    """Factors and tallies that take in the guesses at unlabelled cases. They only help to name."""

    factors: Factors
    tallies: Tallies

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
    healthy: str
    trend: np.ndarray
    columns: Columns
    memo: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tallies, self.healthy, self.trend, self.columns)

    @computed_once
    def conditions(self) -> set[str]:
        return {key.condition for key, _ in self.tallies}

    @computed_once
    def marks(self) -> list[tuple[str, np.ndarray, np.ndarray]]:
        """For each profile: its condition, its ratings, and the baseline's at its speed, or NaN."""
        found = []
        by_key = defaultdict(list)
        for place, tally in sorted(self.tallies.items()):
            by_key[place[0]].append((place, tally))
        baselines = {key.bearing: key for key in by_key if key.condition == self.healthy}
        for key, tallies in by_key.items():
            profile = Profiles(tallies)
            speed = float(profile.speeds.mean())
            [own] = profile.expected(speed, self.trend)
            healthy = baselines.get(key.bearing)
            if healthy is None and key.machine:
                healthy = next(iter(baselines.values()), None)
            if healthy is None or healthy == key:
                base = own if healthy else np.full_like(own, np.nan)
            else:
                [base] = Profiles(by_key[healthy]).expected(speed, self.trend)
            found.append((key.condition, own, base))
        return found

    @computed_once
    def evidence(self) -> list[np.ndarray]:
        """The same two rows of each profile, in the shared columns."""
        return [self.columns.evidence(np.array(rows)) for _, *rows in self.marks]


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

    def taught(self, cases: Iterable[Case], forgotten: Iterable[str] = ()) -> Self:
        """The block with these labelled cases added, once those machines are taken out."""
        machines, arrivals = dict(self.machines), defaultdict(list)
        for name in forgotten:
            machines.pop(name, None)
        for case in cases:
            arrivals[case.place].append((Key.of(case), case))
        for name, own in arrivals.items():
            before = machines[name].tallies if name in machines else None
            machines[name] = Machine(
                tallied(own, before), self.healthy, self.factors.trend, self.columns
            )
        return replace(self, machines=machines)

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
                for key, one in self.machines.items()
                for place, tally in one.tallies.items()
                if kind == "all"
                or (place[0].condition != self.healthy and not (key and self.has_baseline(key)))
            ]
        if not tallies:
            return None
        guided = None
        if self.guide and kind != "marked":
            keys = {key for (key, _), _ in tallies}
            if guesses := [one for one in self.guide.tallies.items() if one[0][0] in keys]:
                guided = self._as_candidates([*tallies, *guesses], self.guide.factors)
        return self._as_candidates(
            tallies, self.factors, guided, NEW_FAULT_COST * (kind == "marked")
        )

    def _as_candidates(self, tallies: Any, factors: Factors, *more: Any) -> Candidates:
        return Candidates(Profiles(tallies), self.columns, factors, self.healthy, *more)

    def _with_marks(self, own: Tallies) -> list[tuple[tuple[Key, int], Tally]]:
        """A machine's baseline, plus the mark of each condition that only others were taught."""
        lacked = self._marks.keys() - {key.condition for key, _ in own}
        marked = []
        for (key, step), tally in own.items():
            for condition in sorted(lacked) if key.condition == self.healthy else ():
                mark = self._marks[condition]
                counts = np.where(np.isnan(mark), 0, tally.counts)
                totals = np.nan_to_num(tally.totals + counts * mark)
                one = Tally(counts, totals, tally.slowest, tally.fastest)
                marked.append(((key._replace(condition=condition), step), one))
        return marked

    @computed_once
    def _marks(self) -> dict[str, np.ndarray]:
        """What each fault adds to a baseline, as a mean over machines. The severity is unknown."""
        rises = defaultdict(list)
        for name in sorted(self.machines):
            machine = self.machines[name]
            if name and len(machine.conditions) > 1 and self.healthy in machine.conditions:
                for condition, own, base in machine.marks:
                    rises[condition].append(own - base)
        return {
            condition: np.append(np.ma.masked_invalid(own).mean(axis=0).filled(np.nan), np.nan)
            for condition, own in rises.items()
        }
