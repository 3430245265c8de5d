"""Keeps a model's cases, and merges a recording that is taught a second time."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.cases.case import Case
from cfdiag.cases.conditions import Label, condition_key, first_spellings
from cfdiag.errors import InputError
from cfdiag.labels import label_key


class Casebook:
    """Holds cases in order of arrival, and finds them by id, name or place."""

    def __init__(self, cases: Iterable[Case] = ()) -> None:
        self.by_id: dict[str, Case] = {}
        self._by_place: dict[str, dict[str, Case]] = defaultdict(dict)
        self.change(cases)

    def __iter__(self) -> Iterator[Case]:
        return iter(self.by_id.values())

    def at_place(self, key: str) -> Iterable[Case]:
        return self._by_place.get(key, {}).values()

    def find(self, wanted: str) -> Case:
        """Return the case with this id, or the only case with this name."""
        if not isinstance(wanted, str):
            raise InputError(f"{wanted!r} is not one case; give an id or a name, as text")
        if wanted in self.by_id:
            return self.by_id[wanted]
        named = [case for case in self if case.name == wanted]
        if not named:
            raise InputError(f"{wanted!r}: no case has that id or name")
        if len(named) > 1:
            ids = ", ".join(case.id for case in named[:10])
            raise InputError(f"{wanted!r}: {len(named)} cases have that name; give an id: {ids}")
        return named[0]

    def change(self, new: Iterable[Case] = (), dropped: Iterable[Case] = ()) -> None:
        """Remove the `dropped` cases, and add the `new` ones in place of any with the same id."""
        for case in dropped:
            del self.by_id[case.id], self._by_place[case.place][case.id]
        for case in new:
            # A case that changes place goes last in both indexes, so that their orders agree.
            if (old := self.by_id.get(case.id)) and old.place != case.place:
                del self.by_id[case.id], self._by_place[old.place][case.id]
            self.by_id[case.id] = self._by_place[case.place][case.id] = case


def spellings_of(cases: Iterable[Case]) -> dict[str, Label]:
    return first_spellings(case.label for case in cases)


def merged(cases: Iterable[Case], known: Mapping[str, Case] | None = None) -> list[Case]:
    """Return the cases that are new, or that fill in or correct a known case."""
    changed: dict[str, Case] = {}
    for case in cases:
        old = changed.get(case.id) or (known or {}).get(case.id)
        if old is None:
            changed[case.id] = case
        elif updates := _blanks_filled(old, case) | _corrections(old, case):
            changed[case.id] = replace(old, **updates)
    return list(changed.values())


def balanced_sample(cases: Sequence[Case], most_windows: int, seed: int | None) -> list[Case]:
    """Sample about `most_windows` windows of cases evenly, so that rare conditions stay whole."""
    if sum(len(case.ratings) for case in cases) <= most_windows:
        return list(cases)
    by_condition: dict[object, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for at in np.random.default_rng(seed).permutation(len(cases)).tolist():
        by_condition[cases[at].label][cases[at].place].append(at)
    turn = np.empty(len(cases))
    for machines in by_condition.values():
        # Take a machine's cases four at a time, since one case says nothing about their spread.
        queue = sorted(
            (rank // 4, number, at)
            for number, members in enumerate(machines.values())
            for rank, at in enumerate(members)
        )
        turn[[at for *_, at in queue]] = np.arange(len(queue))
    order = np.argsort(turn, kind="stable")
    fits = np.cumsum([len(cases[at].ratings) for at in order]) <= most_windows
    return [cases[at] for at in np.sort(order[fits | (turn[order] < 3)])]


def _blanks_filled(old: Case, new: Case) -> dict[str, Any]:
    filled = {}
    # The manifest that taught a baseline may be read again after a repair has retired it.
    for field in ("name", "time") if old.retired else ("label", "severity", "name", "time"):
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
        elif field == "time" and kept != given:
            filled[field] = given
    return filled


def _corrections(old: Case, new: Case) -> dict[str, Any]:
    """Return the fields to replace because a machine, point, speed or other fact has changed."""
    updates: dict[str, Any] = {}
    for name in "machine", "point", "direction":
        if (given := getattr(new, name)) and label_key(given) != label_key(getattr(old, name)):
            updates[name] = given
    changed = {name for name, given in new.facts.items() if given != old.facts.get(name)}
    if changed:
        updates["facts"] = old.facts | new.facts
    rig_values = list(zip(old.rig, new.rig, strict=True))
    if (
        changed
        or old.measurement.is_rebuilt
        or any(not math.isnan(given) and given != kept for kept, given in rig_values)
    ):
        if any(math.isnan(given) and not math.isnan(kept) for kept, given in rig_values):
            raise InputError(
                f"{new.name or 'a recording'} corrects a fact of case "
                f"{old.id}, but lacks the speed, bearing or teeth that it has; give them all, "
                "or forget the case first"
            )
        updates |= {
            name: getattr(new, name) for name in ("rpm", "rig", "layout", "ratings", "measurement")
        }
        updates["fitted"] = False
    return updates
