"""Fits the rises over a baseline that set a priority, and the odds added to a comb that is new.

Each recording of each trial is examined once. The numbers are those with the best balance of faults
found and healthy machines left alone, where each rig counts alike and each threshold is soft.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit

import cfdiag
from bench import plant
from bench.clips import recordings
from bench.fit.combs import SIMULATOR
from bench.protocols import records
from bench.rigs import on_machine, pieces, rigs
from cfdiag.datasets import TRAINS, simulate_train, train_faults
from cfdiag.diagnosis import diagnosed
from cfdiag.fitted import FITTED
from cfdiag.priors import SURE_OF_FAULT
from cfdiag.symptoms import COLUMN, KURTOSIS, LINES

START = {
    "new_comb_odds": 0.5, "watch_rise": 4.0, "plan_rise": 8.0, "kurtosis_rise": 1.5,
    "line_allowance": 4.0, "speed_allowance": 8.0, "shape_change": 3.0, "shape_allowance": 8.0,
    "few_cases_allowance": 1.0, "shape_weight": 1.0,
}  # fmt: skip
"""Where the search starts. A weak pull towards these settles what the data leaves open."""

_PULL, _ABSENT = 0.02, -100.0
# Against one missed fault: a healthy machine at `watch`, a false work order, a false `normal`.
_FALSE_WATCH, _FALSE_WORK, _FALSE_NORMAL = 1.5, 32.0, 2.0
_SOFT_DB, _SOFT_KURTOSIS, _SOFT_ODDS, _SOFT_SHAPE = 0.7, 0.25, 0.3, 0.3
_STARTS = 4
_NEAR, _FAR = 0.05, 0.7  # log rpm: from what slip gives to twice the speed
_FEWEST = 4  # recordings: a rig with fewer of a class has less say
_SHARE_OF_ENDS = 0.95  # of the runs to failure end at `act`

Recordings = Sequence[cfdiag.Recording]
Trial = tuple[str, Recordings, Recordings, Sequence[str], Sequence[int]]
"""A rig, its baseline, and the recordings to examine with their labels and their visits."""


def examinations() -> pd.DataFrame:
    """Return a row for each visit, with its rig, its label and its rises. As in a machine's
    status, the visit takes the worst value among its waveforms."""
    rows = []
    for number, (rig, baseline, tested, labels, visits) in enumerate(_trials()):
        with warnings.catch_warnings(action="ignore"):
            model = cfdiag.Diagnoser().fit(baseline, ["normal"] * len(baseline))
        found = diagnosed(model.knowledge_, tested)
        for group in found.groups:
            for row, examined in group.examined.items():
                if comparison := examined.comparison:
                    lines = comparison.symptoms[[COLUMN[name] for name in LINES]]
                    rows.append({
                        "rig": rig,
                        "label": labels[group.positions[row]],
                        "visit": (number, visits[group.positions[row]]),
                        "band": comparison.rise,
                        "line": np.fmax.reduce(lines),
                        "kurtosis": comparison.symptoms[COLUMN[KURTOSIS]],
                        "gap": comparison.speed_gap,
                        "shape": comparison.shape,
                        "high_shape": comparison.high_shape,
                        "cases": examined.baseline_cases,
                        "combs": [(hit.comb, hit.novelty_weight) for hit in examined.impacts],
                    })  # fmt: skip
    table = pd.DataFrame(rows).fillna(_ABSENT).set_index("visit")
    worst = dict.fromkeys(table.columns, "max") | {"combs": "sum"}
    return table.groupby("visit", sort=False).agg(worst).reset_index(drop=True)


def fitted(table: pd.DataFrame) -> dict[str, float]:
    healthy = (table["label"] == "normal").to_numpy()
    weights = 1 / table.groupby(["rig", healthy])["rig"].transform("size").clip(lower=_FEWEST)
    weights = (weights / weights.groupby(healthy).transform("sum")).to_numpy()
    in_a_race = table["label"].isin(["outer", "inner", "bearing"]).to_numpy()
    may_be_one = table["label"].isin(["ball", "cage", *plant.UNNAMED]).to_numpy()
    band, line, kurtosis, gap, shape, high_shape, cases = (
        table[name].to_numpy()
        for name in ("band", "line", "kurtosis", "gap", "shape", "high_shape", "cases")
    )
    likeliest = [[(comb.log_odds, new) for comb, new in combs] for combs in table["combs"]]
    comb, novelty_weight = np.array([max(pairs, default=(_ABSENT, 0)) for pairs in likeliest]).T
    start = np.array(list(START.values()))

    def loss(logs: np.ndarray) -> float:
        tried = replace(FITTED, **dict(zip(START, start * np.exp(logs), strict=True)))
        excess = np.maximum(band, line - tried.line_allowance) - tried.allowance(gap, cases)
        odds = comb + tried.new_comb_odds * novelty_weight
        usual_shape = tried.usual_shape(gap)
        reshaped = tried.shape_weight * np.maximum(high_shape - usual_shape, 0)
        quiet = expit((tried.watch_rise - excess - reshaped) / _SOFT_DB) * expit(-odds / _SOFT_ODDS)
        quiet *= expit((tried.kurtosis_rise - kurtosis) / _SOFT_KURTOSIS)
        work = expit((excess - tried.plan_rise) / _SOFT_DB)
        plain = expit((odds - logit(SURE_OF_FAULT)) / _SOFT_ODDS)
        alike = expit((usual_shape - shape) / _SOFT_SHAPE)
        of_health = (
            _FALSE_WATCH * (1 - quiet)
            + _FALSE_WORK * np.maximum(work, plain)
            + quiet * (1 - alike) / 2
        )
        of_faults = quiet * (1 + _FALSE_NORMAL * alike) + (1 - work)
        of_faults += np.where(in_a_race, 1 - plain, plain * ~may_be_one)
        return weights @ np.where(healthy, of_health, of_faults) + _PULL * logs @ logs

    jitter = np.random.default_rng(0).normal(0, 0.4, (_STARTS, len(START)))  # for local minima
    best = min((minimize(loss, logs, method="BFGS") for logs in jitter), key=lambda fit: fit.fun)
    values = start * np.exp(best.x)
    found = dict(zip(START, values.round(2).tolist(), strict=True))
    tried = replace(FITTED, **found)
    ends = np.maximum(band, line - tried.line_allowance)[table["label"] == "failing"]
    act_rise = max(np.quantile(ends, 1 - _SHARE_OF_ENDS), tried.plan_rise + 3)
    return found | {"act_rise": round(act_rise, 2)}


def _trials() -> Iterator[Trial]:
    """Leave out halves of one recording: they cannot show how a machine varies between visits."""
    for trial in *plant.month_two(), *plant.run_to_failure(), *_surveys_at_one_speed():
        taught, tested = (recordings(clips, named=True) for clips in (trial.taught, trial.test))
        yield trial.source, taught, tested, [clip.label for clip in trial.test], range(len(tested))
    yield from _simulated()


def _surveys_at_one_speed() -> Iterator[plant.Trial]:
    """A machine on a drive seldom runs at the speed of its first survey again."""
    sets = rigs() | {"hit": [clip for clip in records("hit") if clip.severity != 2]}  # one gain
    for rig in "adi_motor", "uestc", "hit":
        clips = on_machine(rig, pieces(sets[rig], 2, 1))
        for survey in (clip for clip in clips if clip.label == "normal"):
            others = [clip for clip in clips if _NEAR < abs(np.log(clip.rpm / survey.rpm)) < _FAR]
            yield plant.Trial(rig, others, [survey])


def _simulated() -> Iterator[Trial]:
    """One visit is the baseline. At later ones the load differs, and so does the mounting."""
    for kind, number in product(TRAINS, range(3)):
        how = {"machine": f"{kind} {number}", "interference": "remount", "duration": 3}
        visit = partial(simulate_train, kind, **how)
        faults = [
            {point: fault} for point, possible in train_faults(kind).items() for fault in possible
        ]
        tested, labels, visits = [], [], []
        for seed, placed in enumerate([{}, {}, {}, *faults[number::6]], 1):
            for recording, label in zip(*visit(faults=placed, random_state=seed), strict=True):
                if not placed or label != "normal":
                    tested.append(recording)
                    labels.append(label)
                    visits.append(seed)
        yield SIMULATOR, visit(random_state=0)[0], tested, labels, visits
