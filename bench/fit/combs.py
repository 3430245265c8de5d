"""Fits the logistic model of whether a comb of envelope harmonics comes from a bearing defect.

Labels belong to recordings, and not to their combs. So, as in multiple-instance learning, combs go
in bags, and a bag scores as its best comb. A tenth of the defects are allowed to show no comb.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize
from scipy.special import expit, logit

import cfdiag
from bench import plant
from bench.clips import Clip, recordings
from bench.protocols import records
from bench.rigs import all_rigs, by_nameplate, first_seconds
from cfdiag.columns import live_samples
from cfdiag.datasets import simulate
from cfdiag.machine import Machine
from cfdiag.priors import FAINT_IMPACTS, SURE_OF_FAULT
from cfdiag.signals import FEATURES, Comb, measured
from cfdiag.symptoms import match_defect

SIMULATOR = "simulator"
_RACES = {"outer", "inner"}
_MAY_BE_A_BEARING = {"ball", "cage", *plant.UNNAMED}  # and often show no comb
_SILENT_SHARE, _MISLABELLED_SHARE = 0.1, 0.01
_FEWEST_BAGS = 8  # a rig with fewer has less say
_RIDGE = 0.01
_FALSE_SHARES = 0.015, 0.08  # of bags with no defect may reach `fault`, and `watch`
_SOFTNESS = 0.25  # log odds
_SHORT_SECONDS = 1.3
_SLOW, _SLOW_RPMS, _SLOW_TURNS = "slow simulator", (30, 80, 250), (25, 60)  # no real rig is slow
_SLOW_SITES = {}, {"interference": "modulation"}, {"interference": "comb", "hum": True}
_SITES = (
    {}, {"hum": True}, {"spikes": True}, {"drive": True}, {"blades": 5}, {"blades": 7},
    {"interference": "comb"}, {"interference": "modulation"},
    {"interference": ["bump", "settling"]},
)  # fmt: skip
_SIMULATED = "normal", "outer", "inner", "gear", "looseness", "electrical", "imbalance"


class Bag(NamedTuple):
    """The `kind` is `defect`, `one of two` defects, `no defect` or a bearing's `wrong part`."""

    rig: str
    kind: str
    combs: Sequence[Comb]


def bags() -> list[Bag]:
    return [bag for rig, label, recording in _examples() for bag in _bags_of(rig, label, recording)]


def fitted(bags: Sequence[Bag], features: Sequence[str] = FEATURES) -> dict[str, object]:
    """Fit `comb_weights` and `comb_intercept`. Each rig's bags of each kind count alike."""
    table = pd.DataFrame(bags)
    sizes = table.groupby(["rig", "kind"])["rig"].transform("size")
    all_weights = (1 / sizes.clip(lower=_FEWEST_BAGS)).to_numpy()
    held = np.array([len(bag.combs) > 0 for bag in bags])  # an empty bag tells nothing of weights
    weights, truth = (
        all_weights[held],
        table["kind"].isin(["defect", "one of two"]).to_numpy()[held],
    )
    most = max(len(bag.combs) for bag in bags)
    values = np.array([
        [[getattr(comb, name) for name in features] for comb in [*bag.combs * most][:most]]
        for bag in bags if bag.combs
    ])  # fmt: skip
    mean, spread = values.mean(axis=(0, 1)), values.std(axis=(0, 1))
    design = np.dstack([np.ones(values.shape[:2]), (values - mean) / spread])

    def loss(terms: np.ndarray) -> tuple[float, np.ndarray]:
        best = design[np.arange(len(design)), (design @ terms).argmax(axis=1)]
        chance, free = expit(best @ terms), np.append(0, terms[1:])
        likelihood = np.where(
            truth, _SILENT_SHARE + (1 - _SILENT_SHARE) * chance, 1 + _MISLABELLED_SHARE - chance
        )
        slope = weights * np.where(truth, _SILENT_SHARE - 1, 1) / likelihood * chance * (1 - chance)
        return _RIDGE * free @ free - weights @ np.log(likelihood), slope @ best + 2 * _RIDGE * free

    start = np.append(0, np.isin(features, ["all_lines", "second_line"]))
    intercept, *slopes = minimize(loss, start, jac=True, method="L-BFGS-B").x
    # The odds are then stretched, so that a set share of false calls passes each threshold.
    is_sound = (table["kind"] == "no defect").to_numpy()
    odds = np.full(len(bags), -np.inf)
    odds[held] = (design @ [intercept, *slopes]).max(axis=1)
    plain, faint = (
        _passed_by(share, odds[is_sound], all_weights[is_sound]) for share in _FALSE_SHARES
    )
    stretch = (logit(SURE_OF_FAULT) - logit(FAINT_IMPACTS)) / (plain - faint)
    intercept = (intercept - faint) * stretch + logit(FAINT_IMPACTS)
    slopes = stretch * np.array(slopes) / spread
    return {
        "comb_weights": dict(zip(features, slopes.round(3).tolist(), strict=True)),
        "comb_intercept": round(float(intercept - slopes @ mean), 3),
    }


