"""All that a model knows at one moment. It never changes: learning makes a new one."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from cfdiag.cases import Case, Label, condition_key, single_conditions, spellings_of
from cfdiag.columns import (
    Layout,
    Outline,
    Purpose,
    Readings,
    Unreadable,
    hiss_variances,
    ranked,
    rate,
)
from cfdiag.diagnosis.cautions import Cautions, cautions_of, misfits
from cfdiag.diagnosis.points import Point, point_key
from cfdiag.faults import BUILT_IN, Row, Signatures
from cfdiag.finding import Finding
from cfdiag.labels import place_key
from cfdiag.model import Block, Columns, Factors, Key, Settings, fitted
from cfdiag.recording import Recording
from cfdiag.register import Register
from cfdiag.symptoms import IMPACTS, IS_IMPACT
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
        points: the baselines and the confirmed faults of each, by `point_key`.
        signatures: the fault table, and what the joint matrix of symptoms has learnt.
    """

    layouts: tuple[Layout, ...]
    blocks: tuple[Block, ...]
    spellings: Mapping[str, Label]
    healthy_label: Label
    noise: bool
    pretrained: bool = False
    register: Register = field(default_factory=Register)
    points: Mapping[str, Point] = field(default_factory=dict)
    signatures: Signatures = field(default_factory=lambda: Signatures(BUILT_IN, {}, {}))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self.__dataclass_fields__)

    def fit(self, cases: Sequence[Case], settings: Settings) -> tuple[Self, Cautions]:
        """Learnt afresh from these cases, in its layouts. The cautions are of the healthy ones."""
        labelled = [case for case in cases if case.label is not None]
        blank = replace(self, blocks=(), points={}).with_layouts(self.layouts, settings)
        with serial_blas():
            points, rows, _ = blank._points_with(labelled, ())
            signatures = Signatures.fit(self.signatures.table, rows, settings.seed)
            cautions = cautions_of(points, labelled, self.healthy)
            pairs = zip(blank.blocks, self._by_layout(cases), strict=True)
            blocks = tuple(fitted(block, own, settings, misfits(cautions)) for block, own in pairs)
        spellings = self.spellings or spellings_of(cases)
        learnt = replace(
            blank, blocks=blocks, spellings=spellings, points=points, signatures=signatures
        )
        return learnt, cautions

    def with_layouts(self, layouts: Sequence[Layout], settings: Settings) -> Self:
        """With a block for each further layout. It has no factors until the next fit."""
        blocks = list(self.blocks)
        for layout in layouts[len(blocks) :]:
            columns = columns_of(layout)
            hiss = np.nan_to_num(hiss_variances(layout), nan=_UNRATED_VARIANCE)
            factors = Factors.fit([], columns, hiss, *settings)
            blocks.append(Block(columns, condition_key(self.healthy_label), factors))
        return replace(self, layouts=tuple(layouts), blocks=tuple(blocks))

    def taught(
        self,
        cases: Sequence[Case],
        forgotten: Iterable[str] = (),
        rows: Mapping[str, Sequence[Row]] | None = None,
    ) -> Self:
        """With these cases added, once those places' are taken out. A model file has the `rows`."""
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
        points, added, dropped = self._points_with(labelled, forgotten, rows)
        signatures = self.signatures.changed(added, dropped)
        return replace(
            self, blocks=tuple(blocks), spellings=spellings, points=points, signatures=signatures
        )

    def _points_with(
        self,
        cases: Iterable[Case],
        forgotten: Sequence[str],
        rows: Mapping[str, Sequence[Row]] | None = None,
    ) -> tuple[dict[str, Point], list[Row], list[Row]]:
        """The points, and the rows that the joint matrix gains and loses by them."""
        points, arrivals, added, dropped = (
            dict(self.points),
            defaultdict(list),
            list[Row](),
            list[Row](),
        )
        for key in (
            [key for key in points if key.partition("\n")[0] in forgotten] if forgotten else ()
        ):
            dropped += points.pop(key).rows
        for case in cases:
            arrivals[point_key(case.place, case.bearing)].append(case)
        for key, own in arrivals.items():
            before = points.get(key) or Point()
            points[key] = before.taught(own, self.healthy, rows and rows.get(key))  # type: ignore[arg-type]
            dropped += before.rows
            added += points[key].rows
        return points, added, dropped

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
    def healthy(self) -> str:
        return condition_key(self.healthy_label)

    @computed_once
    def conditions(self) -> list[str]:
        """The taught ones, those of the fault table, and health, sorted."""
        return sorted({*self.spellings, *self.signatures.table, self.healthy})

    @computed_once
    def index(self) -> dict[str, int]:
        return {condition: at for at, condition in enumerate(self.conditions)}

    @computed_once
    def labels(self) -> list[Label]:
        return list(map(self.label_of, self.conditions))

    def label_of(self, condition: str) -> Label:
        return self.spellings.get(
            condition, self.healthy_label if condition == self.healthy else condition
        )

    @computed_once
    def classes(self) -> Mapping[str, Label]:
        """The conditions that `predict` chooses among, with their labels."""
        every = dict(zip(self.conditions, self.labels, strict=True))
        return every if self.pretrained else self.spellings

    @computed_once
    def parts(self) -> dict[str, Label]:
        """The single conditions that were taught, alone or in a compound, as written."""
        return single_conditions(self.classes)

    def joined_label(self, findings: Sequence[Finding]) -> Label:
        """Their conditions as one compound: as it was taught, if it was."""
        labels = {condition_key(one.condition): one.condition for one in findings}
        if len(labels) == 1:
            return findings[0].condition
        label = "+".join(str(labels[key]) for key in sorted(labels))
        return self.spellings.get(condition_key(label), label)

    def has_baseline(self, place: str) -> bool:
        return place in self.points and bool(self.points[place].healthy)

    def meant_for(self, place: str) -> str | None:
        """The name of a point with a baseline, if this one may be that name mistyped."""
        named = [key for key, point in self.points.items() if point.healthy and key[0] != "\n"]
        near = difflib.get_close_matches(place, named, 1, 0.8) if place else []
        if not near:
            return None
        case = self.points[near[0]].healthy[0]
        return ", ".join(filter(None, [case.machine, case.point]))

    @computed_once
    def impacts_by_condition(self) -> np.ndarray:
        """(conditions, kinds of impact): how often each has them, by its signature."""
        usual, signatures = np.full((len(self.conditions), len(IMPACTS)), np.nan), self.signatures
        for condition, signature in zip(signatures.conditions, signatures.matrix, strict=True):
            usual[self.index[condition]] = signature[IS_IMPACT]
        usual[self.index[self.healthy]] = 0
        return usual

    def usual_impacts(self, profile: Key) -> np.ndarray:
        """How often a profile's cases had each kind or, where none was searched, what the table
        says of its fault. The healthy label never excuses any."""
        point = self.points[point_key(profile.machine, profile.bearing)]
        if (cases := point.impacts.get(profile.condition)) is None:
            return np.zeros(len(IMPACTS))
        counts = (~np.isnan(cases)).sum(axis=0)
        if not counts.any() and (fault := self.signatures.table.get(profile.condition)):
            return fault.row[IS_IMPACT]
        return np.nansum(cases, axis=0) / np.where(counts, counts, np.nan)

    def read(self, recordings: Iterable[Recording | Unreadable], purpose: Purpose) -> Readings:
        """`filled` recordings, each rated in the layouts of the machines that it may come from.

        A new machine that is like none of them is only measured, and screened for flaws.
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

        return rate(layouts, recordings, choose, purpose)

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
        own = _bare_layout(recording.rate, seconds, count, unit.name)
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


@lru_cache(maxsize=64)
def _bare_layout(rate: float, seconds: float, channels: int, unit: str) -> Layout:
    return Layout(rate, rate / 2, seconds, channels, None, unit, ())


@lru_cache(maxsize=64)
def columns_of(layout: Layout) -> Columns:
    return Columns(
        layout.weights,
        layout.steady,
        layout.relative,
        layout.relative | layout.log,
        layout.block_of,
        layout.levels,
        layout.span("spectrum"),
    )
