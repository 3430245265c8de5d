"""Loads the fitted numbers that decide health and priority.

`python -m bench.fit` fits them, and writes `fitted.json`. docs/benchmarks.md gives the method.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FITTED_FILE = Path(__file__).with_name("fitted.json")


@dataclass
class Fitted:
    """Rises are in dB over a point's baseline, beyond what chance and its speed account for.

    Attributes:
        comb_weights, comb_intercept: the log odds that a comb is a bearing defect's.
        new_comb_odds: their gain for each unit of `novelty_weight`, where the baseline lacked it.
        watch_rise, plan_rise, act_rise: the rises that set each priority.
        kurtosis_rise: that of the kurtosis which is worth watching.
        line_allowance: how much further than a wide band a single line may rise.
        speed_allowance: how much further anything may rise, for the square root of the log rpm
            between a recording and the nearest case of its baseline.
        few_cases_allowance: how much further still over a baseline of one case, which cannot show
            how load and mounting vary. It is divided by the number of cases.
        shape_change, shape_allowance: the RMS change in the spectrum's shape, in dB, up to which it
            is `normal`, and how much more at another speed.
        shape_weight: the rise that each dB of change beyond that counts as, towards `watch` alone.
    """

    comb_weights: dict[str, float]
    comb_intercept: float
    new_comb_odds: float
    watch_rise: float
    plan_rise: float
    act_rise: float
    kurtosis_rise: float
    line_allowance: float
    speed_allowance: float
    few_cases_allowance: float
    shape_change: float
    shape_allowance: float
    shape_weight: float

    def allowance(self, speed_gap: Any, cases: Any) -> Any:
        """It levels off with the gap, since a small step already takes a line over a resonance."""
        return self.speed_allowance * speed_gap**0.5 + self.few_cases_allowance / cases

    def usual_shape(self, speed_gap: Any) -> Any:
        return self.shape_change + self.shape_allowance * speed_gap**0.5


FITTED = Fitted(**json.loads(FITTED_FILE.read_text("utf-8")))
