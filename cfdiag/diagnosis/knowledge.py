"""All that a model knows at one moment. It never changes: learning makes a new one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from cfdiag.cases import Case, Label, condition_key, parts_of, spellings_of
from cfdiag.columns import (
    Layout,
    Outline,
    Readings,
    Transfer,
    Unreadable,
    hiss_variances,
    ranked,
    rate,
)
from cfdiag.diagnosis.baseline import odd_cases
from cfdiag.errors import InputError
from cfdiag.labels import label_key, place_key
from cfdiag.model import Block, Columns, Factors, Marks, Settings, fitted
from cfdiag.recording import Recording
from cfdiag.register import Register
from cfdiag.threads import computed_once, serial_blas
from cfdiag.units import G

_UNRATED_VARIANCE = 0.1  # stands in for a column that mere noise gives no rating, such as a gear's


@dataclass(frozen=True, eq=False)
class Knowledge:
    """A model without its list of cases: all that scoring needs.

    Attributes:
        layouts, blocks: how each block of the joint matrix is rated, and what it has learnt.
        spellings: each taught condition's label, as it was first written.
        healthy_label: the label of a healthy machine, whether or not it has been taught.
        noise: whether to fall back on added noise.
        pretrained: whether it began with no cases, and so has the built-in conditions as classes.
        register: the facts that cases gave of their machines and points.
        odd: the healthy cases that `fit` found to contradict their baselines, by id, with why.
    """

    layouts: tuple[Layout, ...]
    blocks: tuple[Block, ...]
    spellings: Mapping[str, Label]
    healthy_label: Label
    noise: bool
    pretrained: bool = False
    register: Register = field(default_factory=Register)
    odd: Mapping[str, str] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self.__dataclass_fields__)

    @classmethod
    def fit(
        cls,
        layouts: Sequence[Layout],
        cases: Sequence[Case],
        healthy_label: Label,
        settings: Settings,
        noise: bool,
        spellings: Mapping[str, Label] | None = None,
        pretrained: bool = False,
    ) -> Self:
        blank = cls((), (), spellings or spellings_of(cases), healthy_label, noise, pretrained)
        blank = blank.with_layouts(layouts, settings)
        blocks, odd = [], dict[str, str]()
        with serial_blas():
            for layout, block, own in zip(
                layouts, blank.blocks, blank._by_layout(cases), strict=True
            ):
                odd |= odd_cases(layout, block, own)
                blocks.append(fitted(block, own, settings, odd))
        return replace(blank, blocks=tuple(blocks), odd=odd)

    def with_layouts(self, layouts: Sequence[Layout], settings: Settings) -> Self:
        """With a block for each further layout. It has no factors until the next fit."""
        blocks = list(self.blocks)
        for layout in layouts[len(blocks) :]:
            columns = columns_of(layout, layouts[0])
            hiss = np.nan_to_num(hiss_variances(layout), nan=_UNRATED_VARIANCE)
            factors = Factors.fit([], columns, hiss, *settings)
            blocks.append(Block(columns, condition_key(self.healthy_label), factors))
        return replace(self, layouts=tuple(layouts), blocks=tuple(blocks))

    def taught(self, cases: Sequence[Case], forgotten: Iterable[str] = ()) -> Self:
        """With these cases added to their profiles, once those machines' are taken out."""
        labelled, forgotten = [case for case in cases if case.label is not None], list(forgotten)
        blocks = [
            block.taught(own, forgotten) if own or forgotten else block
            for block, own in zip(self.blocks, self._by_layout(labelled), strict=True)
        ]
        spellings = spellings_of(labelled) | dict(self.spellings)
        if forgotten:
            left = {
                c for block in blocks for one in block.machines.values() for c in one.conditions
            }
            spellings = {key: label for key, label in spellings.items() if key in left}
        return replace(self, blocks=tuple(blocks), spellings=spellings)

    def noting(self, cases: Iterable[Case]) -> Self:
        """With the facts of these cases in its register. A later fact replaces an earlier one."""
        facts = [c.facts | {"machine": c.machine, "point": c.point} for c in cases if c.machine]
        # Most cases of a point say the same, and its last ones decide.
        distinct = {tuple(one.items()): one for one in reversed(facts)}
        news = Register.noted(reversed(distinct.values()))
        return replace(self, register=self.register | news) if news else self

    def filled(self, recording: Recording | Unreadable) -> Recording | Unreadable:
        """With the facts that it lacks. A speed is filled in only where one alone was taught."""
        if not (isinstance(recording, Recording) and recording.machine and self.register):
            return recording
        filled = self.register.filled(recording)
        if recording.rpm is None and filled.rpm:
            place = place_key(recording.machine, recording.point)
            own = [block.machines[place] for block in self.blocks if place in block.machines]
            steps = {step for machine in own for _, step in machine.tallies}
            if not steps or max(steps) - min(steps) > 1:
                return replace(filled, rpm=None)
        return filled

    @computed_once
    def marks(self) -> Marks:
        return Marks(self.blocks, shared_names(self.layouts[0]), condition_key(self.healthy_label))

    @computed_once
    def labels(self) -> list[Label]:
        """In the order of `marks.conditions`, the built-in ones among them."""
        spelt = {condition_key(self.healthy_label): self.healthy_label, **self.spellings}
        return [spelt.get(condition, condition) for condition in self.marks.conditions]

    @computed_once
    def classes(self) -> Mapping[str, Label]:
        """The conditions that `predict` chooses among, with their labels."""
        every = dict(zip(self.marks.conditions, self.labels, strict=True))
        return every if self.pretrained else self.spellings

    @computed_once
    def parts(self) -> dict[str, Label]:
        """The single conditions that were taught, alone or in a compound, as written."""
        labels = self.classes.values()
        written = {label_key(part): part for label in labels for part in parts_of(label)}
        return {key: self.classes.get(key, written[key]) for key in sorted(written)}

    def pair_label(self, pair: np.ndarray) -> Label:
        """Two conditions as a compound: as it was taught, if it was."""
        label = "+".join(str(self.labels[condition]) for condition in sorted(pair))
        return self.spellings.get(condition_key(label), label)

    def has_baseline(self, machine: str) -> bool:
        return bool(machine) and any(block.has_baseline(machine) for block in self.blocks)

    def faults_without_health(self, machine: str) -> int:
        """How many faults a machine was taught, or 0 if it has a baseline too."""
        own = (block.machines[machine] for block in self.blocks if machine in block.machines)
        conditions = {condition for one in own for condition in one.conditions}
        return len(conditions) if machine and not self.has_baseline(machine) else 0

    def read(self, recordings: Iterable[Recording | Unreadable]) -> Readings:
        """`filled` recordings, each rated in the layouts of the machines that it may come from.

        A new machine that is like none of them is rated in the shared columns alone.
        """
        layouts, bare = list(self.layouts), dict[Layout, int]()

        def choose(recording: Recording) -> Sequence[int]:
            chosen, own = self._choose(recording)
            if own is None:
                return chosen
            if own not in bare:
                bare[own] = len(layouts)
                layouts.append(own)
            return [bare[own], *chosen]

        return rate(layouts, recordings, choose)

    def evidence(self, recordings: Sequence[Recording]) -> np.ndarray:
        """(recordings, shared columns)."""
        readings, rows = self.read(map(self.filled, recordings)), []
        for at, home in enumerate(readings.homes):
            columns = columns_of(readings.layouts[home], self.layouts[0])
            rows.append(columns.evidence(readings.rated[home].means[[at]]))
        return np.vstack(rows)

    def home(self, recording: Recording) -> int:
        """The layout that suits a recording best."""
        place = place_key(recording.machine, recording.point)
        return ranked(self.layouts, self.among(place) or [0], recording)[0]

    def _choose(self, recording: Recording) -> tuple[Sequence[int], Layout | None]:
        count, chosen = recording.signal.shape[1], self.in_use
        if len(chosen) > 1:
            among = self.among(place_key(recording.machine, recording.point))
            chosen = among if len(among) < 2 else ranked(self.layouts, among, recording)
        if chosen and (
            self.layouts[chosen[0]].channel_count == count or not self._is_new(recording)
        ):
            return chosen, None
        unit = self.layouts[chosen[0]].physical_unit if chosen else G
        seconds = Outline.of(recording).window()
        own = _bare_layout(self.layouts[0], recording.rate, seconds, count, unit.name)
        return [index for index in chosen if self.layouts[index].channel_count >= count], own

    def _is_new(self, recording: Recording) -> bool:
        place = place_key(recording.machine, recording.point)
        return bool(place) and not any(place in block.machines for block in self.blocks)

    def among(self, machine: str) -> list[int]:
        """The layouts that a machine's recordings are tried in: its own, if it has a baseline."""
        if not self.has_baseline(machine):
            return self.in_use
        return [index for index in self.in_use if machine in self.blocks[index].machines]

    @computed_once
    def in_use(self) -> list[int]:
        """The layouts that hold a labelled case."""
        return [index for index, block in enumerate(self.blocks) if block.machines]

    @computed_once
    def main(self) -> int:
        """The layout of the most machines."""
        return max(self.in_use, key=lambda index: len(self.blocks[index].machines), default=0)

    def _by_layout(self, cases: Iterable[Case]) -> list[list[Case]]:
        found = defaultdict(list)
        for case in cases:
            found[case.layout].append(case)
        return [found[index] for index in range(len(self.layouts))]


