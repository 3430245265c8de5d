"""Holds a fitted model's cases and knowledge, and makes every change to them."""

import math
import re
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cfdiag.cases import Case, Casebook, merged
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.errors import InputError
from cfdiag.labels import POINT_SEPARATOR, label_key
from cfdiag.model import relative_losses

_DRIFT_CASES = 200
_MIN_DRIFT_CASES = 5


class Learner:
    """Keeps the cases and the knowledge in step.

    Writers take the lock. Readers fetch `knowledge` once, and so see either the old or the new.
    """

    def __init__(self, knowledge: Knowledge, cases: Iterable[Case], windows_kept: int) -> None:
        self.knowledge, self.book, self.windows_kept = knowledge, Casebook(cases), windows_kept
        self.lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (*self.snapshot(), self.windows_kept)

    def snapshot(self) -> tuple[Knowledge, list[Case]]:
        with self.lock:
            return self.knowledge, list(self.book)

    def add(self, knowledge: Knowledge, cases: Sequence[Case]) -> list[Case]:
        """Add cases, given knowledge that has their layouts. Return the new or changed ones."""
        healthy = knowledge.healthy
        for case in cases:
            old = self.book.by_id.get(case.id)
            if old and old.retired and case.condition not in (None, healthy):
                raise InputError(
                    f"{case.name or 'a recording'} is case {old.id}, a retired baseline; "
                    f"if it shows {case.label!r}, relabel it"
                )
        self._refuse_machine_names(cases)
        changed = merged(cases, self.book.by_id)
        self.change(changed, knowledge=knowledge)
        return changed

    def change(
        self,
        new: Sequence[Case] = (),
        dropped: Sequence[Case] = (),
        knowledge: Knowledge | None = None,
    ) -> None:
        """Add or replace the `new` cases and remove the `dropped`. An error changes nothing."""
        old = [*dropped, *(self.book.by_id[case.id] for case in new if case.id in self.book.by_id)]
        old_ids, affected = (
            {case.id for case in old},
            {case.place for case in old if case.label is not None},
        )
        staying = [
            case
            for place in affected
            for case in self.book.at_place(place)
            if case.id not in old_ids
        ]
        knowledge = (knowledge or self.knowledge).taught([*staying, *new], affected)
        if not (knowledge.spellings or knowledge.pretrained):
            raise InputError("that would leave the model with no labelled case")
        self.book.change(new, dropped)
        if old:  # rebuild the register without the facts that the old cases gave
            points = ((case.machine, case.point) for case in old if case.machine)
            knowledge = replace(knowledge, register=knowledge.register.without(points))
            places = {case.place for case in (*old, *new)}
            new = [case for place in places for case in self.book.at_place(place)]
        self.knowledge = knowledge.with_facts_of(new)

    def reset_baseline(
        self, knowledge: Knowledge, machine: str, cases: Sequence[Case]
    ) -> list[Case]:
        """Retire a machine's healthy cases in favour of these, and return the new baseline."""
        names = _machine_names(knowledge)
        if label_key(machine) not in names:
            listed = ", ".join(sorted(names)[:20]) or "none with a name"
            raise InputError(f"the model knows no machine {machine!r}; it knows {listed}")
        if not cases:
            raise InputError(f"give the recordings that are the new baseline of {machine!r}")
        baselines = [
            case
            for case in self.book
            if label_key(case.machine or "") == label_key(machine)
            and case.condition == knowledge.healthy
        ]
        taught = {label_key(case.point or ""): case.point for case in baselines}
        lacking = next((case for case in cases if not case.point), None)
        if lacking and taught and "" not in taught:
            raise InputError(
                f"{lacking.name or 'a recording'}: names no point, but {machine} has a baseline at "
                f"each of {', '.join(map(str, taught.values()))}; give each recording its point"
            )
        # Points with no new recording keep their baselines.
        points = {"", *(label_key(case.point or "") for case in cases)}
        changed = {
            case.id: replace(case, label=None, retired=True)
            for case in baselines
            if label_key(case.point or "") in points
        }
        cases = [replace(case, machine=machine, label=knowledge.healthy_label) for case in cases]
        merged(cases, self.book.by_id)  # raises if one is already a confirmed fault
        changed |= {case.id: case for case in cases}
        self.change(list(changed.values()), (), knowledge)
        return cases

    def drift(self) -> float:
        """Return the mean loss of the latest ingested cases, as a multiple of the typical loss."""
        knowledge, cases = self.snapshot()
        recent = [case for case in cases if not case.fitted and not case.retired][-_DRIFT_CASES:]
        if len(recent) < _MIN_DRIFT_CASES:
            return math.nan
        return float(np.mean([
            loss
            for index, model in enumerate(knowledge.layout_models)
            for loss in relative_losses(model, [case for case in recent if case.layout == index])
        ]))  # fmt: skip

    def _refuse_machine_names(self, cases: Sequence[Case]) -> None:
        """Refuse a new label that names a machine or point, as a misread folder name would."""
        known = self.knowledge.conditions
        new = {case.label for case in cases if case.condition not in {*known, None}}
        if not new:
            return
        names = {_without_separators(name): name for name in _machine_names(self.knowledge)}
        points = {_without_separators(case.point) for case in self.book if case.point}
        for label in new:
            if _without_separators(label) in points:
                raise InputError(
                    f"{label!r} would be taught as a fault, but it is a measuring point. Give the "
                    "files with their machine, point and condition, or list them in a manifest"
                )
            if name := names.get(_without_separators(label)):
                raise InputError(
                    f"{label!r} would be taught as a fault, but {name} is a machine. A subfolder's "
                    "name is taken as the label: give the files themselves, with their machine and "
                    "their condition, or list them in a manifest"
                )


def _machine_names(knowledge: Knowledge) -> set[str]:
    places = (place for model in knowledge.layout_models for place in model.places)
    return {place.partition(POINT_SEPARATOR)[0] for place in places} - {""}


def _without_separators(name: object) -> str:
    return re.sub(r"[\s_-]", "", label_key(name))
