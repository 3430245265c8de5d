"""A fitted model: its cases, and the knowledge that follows from them."""

import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from cfdiag.diagnosis.cases import Case, cases_from_state, cases_state
from cfdiag.diagnosis.conditions import Label, condition_key
from cfdiag.diagnosis.items import updated
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.layout import Layout
from cfdiag.diagnosis.learnt import Learnt
from cfdiag.errors import InputError
from cfdiag.labels import label_key
from cfdiag.modelfile import State

_RECENT = 200
_FEWEST_TO_JUDGE = 5


class Casebook:
    """Writers take the lock. Readers take `knowledge` once, and so see the old state or the new."""

    def __init__(self, knowledge: Knowledge, cases: Iterable[Case], windows_kept: int) -> None:
        self.knowledge, self.windows_kept = knowledge, windows_kept
        self._cases = {case.id: case for case in cases}
        self.lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (*self.snapshot(), self.windows_kept)

    def cases(self) -> list[Case]:
        with self.lock:
            return list(self._cases.values())

    def snapshot(self) -> tuple[Knowledge, list[Case]]:
        with self.lock:
            return self.knowledge, self.cases()

    def find(self, wanted: str) -> Case:
        """The case with this id, or the only one with this name."""
        if not isinstance(wanted, str):
            raise InputError(f"{wanted!r} is not one case; give an id or a name, as text")
        if wanted in self._cases:
            return self._cases[wanted]
        named = [case for case in self.cases() if case.name == wanted]
        if len(named) != 1:
            ids = ", ".join(case.id for case in named[:10])
            found = f"{len(named)} cases have that name; give an id: {ids}" if named else "no case"
            raise InputError(f"{wanted!r}: {found}" + ("" if named else " has that id or name"))
        return named[0]

    def add(self, cases: Sequence[Case]) -> None:
        with self.lock:
            self.change(merged(cases, self._cases))

    def change(self, new: Sequence[Case] = (), dropped: Sequence[Case] = ()) -> None:
        """Put cases in, in place of any with the same id, and drop others: all or nothing."""
        with self.lock:
            known = self.knowledge
            old = [*dropped, *(self._cases[case.id] for case in new if case.id in self._cases)]
            sums = updated(known.sums, new, old)
            if not sums:
                raise InputError("that would leave the model with no labelled case")
            spellings = spellings_of(new) | dict(known.spellings)
            if old:
                left = {cell.item.condition for cell in sums}
                spellings = {key: label for key, label in spellings.items() if key in left}
            self._cases.update((case.id, case) for case in new)
            for case in dropped:
                del self._cases[case.id]
            self.knowledge = replace(known, sums=sums, spellings=spellings)

    def renew(self, knowledge: Knowledge, cases: Iterable[Case]) -> None:
        with self.lock:
            self._cases = {case.id: case for case in cases}
            self.knowledge = replace(knowledge, spellings=self.knowledge.spellings)

    def reset_baseline(self, machine: str, cases: Sequence[Case]) -> None:
        with self.lock:
            known = self.knowledge
            if label_key(machine) not in known.machines:
                names = ", ".join(sorted(known.machines)[:20]) or "none with a name"
                raise InputError(f"the model knows no machine {machine!r}; it knows {names}")
            if not cases:
                raise InputError(f"give the recordings that are the new baseline of {machine!r}")
            healthy = condition_key(known.healthy_label)
            changed = {
                case.id: replace(case, label=None)
                for case in self._cases.values()
                if label_key(case.machine) == label_key(machine)
                and condition_key(case.label) == healthy
            }
            label = known.healthy_label
            cases = [replace(case, machine=machine, label=label) for case in cases]
            merged(cases, self._cases)  # a confirmed fault must not become healthy unasked
            changed |= {case.id: case for case in cases}
            self.change(list(changed.values()))

    def drift(self) -> float:
        """How much of the latest folded-in cases the factors leave unexplained, against usual."""
        recent = [case for case in self.cases() if not case.fitted][-_RECENT:]
        if len(recent) < _FEWEST_TO_JUDGE:
            return math.nan
        learnt = self.knowledge.learnt
        ratings = np.concatenate([case.ratings for case in recent], dtype=np.float32)
        return float(learnt.factors.outside(ratings).mean() / learnt.unexplained)

    def state(self) -> State:
        known, cases = self.snapshot()
        return {
            "layout": known.layout.state(),
            "learnt": known.learnt.state(),
            "labels": known.labels,
            "healthy": known.healthy_label,
            "windows_kept": self.windows_kept,
            "cases": cases_state(cases),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        layout = Layout.from_state(state["layout"])
        cases = cases_from_state(state["cases"], layout.width)
        spellings = {condition_key(label): label for label in state["labels"]}
        if not spellings or spellings.keys() != spellings_of(cases).keys():
            raise InputError("its labels are not those of its cases")
        learnt = Learnt.from_state(state["learnt"], layout)
        knowledge = Knowledge(layout, learnt, updated({}, cases), spellings, state["healthy"])
        return cls(knowledge, cases, max(int(state["windows_kept"]), 1))


def spellings_of(cases: Iterable[Case]) -> dict[str, Label]:
    """Each condition under the first spelling seen."""
    labels = dict.fromkeys(case.label for case in cases if case.label is not None)
    return {condition_key(label): label for label in reversed(labels)}


def merged(cases: Iterable[Case], known: Mapping[str, Case] | None = None) -> list[Case]:
    """The cases that bring something new. A recording seen again may only fill in its blanks."""
    fresh: dict[str, Case] = {}
    for case in cases:
        old = fresh.get(case.id) or (known or {}).get(case.id)
        if old is None:
            fresh[case.id] = case
        elif filled := _blanks_filled(old, case):
            fresh[case.id] = replace(old, **filled)
    return list(fresh.values())


def _blanks_filled(old: Case, new: Case) -> dict[str, Any]:
    filled = {}
    for field in "label", "severity", "machine", "name", "time":
        kept, given = getattr(old, field), getattr(new, field)
        if pd.isna(given):
            continue
        if pd.isna(kept):
            filled[field] = given
        elif field in ("label", "severity") and condition_key(kept) != condition_key(given):
            raise InputError(
                f"{new.name or 'a recording'} has the {field} {given!r}, but the same samples as "
                f"case {old.id} ({old.name or 'no name'}), which has {kept!r}; "
                "correct one of them, with relabel if the model already has it"
            )
    return filled
