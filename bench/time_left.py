"""Measures how often the range of time left holds the truth, and how wide the range is.

Each run to failure is diagnosed into a history one snapshot at a time, after a baseline as in
bench/plant.py, and `status` is asked after each. The truth is the time until `status` first says
`act`. The peers are fitted to the RMS at the same moments. They are told the RMS at which `act`
came, which nobody knows in advance, and give their 80% prediction band's crossings of it.
"""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import cfdiag
from bench.clips import Clip, recordings
from bench.common import print_table
from bench.protocols import records
from bench.rigs import ims_snapshots
from cfdiag.priors import PACE_SPREAD

Range = tuple[float, float]


def runs() -> Iterator[tuple[str, list[cfdiag.Recording], list[cfdiag.Recording]]]:
    """Yield each bearing's name, its baseline, and the snapshots after the baseline."""
    for machine in dict.fromkeys(clip.machine for clip in records("femto")):
        run = [clip for clip in records("femto") if clip.machine == machine]
        baseline = [clip for clip in run if 0.05 < clip.life < 0.15]
        yield str(machine), _dated(baseline), _dated([clip for clip in run if clip.life >= 0.15])
    run = ims_snapshots()
    yield "ims", _dated(run[:50]), _dated(run[50:])


def _dated(clips: list[Clip]) -> list[cfdiag.Recording]:
    return [
        replace(recording, time=datetime.fromisoformat(clip.time))
        for clip, recording in zip(clips, recordings(clips, named=True), strict=True)
    ]


def replayed(baseline: list[cfdiag.Recording], later: list[cfdiag.Recording]) -> pd.DataFrame:
    """Return the status after each snapshot, up to the first `act`."""
    with warnings.catch_warnings(action="ignore", category=cfdiag.errors.BaselineWarning):
        model = cfdiag.Diagnoser().fit(baseline, ["normal"] * len(baseline))
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        history = cfdiag.History(Path(folder, "plant.db"))
        history.diagnose(model, baseline)
        for snapshot in later:
            history.diagnose(model, snapshot)
            rows.append(
                history.status(as_of="newest").iloc[0].to_dict()
                | {"rms": snapshot.signal.std(axis=0).max()}
            )
            if rows[-1]["priority"] == "act":
                break
    table = pd.DataFrame(rows)
    return table.assign(day=(table["measured"] - table["measured"][0]) / pd.Timedelta(days=1))


def fitted(scale: Callable, count: int, past: pd.DataFrame, limit: float) -> Range:
    """Fit a line to the last readings' scaled RMS, and return the range of days to the limit."""
    past = past.tail(count)
    x, y = (past["day"] - past["day"].iloc[-1]).to_numpy(), scale(past["rms"].to_numpy(float))
    if len(x) < 3:
        return 0, np.inf
    line, ahead = np.polyfit(x, y, 1), np.append(0, np.ptp(x) * np.geomspace(1e-3, 1e3, 2000))
    scatter = np.sqrt(((y - np.polyval(line, x)) ** 2).sum() / (len(x) - 2))
    lever = 1 + 1 / len(x) + (ahead - x.mean()) ** 2 / (len(x) * x.var())
    band = stats.t.ppf(0.9, len(x) - 2) * scatter * np.sqrt(lever)
    reached = (np.polyval(line, ahead) + side * band >= scale(limit) for side in (1, -1))
    least, most = (ahead[crossed.argmax()] if crossed.any() else np.inf for crossed in reached)
    return least, most


def widened(past: pd.DataFrame, limit: float) -> Range:
    """Widen the exponential's range by the same allowance that cfdiag makes."""
    least, most = fitted(np.log, 30, past, limit)
    return least / PACE_SPREAD, most * PACE_SPREAD


def by_cfdiag(past: pd.DataFrame, limit: float) -> Range:
    return past["days_left_min"].iloc[-1], past["days_left_max"].iloc[-1]


METHODS = {
    "cfdiag": by_cfdiag,
    **{
        f"{name}, {span}": partial(fitted, scale, count)
        for name, scale in (("Straight line", np.asarray), ("Exponential", np.log))
        for span, count in (("last 10 readings", 10), ("last 30 readings", 30), ("all", 10**6))
    },
    "Exponential, last 30 readings, widened": widened,
}


def main() -> None:
    by_run, ranges = [], []
    for name, baseline, later in runs():
        table = replayed(baseline, later)
        end, given = table.iloc[-1], np.flatnonzero(table["days_left_max"].notna())
        if end["priority"] != "act":
            by_run.append((name, "never at act", len(given), "", ""))
            continue
        truths, held = (end["day"] - table["day"]).to_numpy(), 0
        for at in given:
            for method, predict in METHODS.items():
                least, most = predict(table[: at + 1], end["rms"])
                holds = least <= truths[at] <= most
                width = (most - least) / truths[at] if np.isfinite(most) else np.inf
                ranges.append((method, name, holds, truths[at] < least, width))
                held += holds and method == "cfdiag"
        warned = f"{24 * truths[given[0]]:.2f}" if len(given) else "none"
        by_run.append((name, len(table) - 1, len(given), held, warned))
    header = (
        "Run", "Snapshots before `act`", "Ranges given", "Ranges that held the truth",
        "Hours from the first range to `act`",
    )  # fmt: skip
    print_table(header, by_run)
    scores = pd.DataFrame(ranges, columns=["method", "run", "holds", "late", "width"])
    rows = [
        (
            method,
            f"{given['holds'].mean():.0%}",
            f"{given.groupby('run')['holds'].mean().mean():.0%}",
            f"{given['late'].mean():.0%}",
            f"{np.isinf(given['width']).mean():.0%}",
            f"{given['width'].median():.1f}",
        )
        for method, given in scores.groupby("method", sort=False)
    ]
    header = (
        "Method", "Held the truth", "The same, as a mean over runs", "`act` came sooner",
        "No upper end", "Median width over the true time",
    )  # fmt: skip
    print_table(header, rows)


if __name__ == "__main__":
    main()
