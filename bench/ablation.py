"""Shows what each part of cfdiag adds, by taking the parts out one at a time.

The protocols with taught faults give balanced accuracy. The plant's protocols give each figure
that moves by a point or more. All of it takes an hour or more, so name protocols or give --only.
"""

import argparse
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

from bench import plant, protocols
from bench.accuracy import accuracy
from bench.clips import Clip
from bench.common import Row, parse_names, print_table
from bench.fit import combs
from bench.protocols import Split
from cfdiag.columns import DEFAULT_FAMILIES
from cfdiag.fitted import FITTED
from cfdiag.signals import FEATURES


def dead_channels() -> Iterator[Split]:
    """Repeat `new_speed` with one dead channel in every second training clip."""

    def damaged(at: int, clip: Clip) -> Clip:
        signal = clip.signal.copy()
        signal[:, at // 2 % 3] = 0
        return replace(clip, signal=signal) if at % 2 else clip

    for train, test in protocols.new_speed():
        yield [damaged(at, clip) for at, clip in enumerate(train)], test


TAUGHT_PROTOCOLS = protocols.PROTOCOLS | {"dead_channels": dead_channels}
TITLES = protocols.TITLES | {"dead_channels": "A new speed, and dead channels"}
USUAL_TAUGHT = (
    "new_load", "noise", "new_speed", "new_bearing", "new_rig", "unlabelled_speeds", "dead_channels"
)  # fmt: skip


def by_svd(matrix: np.ndarray, rank: int, seed: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Factorize by a plain SVD, with the missing cells at their column's mean of zero."""
    _, sizes, directions = np.linalg.svd(np.nan_to_num(matrix), full_matrices=False)
    return directions[:rank].T * sizes[:rank] / len(matrix) ** 0.5, np.empty(0)


def no_factors(matrix: np.ndarray, rank: int, seed: int | None) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros((matrix.shape[1], rank)), np.empty(0)


# Each switch names something in cfdiag, and gives the value that takes its effect away.
MODEL_SWITCHES = {
    "No factors": ("model.factors.factorize", no_factors),
    "An SVD in place of SGD": ("model.factors.factorize", by_svd),
    "No impacts in the match with taught faults": ("model.scoring.IMPACTS_TRUST", 0),
}
PLANT_SWITCHES = {
    "No removal of mains hum": ("signals.hum.loud_mains_tones", lambda *_: []),
    "No removal of sensor settling": ("signals.measuring.without_settling", lambda signal: signal),
    "No check for a passing surge": ("signals.measuring.surge_of", lambda *_: 0.0),
    "No tracking of a changing speed": ("signals.analysis.track_speed", lambda *_: None),
    "No discount of shaft harmonics in the envelope": (
        "signals.combs._lower_shaft_harmonics", lambda *_: None
    ),
    "No check of combs for forcing frequencies": (
        "signals.combs._is_synchronous", lambda *_: False
    ),
    "No check of combs for sidebands": ("signals.combs._is_sideband", lambda *_: False),
    "No search for a comb's fundamental": ("signals.combs._at_fundamental", lambda c, *_: c),
    "No discount of combs that the baseline had": ("symptoms.impacts._is_usual", lambda *_: False),
    "No extra odds for a comb that the baseline lacked": ("fitted.FITTED.new_comb_odds", 0),
    "No rejection of outliers in a baseline": ("symptoms.baseline.ODD_CASE_MARGIN", math.inf),
    "Half the growth of shaft lines with speed": ("symptoms.baseline.LINE_SPEED_LAW", 3),
    "No check for lines that met a fixed tone": ("symptoms.baseline._LINE_DRIFT_DB", math.inf),
    "No allowance for nearby machines": ("symptoms.comparison._NEIGHBOURS_HZ", 0),
    "No allowance for random scatter": ("symptoms.comparison.CHANCE_SPREADS", 0),
    "No least size for a rising line": ("symptoms.comparison._LEAST_SHARE", 0),
    "No alarm on kurtosis": ("fitted.FITTED.kurtosis_rise", math.inf),
    "No alarm on single lines": ("fitted.FITTED.line_allowance", math.inf),
    "No allowance in level for another speed": ("fitted.FITTED.speed_allowance", 0),
    "No allowance for a baseline of few cases": ("fitted.FITTED.few_cases_allowance", 0),
    "No `watch` for a change in the spectrum's shape": ("fitted.FITTED.shape_weight", 0),
    "No check of the spectrum's shape": ("fitted.FITTED.shape_change", math.inf),
    "No allowance in shape for another speed": ("fitted.FITTED.shape_allowance", 0),
    "No doubt of a distant match": ("diagnosis.verdicts.CLOSE_MISFIT", math.inf),
    "No check that a match has the same impacts": (
        "diagnosis.verdicts._impacts_contradict", lambda *_: False
    ),
}  # fmt: skip
FEATURE_TITLES = {
    "second_line": "the height of the second tallest line",
    "sidebands": "the sidebands",
    "all_lines": "the depth of all the envelope's lines",
    "log_seconds": "the recording's length",
    "slowness": "the shaft's slowness",
    "behind": "the gap to the strongest comb",
}


def switched_off(target: str, value: object) -> AbstractContextManager:
    return patch(f"cfdiag.{target}", value)


class Variant(NamedTuple):
    """A change to the `Diagnoser`'s settings, to its code, or to what it is told of each clip."""

    settings: dict[str, Any] = {}  # noqa: RUF012 (never changed)
    code: AbstractContextManager = nullcontext()
    withheld: str | None = None


DEFAULTS = "The defaults"
TAUGHT_VARIANTS = {
    DEFAULTS: Variant(),
    **{title: Variant(code=switched_off(*switch)) for title, switch in MODEL_SWITCHES.items()},
    "No allowance for added noise": Variant({"noise_regimes": False}),
    "No unlabelled cases": Variant(withheld="label"),
    **{
        f"No `{family}` columns": Variant({"columns": [f for f in DEFAULT_FAMILIES if f != family]})
        for family in DEFAULT_FAMILIES
    },
    "Only `wavelet` columns": Variant({"columns": ["wavelet"]}),
    "With learnt columns (`vsf=True`)": Variant({"vsf": True}),
    "No bearing given": Variant(withheld="orders"),
    "No speed given": Variant(withheld="rpm"),
}


def without(fact: str | None, split: Split) -> Split:
    train, test = split
    if fact in (None, "label"):
        return [clip for clip in train if fact is None or clip.label is not None], test
    return tuple([replace(clip, **{fact: None}) for clip in clips] for clips in split)


def taught_rows(names: list[str], only: str) -> Iterator[Row]:
    tests = [list(TAUGHT_PROTOCOLS[name]()) for name in names]
    for title, (settings, code, withheld) in TAUGHT_VARIANTS.items():
        if title == DEFAULTS or only in title.lower():
            given = ([without(withheld, split) for split in splits] for splits in tests)
            with code:
                scores = [accuracy(splits, **settings) for splits in given]
            yield title, *(f"{score:.1f}" for score in scores)


_bags = cache(combs.bags)


def refitted_without(feature: str) -> AbstractContextManager:
    others = [name for name in FEATURES if name != feature]
    return patch.dict(vars(FITTED), combs.fitted(_bags(), others))


def plant_rows(names: list[str], only: str) -> Iterator[Row]:
    switches = MODEL_SWITCHES | PLANT_SWITCHES
    changes = {title: partial(switched_off, *switch) for title, switch in switches.items()}
    for feature in FEATURES:
        title = f"Combs scored without {FEATURE_TITLES.get(feature, feature)}"
        changes[title] = partial(refitted_without, feature)
    trials = {plant.PROTOCOLS[name].title: list(plant.PROTOCOLS[name].trials()) for name in names}

    def figures() -> pd.DataFrame:
        return pd.DataFrame({test: plant.scored(trials[test]).mean() for test in trials})

    usual = figures()
    for title, change in changes.items():
        if only not in title.lower():
            continue
        with change():
            moved = figures() - usual
        moved = moved.where(moved.abs() >= 1).dropna(axis="columns", how="all")
        if moved.empty:
            yield title, "Every test", "No figure moves by a point"
        for test, points in moved.items():
            yield (
                title,
                test,
                ", ".join(f"{name} {by:+.1f}" for name, by in points.dropna().items()),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="only changes with this text")
    choices, usual = [*TAUGHT_PROTOCOLS, *plant.PROTOCOLS], [*USUAL_TAUGHT, *plant.PROTOCOLS]
    arguments = parse_names(parser, "protocol", choices, usual)
    only = arguments.only.lower()
    if names := [name for name in arguments.names if name in TAUGHT_PROTOCOLS]:
        header = "Balanced accuracy, %", *(TITLES[name] for name in names)
        print_table(header, taught_rows(names, only))
    if names := [name for name in arguments.names if name in plant.PROTOCOLS]:
        print(
            "A comb is a series of harmonics in the envelope spectrum, as a bearing defect makes."
        )
        print_table(["Change", "Test", "What moves, in percentage points"], plant_rows(names, only))


if __name__ == "__main__":
    main()
