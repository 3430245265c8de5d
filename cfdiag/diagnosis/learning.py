"""A fitted model's cases and knowledge, and every change to them."""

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
from cfdiag.labels import POINT_MARK, label_key
from cfdiag.model import unexplained

_RECENT = 200
_FEWEST_TO_JUDGE = 5


class Learner:
    """Writers take the lock. Readers take `knowledge` once, and so see the old state or the new."""

    def __init__(self, knowledge: Knowledge, cases: Iterable[Case], windows_kept: int) -> None:
        self.knowledge, self.book, self.windows_kept = knowledge, Casebook(cases), windows_kept
        self.lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (*self.snapshot(), self.windows_kept)

    def snapshot(self) -> tuple[Knowledge, list[Case]]:
        with self.lock:
            return self.knowledge, list(self.book)

    def add(self, knowledge: Knowledge, cases: Sequence[Case]) -> list[Case]:
        """Take cases in, given the knowledge with their layouts. Those with news are returned."""
        healthy = knowledge.healthy
        for case in cases:
            old = self.book.by_id.get(case.id)
            if old and old.retired and case.condition not in (None, healthy):
                raise InputError(
                    f"{case.name or 'a recording'} is case {old.id}, a retired baseline; "
                    f"if it shows {case.label!r}, relabel it"
                )
        self._refuse_machine_names(cases)
        fresh = merged(cases, self.book.by_id)
        self.change(fresh, knowledge=knowledge)
        return fresh

    def change(
        self,
        new: Sequence[Case] = (),
        dropped: Sequence[Case] = (),
        knowledge: Knowledge | None = None,
    ) -> None:
        """Put cases in, in place of any with the same id, and drop others: all or nothing."""
        old = [*dropped, *(self.book.by_id[c.id] for c in new if c.id in self.book.by_id)]
        gone, machines = {c.id for c in old}, {c.place for c in old if c.label is not None}
        staying = [c for name in machines for c in self.book.at_place(name) if c.id not in gone]
        knowledge = (knowledge or self.knowledge).taught([*staying, *new], machines)
        if not (knowledge.spellings or knowledge.pretrained):
            raise InputError("that would leave the model with no labelled case")
        self.book.change(new, dropped)
        if old:  # the facts that they gave go with them
            points = ((case.machine, case.point) for case in old if case.machine)
            knowledge = replace(knowledge, register=knowledge.register.without(points))
            places = {case.place for case in (*old, *new)}
            new = [case for place in places for case in self.book.at_place(place)]
        self.knowledge = knowledge.noting(new)

    def reset_baseline(
        self, knowledge: Knowledge, machine: str, cases: Sequence[Case]
    ) -> list[Case]:
        """It returns the cases of the new baseline."""
        names = _machines(knowledge)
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
        points = {"", *(label_key(case.point or "") for case in cases)}  # the others keep theirs
        changed = {
            case.id: replace(case, label=None, retired=True)
            for case in baselines
            if label_key(case.point or "") in points
        }
        cases = [replace(case, machine=machine, label=knowledge.healthy_label) for case in cases]
        merged(cases, self.book.by_id)  # a confirmed fault must not become healthy unasked
        changed |= {case.id: case for case in cases}
        self.change(list(changed.values()), (), knowledge)
        return cases

    def drift(self) -> float:
        """The loss of the latest ingested cases, over the typical one."""
        knowledge, cases = self.snapshot()
        recent = [case for case in cases if not case.fitted and not case.retired][-_RECENT:]
        if len(recent) < _FEWEST_TO_JUDGE:
            return math.nan
        return float(np.mean([
            loss
            for index, block in enumerate(knowledge.blocks)
            for loss in unexplained(block, [case for case in recent if case.layout == index])
        ]))  # fmt: skip

    def _refuse_machine_names(self, cases: Sequence[Case]) -> None:
        """A folder of one machine's recordings looks just like a folder of one condition's."""
        known = self.knowledge.conditions
        new = {case.label for case in cases if case.condition not in {*known, None}}
        if not new:
            return
        names = {_bare(name): name for name in _machines(self.knowledge)}
        points = {_bare(case.point) for case in self.book if case.point}
        for label in new:
            if _bare(label) in points:
                raise InputError(
                    f"{label!r} would be taught as a fault, but it is a measuring point. Give the "
                    "files with their machine, point and condition, or list them in a manifest"
                )
            if name := names.get(_bare(label)):
                raise InputError(
                    f"{label!r} would be taught as a fault, but {name} is a machine. A subfolder's "
                    "name is taken as the label: give the files themselves, with their machine and "
                    "their condition, or list them in a manifest"
                )


def _machines(knowledge: Knowledge) -> set[str]:
    places = (place for block in knowledge.blocks for place in block.machines)
    return {place.partition(POINT_MARK)[0] for place in places} - {""}


def _bare(name: object) -> str:
    return re.sub(r"[\s_-]", "", label_key(name))
