"""Checks the verdicts on untaught faults, on two faults at once, and on a fault's severity."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import cfdiag
from bench import protocols
from bench.clips import diagnosed, recordings, trained
from bench.common import Row, run_sections
from bench.protocols import cut_all
from cfdiag.cases import condition_key
from cfdiag.datasets import simulate


def untaught() -> Iterator[Row]:
    """Each of the nine CWRU faults is left out of training in turn."""
    early, late = protocols.early_and_late()
    faults = sorted({clip.label for clip in early} - {"normal"})
    safe, normal, answered, aurocs = [], 0, [], []
    for fault in faults:
        table = diagnosed(trained([clip for clip in early if clip.label != fault]), late)
        new = table["truth"] == fault
        same_part = table["condition"].str.fullmatch(fault.split("-")[0] + r"-\d+").astype(bool)
        fine = (table["verdict"] == "unknown") | ((table["verdict"] == "fault") & same_part)
        safe.append(fine[new].mean())
        normal += (table["verdict"][new] == "normal").sum()
        answered.append(table["answered"][~new].mean())
        aurocs.append(roc_auc_score(new, table["novelty"]))
    yield "Untaught fault: `unknown` or the right part", _mean_and_worst(safe)
    yield "Untaught fault: clips called `normal`", normal
    yield "Taught conditions answered meanwhile", _mean_and_worst(answered)
    yield "Untaught told from taught by `novelty`: area under ROC", f"{np.mean(aurocs):.4f}"


def untaught_at_new_load() -> Iterator[Row]:
    auroc = np.mean([novelty_auroc(split) for split in protocols.new_load()])
    yield "Untaught told from taught at a new load: area under ROC", f"{auroc:.4f}"


def novelty_auroc(split: protocols.Split) -> float:
    (train, test), aurocs = split, []
    for fault in sorted({clip.label for clip in train} - {"normal"}):
        table = diagnosed(trained([c for c in train if c.label != fault]), test)
        aurocs.append(roc_auc_score(table["truth"] == fault, table["novelty"]))
    return float(np.mean(aurocs))


def simulated_pairs(machines: int | list[str]) -> float:
    """Return how often both faults are named, over all 15 pairs of simulated faults."""
    faults = "inner", "outer", "ball", "gear", "imbalance", "misalignment"
    pairs = ["+".join(pair) for pair in combinations(faults, 2)]
    model = cfdiag.Diagnoser().fit(*simulate(per_condition=6, random_state=0))
    tests, truth = simulate(conditions=pairs, machines=machines, random_state=1)
    named = model.diagnose([replace(test, machine=None) for test in tests])["condition"]
    return float(np.mean(named.map(condition_key) == list(map(condition_key, truth))))


def compounds() -> Iterator[Row]:
    records = protocols.records("compound")
    first_halves = [replace(clip, signal=clip.signal[: len(clip.signal) // 2]) for clip in records]
    table = diagnosed(trained(first_halves), cut_all(records, 5, 25600, 0.5, 1))
    yield "Taught pairs of faults: named exactly", _percent(table["right"].mean())

    for where, machines in ("taught", 3), ("new", ["fan", "pump", "mill"]):
        both = _percent(simulated_pairs(machines))
        yield f"Untaught pairs, {where} simulated machines: both named", both

    # The sums come from the second half of each record, and training from the first.
    records = [clip for clip in protocols.cwru() if clip.orders]
    model, sums = trained(cut_all(records, 4, 12000, 0, 0.5)), []
    for inner in (c for c in records if c.label == "inner" and c.severity in (7, 21)):
        key = "outer", inner.severity, inner.load, 6
        [outer] = [c for c in records if (c.label, c.severity, c.load, c.position) == key]
        for a, b in zip(*(cut_all([c], 5, 12000, 0.5, 1) for c in (inner, outer)), strict=True):
            sums.append(replace(a, signal=a.signal + b.signal * a.signal.std() / b.signal.std()))
    both = (diagnosed(model, sums)["condition"] == "inner+outer").mean()
    yield "Untaught pairs, sums of two records: both named", _percent(both)


def severity() -> Iterator[Row]:
    """Teach the part and the defect's size at one load, and estimate the size at the others."""
    clips = [replace(c, label=c.label.split("-")[0]) for c in protocols.ten_conditions()]
    for named in True, False:
        errors = []
        for load in range(4):
            train = cut_all([c for c in clips if c.load == load], 40, 2048)
            test = cut_all([c for c in clips if c.load != load and c.label != "normal"], 25, 2048)
            model = cfdiag.Diagnoser().fit(
                recordings(train, named), [c.label for c in train], [c.severity for c in train]
            )
            errors.append(diagnosed(model, test)["severity"] - [c.severity for c in test])
        error = pd.concat(errors).abs()
        figure = f"{error.mean():.2f} mil, on {_percent(error.notna().mean())} of clips"
        yield f"Error in defect size at a new load, machines {'' if named else 'not '}named", figure


def _percent(share: float) -> str:
    return f"{100 * share:.1f}%"


def _mean_and_worst(shares: list[float]) -> str:
    return f"{_percent(np.mean(shares))} (worst fault {_percent(min(shares))})"


if __name__ == "__main__":
    sections = untaught, untaught_at_new_load, compounds, severity
    run_sections(__doc__, ["Check", "Measured"], sections)
