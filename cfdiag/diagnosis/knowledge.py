"""Holds everything that a model needs to diagnose. Learning returns a new `Knowledge`."""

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
    ranked,
    rate,
    white_noise_variances,
)
from cfdiag.diagnosis.cautions import Cautions, cautions_of, outlier_ids
from cfdiag.diagnosis.points import Point, place_of, point_key
from cfdiag.faults import BUILT_IN, Row, Signatures
from cfdiag.finding import Finding
from cfdiag.labels import place_key
from cfdiag.model import CentroidKey, Columns, Factors, LayoutModel, Settings, fit_layout_model
from cfdiag.recording import Recording
from cfdiag.register import Register
from cfdiag.symptoms import IMPACTS, IS_IMPACT
from cfdiag.threads import computed_once, serial_blas
from cfdiag.units import G

_UNRATED_VARIANCE = 0.1  # for columns that pure noise cannot rate, such as a gear's


@dataclass(frozen=True, eq=False)
class Knowledge:
    """A model without its list of cases.

    Attributes:
        layouts: how each kind of recording is rated.
        layout_models: the factors and centroids that were learnt in each layout.
        spellings: each taught condition's label, as it was first written.
        healthy_label: the label of a healthy machine, whether or not it has been taught.
        allow_noise: whether to allow for broadband noise when a recording matches nothing.
        pretrained: whether the model began with no cases, and so predicts the built-in conditions.
        register: the facts that cases gave about their machines and points.
        points: each measuring point's baselines and confirmed faults, by `point_key`.
        signatures: the fault table, and the symptoms that confirmed faults have shown.
    """

    layouts: tuple[Layout, ...]
    layout_models: tuple[LayoutModel, ...]
    spellings: Mapping[str, Label]
    healthy_label: Label
    allow_noise: bool
    pretrained: bool = False
    register: Register = field(default_factory=Register)
    points: Mapping[str, Point] = field(default_factory=dict)
    signatures: Signatures = field(default_factory=lambda: Signatures(BUILT_IN, {}, {}))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self.__dataclass_fields__)

    def fit(self, cases: Sequence[Case], settings: Settings) -> tuple[Self, Cautions]:
        """Learn afresh from these cases. Also return warnings about doubtful healthy cases."""
        labelled = [case for case in cases if case.label is not None]
        blank = replace(self, layout_models=(), points={}).with_layouts(self.layouts, settings)
        with serial_blas():
            points, rows, _ = blank._points_with(labelled, ())
            signatures = Signatures.fit(self.signatures.table, rows, settings.seed)
            cautions = cautions_of(points, labelled, self.healthy)
            outliers = outlier_ids(cautions)
            pairs = zip(blank.layout_models, self._by_layout(cases), strict=True)
            layout_models = tuple(
                fit_layout_model(model, its_cases, settings, outliers) for model, its_cases in pairs
            )
        spellings = self.spellings or spellings_of(cases)
        learnt = replace(
            blank,
            layout_models=layout_models,
            spellings=spellings,
            points=points,
            signatures=signatures,
        )
        return learnt, cautions

    def with_layouts(self, layouts: Sequence[Layout], settings: Settings) -> Self:
        """Return a copy with a model for each new layout. These have no factors until a refit."""
        layout_models = list(self.layout_models)
        for layout in layouts[len(layout_models) :]:
            columns = columns_of(layout)
            noise_variance = np.nan_to_num(white_noise_variances(layout), nan=_UNRATED_VARIANCE)
            factors = Factors.fit([], columns, noise_variance, *settings)
            layout_models.append(LayoutModel(columns, condition_key(self.healthy_label), factors))
        return replace(self, layouts=tuple(layouts), layout_models=tuple(layout_models))

    def taught(
        self,
        cases: Sequence[Case],
        forgotten: Iterable[str] = (),
        rows: Mapping[str, Sequence[Row]] | None = None,
    ) -> Self:
        """Return a copy that drops the `forgotten` places and then adds these cases.

        `rows` are each point's symptom rows as a model file stored them, to save computing them.
        """
        labelled, forgotten = [case for case in cases if case.label is not None], list(forgotten)
        layout_models = [
            model.taught(its_cases, forgotten)
            for model, its_cases in zip(self.layout_models, self._by_layout(labelled), strict=True)
        ]
        spellings = spellings_of(labelled) | dict(self.spellings)
        if forgotten:
            all_sums = (sums for model in layout_models for sums in model.places.values())
            remaining = {key.condition for sums in all_sums for key, _ in sums}
            spellings = {key: label for key, label in spellings.items() if key in remaining}
        points, added, dropped = self._points_with(labelled, forgotten, rows)
        signatures = self.signatures.changed(added, dropped)
        return replace(
            self,
            layout_models=tuple(layout_models),
            spellings=spellings,
            points=points,
            signatures=signatures,
        )

    def _points_with(
        self,
        cases: Iterable[Case],
        forgotten: Sequence[str],
        rows: Mapping[str, Sequence[Row]] | None = None,
    ) -> tuple[dict[str, Point], list[Row], list[Row]]:
        """Return the updated points, and the symptom rows that were added and dropped."""
        points, new_cases = dict(self.points), defaultdict(list)
        added: list[Row] = []
        dropped: list[Row] = []
        if forgotten:
            for key in self.points:
                if place_of(key) in forgotten:
                    dropped += points.pop(key).rows
        for case in cases:
            new_cases[point_key(case.place, case.bearing)].append(case)
        for key, its_cases in new_cases.items():
            before = points.get(key) or Point()
            points[key] = before.taught(its_cases, self.healthy, rows.get(key) if rows else None)
            dropped += before.rows
            added += points[key].rows
        return points, added, dropped

    def with_facts_of(self, cases: Iterable[Case]) -> Self:
        """Return a copy whose register has these cases' facts. Later facts replace earlier ones."""
        facts = [
            case.facts | {"machine": case.machine, "point": case.point}
            for case in cases
            if case.machine
        ]
        # Most cases of a point repeat the same facts, so keep only the last of each.
        distinct = {tuple(stated.items()): stated for stated in reversed(facts)}
        noted = Register.noted(reversed(distinct.values()))
        return replace(self, register=self.register | noted) if noted else self

    def filled(self, recording: Recording | Unreadable) -> Recording | Unreadable:
        """Fill in a recording's missing facts from the register.

        The speed is filled in only if the point was taught at a single speed.
        """
        if not (isinstance(recording, Recording) and recording.machine and self.register):
            return recording
        filled = self.register.filled(recording)
        if recording.rpm is None and filled.rpm:
            place = place_key(recording.machine, recording.point)
            steps = {
                step for model in self.layout_models for _, step in model.places.get(place, ())
            }
            if not steps or max(steps) - min(steps) > 1:
                return replace(filled, rpm=None)
        return filled

    @computed_once
    def healthy(self) -> str:
        return condition_key(self.healthy_label)

    @computed_once
    def conditions(self) -> list[str]:
        """The taught conditions, the fault table's and the healthy one, sorted."""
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
        """Join the findings' conditions into one label, spelt as it was taught if it was."""
        labels = {condition_key(finding.condition): finding.condition for finding in findings}
        if len(labels) == 1:
            return findings[0].condition
        label = "+".join(str(labels[key]) for key in sorted(labels))
        return self.spellings.get(condition_key(label), label)

    def has_baseline(self, place: str) -> bool:
        return place in self.points and bool(self.points[place].healthy)

    def suggested_name(self, place: str) -> str | None:
        """Return the name of a point with a baseline that `place` may be a misspelling of."""
        if not (place and self._named_baselines):
            return None
        from rapidfuzz import fuzz, process  # most commands never need it

        near = process.extractOne(place, self._named_baselines, scorer=fuzz.ratio, score_cutoff=80)
        if not near:
            return None
        case = self.points[near[0]].healthy[0]
        return ", ".join(filter(None, [case.machine, case.point]))

    @computed_once
    def _named_baselines(self) -> list[str]:
        return sorted(key for key, point in self.points.items() if point.healthy and place_of(key))

    @computed_once
    def impacts_by_condition(self) -> np.ndarray:
        """How often each condition has each kind of impact, according to its signature."""
        usual, signatures = np.full((len(self.conditions), len(IMPACTS)), np.nan), self.signatures
        for condition, signature in zip(signatures.conditions, signatures.matrix, strict=True):
            usual[self.index[condition]] = signature[IS_IMPACT]
        usual[self.index[self.healthy]] = 0
        return usual

    def usual_impacts(self, centroids: Sequence[CentroidKey]) -> np.ndarray:
        """Return (centroids, kinds of impact): how often each centroid's cases had each kind.

        If they were never searched for impacts, the fault table answers. A healthy centroid always
        has none, so that a healthy label cannot excuse impacts.
        """
        usual, healthy = np.zeros((len(centroids), len(IMPACTS))), self.healthy
        for at, (condition, place, bearing, _, _) in enumerate(centroids):
            if condition == healthy:
                continue
            rates = self.points[point_key(place, bearing)].impact_rates.get(condition, 0.0)
            if rates is None:
                fault = self.signatures.table.get(condition)
                rates = fault.row[IS_IMPACT] if fault else np.nan
            usual[at] = rates
        return usual

    def read(self, recordings: Iterable[Recording | Unreadable], purpose: Purpose) -> Readings:
        """Rate each recording in the layouts of the machines that it may have come from.

        The recordings must be `filled` already. A new machine that fits no layout gets a bare one
        with no columns, so that it is still measured and checked for bad data.
        """
        layouts, bare_index = list(self.layouts), dict[Layout, int]()

        def choose(recording: Recording) -> Sequence[int]:
            chosen, bare_layout = self._layouts_for(recording)
            if bare_layout is None:
                return chosen
            if bare_layout not in bare_index:
                bare_index[bare_layout] = len(layouts)
                layouts.append(bare_layout)
            return [bare_index[bare_layout], *chosen]

        return rate(layouts, recordings, choose, purpose)

    def home(self, recording: Recording) -> int:
        """Return the index of the layout that suits a recording best."""
        place = place_key(recording.machine, recording.point)
        return ranked(self.layouts, self.among(place) or [0], recording)[0]

    def _layouts_for(self, recording: Recording) -> tuple[Sequence[int], Layout | None]:
        """Return the layouts to rate a recording in, and a bare layout if none of them fits."""
        channels, chosen = recording.signal.shape[1], self.in_use
        if len(chosen) > 1:
            among = self.among(place_key(recording.machine, recording.point))
            chosen = among if len(among) < 2 else ranked(self.layouts, among, recording)
        if chosen and (
            self.layouts[chosen[0]].channel_count == channels or not self._is_new_place(recording)
        ):
            return chosen, None
        unit = self.layouts[chosen[0]].physical_unit if chosen else G
        seconds = Outline.of(recording).window()
        bare = _bare_layout(recording.rate, seconds, channels, unit.name)
        return [index for index in chosen if self.layouts[index].channel_count >= channels], bare

    def _is_new_place(self, recording: Recording) -> bool:
        place = place_key(recording.machine, recording.point)
        return bool(place) and not any(place in model.places for model in self.layout_models)

    def among(self, place: str) -> list[int]:
        """Return the layouts to try: a place's own if it has a baseline, or else all in use."""
        if not self.has_baseline(place):
            return self.in_use
        return [index for index in self.in_use if place in self.layout_models[index].places]

    @computed_once
    def in_use(self) -> list[int]:
        """The layouts that hold a labelled case."""
        return [index for index, model in enumerate(self.layout_models) if model.places]

    @computed_once
    def main(self) -> int:
        """The index of the layout with the most points."""
        return max(self.in_use, key=lambda index: len(self.layout_models[index].places), default=0)

    @property
    def main_factors(self) -> Factors:
        return self.layout_models[self.main].factors

    def _by_layout(self, cases: Iterable[Case]) -> list[list[Case]]:
        grouped = defaultdict(list)
        for case in cases:
            grouped[case.layout].append(case)
        return [grouped[index] for index in range(len(self.layouts))]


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
