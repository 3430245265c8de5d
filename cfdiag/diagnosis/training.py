"""Fitting: the factors by SGD, and their settings and calibrations from held-out windows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cfdiag.diagnosis import folds, noise
from cfdiag.diagnosis.assessment import assess
from cfdiag.diagnosis.calibration import (
    Calibration,
    HeldOut,
    best_sharpness,
    hold_out,
    usual_spread,
)
from cfdiag.diagnosis.cases import Case
from cfdiag.diagnosis.conditions import Label
from cfdiag.diagnosis.factors import Factors
from cfdiag.diagnosis.groups import Standing, groups
from cfdiag.diagnosis.items import NO_SPEED, SPEED_STEP, Items, updated
from cfdiag.diagnosis.joint import Joint, balanced_sample
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.layout import Layout
from cfdiag.diagnosis.learnt import Learnt, shape_of
from cfdiag.diagnosis.rating import Rated

MOST_WINDOWS = 4000  # that the factors are fitted on; the items take in every case
_MOST_RATINGS = 8_000_000
_RANKS = (64, 128)
_RIDGES = (4.0, 1.5, 12.0, 0.5)  # the first of each is kept unless another is clearly better
_COLD_SHARPNESS = 8.0
_MOST_HELD_MACHINES = 12
_HELD_PER_MACHINE = 60

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


class Choices(NamedTuple):
    """None is chosen from the data."""

    rank: int | None
    ridge: float | None
    noise_regimes: bool
    seed: int | None


class _Fold(NamedTuple):
    factors: Factors
    items: Items
    held: Joint


def train(
    layout: Layout,
    cases: Sequence[Case],
    spellings: Mapping[str, Label],
    healthy_label: Label,
    choices: Choices,
    map_: Map,
) -> Knowledge:
    most = min(MOST_WINDOWS, _MOST_RATINGS // layout.width)
    joint, shape = Joint.of(balanced_sample(cases, most, choices.seed)), shape_of(layout)
    items = joint.items()
    ranks = _RANKS if choices.rank is None else (choices.rank,)
    ridges = _RIDGES if choices.ridge is None else (choices.ridge,)

    def fit_fold(held: np.ndarray) -> _Fold:
        rest = joint.select(~held)
        factors = Factors.fit(rest, shape, max(ranks), ridges[0], choices.seed)
        return _Fold(factors, rest.items(), joint.select(held))

    def tried(
        fitted: Sequence[_Fold], setting: tuple[int, float], columns: np.ndarray | bool = True
    ) -> HeldOut:
        return HeldOut.joined([
            hold_out(fold.factors.cut_to(*setting), shape, fold.items, fold.held, columns)
            for fold in fitted
        ])  # fmt: skip

    by_recording = folds.by_recording(joint)
    fitted = list(map_(fit_fold, by_recording + folds.by_speed(joint)))
    near, far = fitted[: len(by_recording)], fitted[len(by_recording) :]
    settings = [(rank, ridge) for ridge in ridges for rank in ranks]
    rank, ridge = settings[0]
    calibrations = [Calibration.without_evidence()]
    if fitted:
        (rank, ridge), hardest = _best(settings, lambda one: tried(far or near, one), map_)
        results = [(near, tried(near, (rank, ridge)))] if near and far else []
        calibrations = [
            Calibration.of(held, tried(some, (rank, ridge), layout.steady))
            for some, held in [*results, (far or near, hardest)]
        ]

    held = by_recording[-1] if by_recording else np.zeros(len(joint), bool)
    wanted = choices.noise_regimes and noise.applies(layout)

    def fit_regime(kind: noise.Noise | None) -> Any:
        if kind is None:
            return Factors.fit(joint, shape, rank, ridge, choices.seed)
        return noise.Regime.fit(layout, joint, items, held, kind, choices.seed)

    factors, *regimes = map_(fit_regime, [None, *noise.NOISES * wanted])
    outside = [fold.factors.cut_to(rank, ridge).outside(fold.held.ratings) for fold in near]
    learnt = Learnt(
        factors=factors,
        near=calibrations[0],
        far=calibrations[-1],
        regimes=tuple(regimes),
        spread=usual_spread(items, factors),
        unexplained=max(float(np.concatenate(outside).mean()), 1e-3) if outside else 1.0,
        cold_sharpness=_COLD_SHARPNESS,
    )
    knowledge = Knowledge(layout, learnt, updated({}, cases), spellings, healthy_label)
    learnt = learnt._replace(cold_sharpness=_cold_sharpness(knowledge, joint))
    return replace(knowledge, learnt=learnt)


def _best(
    settings: Sequence[tuple[int, float]], tried: Callable[[tuple[int, float]], HeldOut], map_: Map
) -> tuple[tuple[int, float], HeldOut]:
    """The first setting, unless another errs less by more than chance would give."""
    usual = tried(settings[0])
    bar = usual.errors - 2 * np.sqrt(usual.errors)
    rivals = settings[1:] if bar > 0 else []
    results = zip(rivals, map_(tried, rivals), strict=True)
    better = [(setting, held) for setting, held in results if held.errors < bar]
    return min(better, key=lambda result: result[1].errors, default=(settings[0], usual))


def _cold_sharpness(knowledge: Knowledge, joint: Joint) -> float:
    """Calibrated on whole machines, each held out in turn, where its conditions have another."""
    machine_of = np.array([*(cell.item.machine for cell in joint.cells), ""])[joint.cell]
    names = sorted(set(machine_of.tolist()) - {""}) if len(joint.conditions) > 1 else []
    trials = []
    for name in names[:: -(-len(names) // _MOST_HELD_MACHINES) or 1]:
        elsewhere = np.unique(joint.condition[(machine_of != name) & (joint.cell >= 0)])
        rows = np.flatnonzero((machine_of == name) & np.isin(joint.condition, elsewhere))
        if not len(rows):
            continue
        shared = {joint.conditions[condition] for condition in elsewhere}
        sums = {
            cell: knowledge.sums[cell]
            for cell in joint.cells
            if cell.item.machine != name or cell.item.condition not in shared
        }
        others = replace(knowledge, sums=sums, learnt=knowledge.learnt._replace(regimes=()))
        held = joint.select(rows[:: -(-len(rows) // _HELD_PER_MACHINE)])
        rpm = np.where(held.speed == NO_SPEED, np.nan, np.exp(held.speed * SPEED_STEP))
        nameless: list[str | None] = [None] * len(held)
        bearings = np.array([joint.cells[cell].item.bearing for cell in held.cell])
        rated = Rated(held.ratings, np.ones(len(held), int), nameless, nameless, rpm, bearings)
        # Windows of one machine err together, so each of its conditions is one observation.
        weights = 1 / np.bincount(held.condition)[held.condition]
        for group in groups(others, rated):
            found = assess(group)
            alike = found.standing == Standing.ALIKE
            rows, losses = group.positions[alike], others.items.least(found.losses[alike])
            trials.append((losses, held.condition[rows], found.evidence[alike], weights[rows]))
    if not trials:
        return _COLD_SHARPNESS
    losses, truth, evidence, weights = map(np.concatenate, zip(*trials, strict=True))
    return best_sharpness(losses, truth, _COLD_SHARPNESS, evidence, weights)
