"""Compares day one with predictive-maintenance-mcp's envelope check, on one thread."""

from collections.abc import Iterator
from functools import partial
from types import ModuleType

import pandas as pd

import cfdiag
from bench import plant
from bench.clips import Clip, recordings
from bench.common import Row, best_time, peer, print_table
from bench.rigs import rigs

PARTS = {"BPFO": "outer", "BPFI": "inner", "BSF": "ball", "FTF": "cage"}
MEASURES = "Faults named", "Faults misnamed", "Healthy called faulty"


def by_envelope_check(analyzer: ModuleType, clips: list[Clip]) -> pd.DataFrame:
    """The peer takes one channel, so it gets the first."""
    found = []
    for clip in clips:
        hz = {name: clip.orders[name.lower()] * clip.rpm / 60 for name in PARTS}
        result = analyzer.check_frequency_set(clip.signal[:, 0], clip.rate, hz, clip.rpm)
        found.append(PARTS.get(result["most_likely_fault"]))
    verdicts = ["fault" if part else "unknown" for part in found]
    priorities = ["plan" if part else "ok" for part in found]
    return pd.DataFrame({"verdict": verdicts, "condition": found, "priority": priorities})


def rows() -> Iterator[Row]:
    model = cfdiag.pretrained().set_params(n_jobs=1)
    tools = {"cfdiag": lambda clips: model.diagnose(recordings(clips))}
    if analyzer := peer("predictive_maintenance_mcp.diagnostics.bearing_analyzer"):
        tools["predictive-maintenance-mcp"] = partial(by_envelope_check, analyzer)
    # The peer needs the bearing's orders.
    trials = [trial for trial in plant.day_one(rigs()) if trial.test[0].orders]
    records, seconds = sum(len(trial.test) for trial in trials), {}
    for name, diagnose in tools.items():
        means = pd.DataFrame(plant.figures(trial, diagnose(trial.test)) for trial in trials).mean()
        seconds[name] = sum(best_time(partial(diagnose, trial.test), 3) for trial in trials)
        yield (
            name,
            *(f"{means[measure]:.1f}%" for measure in MEASURES),
            f"{1e3 * seconds[name] / records:.1f}",
            f"{seconds[name] / seconds['cfdiag']:.1f}x",
        )


if __name__ == "__main__":
    print_table(["Tool", *MEASURES, "ms a record", "Time over cfdiag's"], rows())