def _passed_by(share: float, odds: np.ndarray, weights: np.ndarray) -> float:
    """Find the log odds that this share of the bags pass. A soft edge lets no one bag set them."""
    return brentq(
        lambda edge: weights @ expit((odds - edge) / _SOFTNESS) / weights.sum() - share, -30, 30
    )


def _bags_of(rig: str, label: str, recording: cfdiag.Recording) -> Iterator[Bag]:
    """Yield one bag of all combs or, where the bearing is known, a bag for each faulty part."""
    measurement, _ = measured(recording, *live_samples(recording))
    parts, combs = set(label.split("+")), list(measurement.combs or ())
    if parts & _MAY_BE_A_BEARING or measurement.combs is None:
        return
    if not (recording.bearing and parts <= _RACES):
        yield Bag(rig, "defect" if parts <= plant.BEARING else "no defect", combs)
        return
    machine = Machine.of(vars(recording))
    sources = [match_defect(comb, measurement, machine)[0] for comb in combs]
    for part in parts:
        yield Bag(
            rig,
            "defect" if len(parts) == 1 else "one of two",
            [comb for comb, source in zip(combs, sources, strict=True) if source == part],
        )
    wrong = {*_RACES, "ball"} - parts
    yield Bag(
        rig,
        "wrong part",
        [comb for comb, source in zip(combs, sources, strict=True) if source in wrong],
    )


def _examples() -> Iterator[tuple[str, str, cfdiag.Recording]]:
    """Yield long and short recordings, with and without orders, and with two faults at once."""
    rigs = all_rigs() | {"mfpt_field": list(records("mfpt_field"))}
    sums = {trial.rig: trial.test for trial in plant.two_faults(rigs)}
    for rig, whole in rigs.items():
        clips = [*by_nameplate(map(first_seconds, whole)), *map(_last_seconds, whole)]
        clips += [replace(clip, orders=None) for clip in clips if clip.orders]
        clips += sums.get(rig, ())
        yield from (
            (rig, clip.label, recording)
            for clip, recording in zip(clips, recordings(clips), strict=True)
        )
    for seed, site in enumerate(_SITES):
        for severity in 0.35, 1:
            machines = [f"machine {seed} {severity} {number}" for number in range(3)]
            how = {"duration": 3, "severity": severity, "random_state": seed, **site}
            made = simulate(conditions=_SIMULATED, per_condition=1, machines=machines, **how)
            for recording, label in zip(*made, strict=True):
                for bearing in recording.bearing, None:
                    yield (
                        SIMULATOR,
                        label,
                        replace(recording, rpm=1.02 * recording.rpm, bearing=bearing, teeth=()),
                    )
    for seed, (rpm, turns, site) in enumerate(product(_SLOW_RPMS, _SLOW_TURNS, _SLOW_SITES)):
        how = {"rpm": rpm, "duration": turns * 60 / rpm, "random_state": seed, **site}
        made = simulate(conditions=_SIMULATED[:5], per_condition=1, machines=2, tacho=True, **how)
        yield from ((_SLOW, label, recording) for recording, label in zip(*made, strict=True))


def _last_seconds(clip: Clip) -> Clip:
    return replace(clip, signal=clip.signal[-int(_SHORT_SECONDS * clip.rate) :])