def shared_names(layout: Layout) -> list[str]:
    """The columns of one channel that mean the same on another machine."""
    own = layout.columns[: layout.width // layout.channel_count]
    return [column.name for column in own if column.transfer]


@lru_cache(maxsize=64)
def _bare_layout(like: Layout, rate: float, seconds: float, channels: int, unit: str) -> Layout:
    shared = set(like.family_of[like.transfer > 0].tolist())
    families = tuple(family for family in like.families if family.name in shared)
    return Layout(rate, rate / 2, seconds, channels, None, unit, families)


@lru_cache(maxsize=64)
def columns_of(layout: Layout, first: Layout) -> Columns:
    shared = np.flatnonzero(layout.transfer).reshape(layout.channel_count, -1).T
    if len(shared) != len(shared_names(first)):
        raise InputError("a column family must give as many columns that transfer at every rate")
    kinds = layout.transfer[shared[:, 0]]
    return Columns(
        layout.weights,
        layout.steady,
        layout.relative,
        layout.relative | layout.log,
        layout.block_of,
        layout.levels,
        layout.span("spectrum"),
        shared,
        kinds != Transfer.ANY,
        kinds == Transfer.LINE,
        kinds == Transfer.FLOOR,
        np.array([layout.columns[at].order for at in shared[:, 0]], float),
    )
