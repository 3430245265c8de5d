"""Whether verdicts can be trusted: untaught faults, a run to failure, compounds and severity."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import cfdiag
from bench import protocols
from bench.clips import diagnosed, recordings, trained
from bench.common import Row, data_folder, run_sections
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
    yield "Untaught fault: `unknown` or the right part", _mean_and_worst(safe), "95%"
    yield "Untaught fault: clips called `normal`", normal, 0
    yield "Taught conditions answered meanwhile", _mean_and_worst(answered), "95%"
    yield "Novelty AUROC", f"{np.mean(aurocs):.4f}", 0.99


def untaught_at_new_load() -> Iterator[Row]:
    auroc = np.mean([novelty_auroc(split) for split in protocols.new_load()])
    yield "Novelty AUROC, the load new too", f"{auroc:.4f}", 0.97


def novelty_auroc(split: protocols.Split, **settings: Any) -> float:
    (train, test), aurocs = split, []
    for fault in sorted({clip.label for clip in train} - {"normal"}):
        table = diagnosed(trained([c for c in train if c.label != fault], **settings), test)
        aurocs.append(roc_auc_score(table["truth"] == fault, table["novelty"]))
    return float(np.mean(aurocs))


def simulated_pairs(machines: int | list[str], **settings: Any) -> float:
    """The share of recordings of all 15 pairs of simulated faults in which both are named."""
    faults = "inner", "outer", "ball", "gear", "imbalance", "misalignment"
    pairs = ["+".join(pair) for pair in combinations(faults, 2)]
    model = cfdiag.Diagnoser(**settings).fit(*simulate(per_condition=6, random_state=0))
    tests, truth = simulate(conditions=pairs, machines=machines, random_state=1)
    named = model.diagnose([replace(one, machine=None) for one in tests])["condition"]
    return float(np.mean(named.map(condition_key) == list(map(condition_key, truth))))


def run_to_failure() -> Iterator[Row]:
    manifest = cfdiag.read_manifest(data_folder() / "ims" / "manifest.csv")
    snapshot = manifest.table["snapshot"].to_numpy(int)
    early = snapshot < 300
    model = cfdiag.Diagnoser().fit(manifest.recordings[early], ["normal"] * early.sum())
    verdicts = pd.Series(model.diagnose(manifest.recordings)["verdict"].to_numpy(), snapshot)
    three = (verdicts.loc[300:] != "normal").rolling(3).sum() == 3
    yield "IMS: not `normal` from 300 to 500", (verdicts.loc[300:500] != "normal").sum(), "≤ 1"
    yield "IMS: three in a row by snapshot", three.idxmax() if three.any() else "never", 564
    yield "IMS: the last snapshot", verdicts.iloc[-1], "bad data"


def compounds() -> Iterator[Row]:
    records = protocols.records("compound")
    first_halves = [replace(one, signal=one.signal[: len(one.signal) // 2]) for one in records]
    table = diagnosed(trained(first_halves), cut_all(records, 5, 25600, 0.5, 1))
    yield "Taught compounds: the exact set", _percent(table["right"].mean()), "95%"

    for where, machines in ("taught", 3), ("new", ["fan", "pump", "mill"]):
        both = _percent(simulated_pairs(machines))
        yield f"Untaught pairs, {where} simulated machines: both named", both, "80%"

    # The sums come from the second half of each record, and training from the first.
    records = [clip for clip in protocols.cwru() if clip.orders]
    model, sums = trained(cut_all(records, 4, 12000, 0, 0.5)), []
    for inner in (c for c in records if c.label == "inner" and c.severity in (7, 21)):
        key = "outer", inner.severity, inner.load, 6
        [outer] = [c for c in records if (c.label, c.severity, c.load, c.position) == key]
        for a, b in zip(*(cut_all([c], 5, 12000, 0.5, 1) for c in (inner, outer)), strict=True):
            sums.append(replace(a, signal=a.signal + b.signal * a.signal.std() / b.signal.std()))
    both = (diagnosed(model, sums)["condition"] == "inner+outer").mean()
    yield "Untaught pairs, CWRU sums: both named", _percent(both), "80%"


def severity() -> Iterator[Row]:
    """Labels name the part alone. Taught at one load, graded at the other three."""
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
        yield f"Severity at a new load, machines {'' if named else 'not '}named", figure, "2 mil"


def _percent(share: float) -> str:
    return f"{100 * share:.1f}%"


def _mean_and_worst(shares: list[float]) -> str:
    return f"{_percent(np.mean(shares))} (worst fault {_percent(min(shares))})"


if __name__ == "__main__":
    sections = untaught, untaught_at_new_load, run_to_failure, compounds, severity
    run_sections(__doc__, ["Check", "Measured", "Target"], sections)
