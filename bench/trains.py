"""Scores and times monthly rounds of a simulated plant of machine trains, through a history.

The faults follow textbook descriptions. The scores show that the parts work together, and say
nothing of accuracy on real machines.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import cfdiag
from bench.common import Row, run_sections
from cfdiag.datasets import TRAINS, simulate_train, train_faults

SEVERITIES = 0, 0, 0.5, 1, 1  # at each monthly visit, of which the first is the baseline
HEALTHY_EACH = 3
ROUND, ROUND_SAMPLES, RATE = 400, 16_384, 12_800


class Train(NamedTuple):
    machine: str
    kind: str
    fault: str | None = None
    point: str | None = None


def trains() -> list[Train]:
    """List, of each kind, some trains that stay healthy and one for each possible fault."""
    found = []
    for kind in TRAINS:
        found += [Train(f"{kind} {number}", kind) for number in range(HEALTHY_EACH)]
        points = train_faults(kind)
        for at, fault in enumerate(
            dict.fromkeys(f for possible in points.values() for f in possible)
        ):
            places = [point for point, possible in points.items() if fault in possible]
            found.append(Train(f"{kind} {fault}", kind, fault, places[at % len(places)]))
    return found


def visit(train: Train, month: int, duration: float = 4.0) -> list[cfdiag.Recording]:
    severity = SEVERITIES[month]
    recordings, _ = simulate_train(
        train.kind,
        machine=train.machine,
        faults={train.point: train.fault} if train.point and train.fault and severity else None,
        severity=severity or 1,
        rate=RATE,
        duration=duration,
        time=f"2026-{month + 1:02}-10 09:00",
        random_state=month,
    )
    return recordings


def taught(recordings: list[cfdiag.Recording]) -> cfdiag.Diagnoser:
    with warnings.catch_warnings(action="ignore"):
        return cfdiag.Diagnoser().fit(recordings, ["normal"] * len(recordings))


def statuses(folder: Path) -> tuple[list[pd.DataFrame], pd.DataFrame]:
    """Return the status after each visit but the first, and after two with no baseline."""
    plant, months = trains(), range(1, len(SEVERITIES))
    model = taught([recording for train in plant for recording in visit(train, 0)])
    monthly, survey = (cfdiag.History(folder / name) for name in ("monthly.db", "survey.db"))
    for month in months:
        for train in plant:
            monthly.diagnose(model, recordings := visit(train, month))
            if month in months[-2:]:
                survey.diagnose(cfdiag.pretrained(), recordings)
    found = [monthly.status(as_of=f"2026-{month + 1:02}-11") for month in months]
    last = survey.status(as_of="newest")
    return [status.set_index("machine") for status in found], last.set_index("machine")


def scores() -> Iterator[Row]:
    """A fault is misnamed if any other is named, unless `bearing` stands for a part of one."""
    with tempfile.TemporaryDirectory() as folder:
        monthly, survey = statuses(Path(folder))
    healthy = [train.machine for train in trains() if not train.fault]
    faulty = [train for train in trains() if train.fault]
    for when, rounds in ("With a baseline", monthly), ("On day one", [survey]):
        calm = pd.concat(status["priority"][healthy] for status in rounds)
        rows = [(train, rounds[-1].loc[train.machine]) for train in faulty]
        named = [(train, row) for train, row in rows if row["condition"] == train.fault]
        shares = {
            "healthy rounds that are `ok`": calm == "ok",
            "healthy rounds with a work order": calm.isin(["plan", "act"]),
            "faults with a work order": [row["priority"] in ("plan", "act") for _, row in rows],
            "faults named": [row["condition"] == train.fault for train, row in rows],
            "faults misnamed": [_is_misnamed(train, row["condition"]) for train, row in rows],
            "named faults placed at the right point": [
                row["point"] == train.point for train, row in named
            ],
        }
        for what, hits in shares.items():
            yield f"{when}: {what}", f"{np.mean(hits):.0%} of {len(hits)}"


def _is_misnamed(train: Train, condition: str | None) -> bool:
    true = {train.fault, "normal"}
    true |= {"bearing"} if train.fault in ("outer", "inner", "ball", "cage") else set()
    return condition is not None and not {*condition.split("+")} <= true


def speed() -> Iterator[Row]:
    """Take the best of three rounds. The command's start-up is its time on one file."""
    plant = [
        train._replace(machine=f"{train.machine} {n}") for n in range(2) for train in trains()[::2]
    ]

    def waveforms(month: int) -> list[cfdiag.Recording]:
        return [
            recording for train in plant for recording in visit(train, month, ROUND_SAMPLES / RATE)
        ][:ROUND]

    model, in_python, by_command, start_up = taught(waveforms(0)), [], [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.save(folder / "plant.cfdiag")
        history = cfdiag.History(folder / "python.db")
        for month in 2, 3, 4:
            recordings = waveforms(month)
            assert len(recordings) == ROUND
            start = time.perf_counter()
            history.diagnose(model, recordings)
            in_python.append(time.perf_counter() - start)
            start_up.append(_by_command(folder, recordings[:1]))
            by_command.append(_by_command(folder, recordings))
    what = f"A round of {ROUND} waveforms of {ROUND_SAMPLES:,} samples into a history"
    yield f"{what}, `History.diagnose`", f"{min(in_python):.2f} s"
    yield f"{what}, `cfdiag diagnose` beyond start-up", f"{min(by_command) - min(start_up):.2f} s"
    yield "That command's start-up", f"{min(start_up):.2f} s"


def _by_command(folder: Path, recordings: list[cfdiag.Recording]) -> float:
    """Return the command's seconds. The model remembers each train's facts."""
    rows = []
    for at, recording in enumerate(recordings):
        np.save(folder / f"{at}.npy", recording.signal)
        facts = "machine", "point", "direction", "time", "rate", "unit"
        rows.append({"file": f"{at}.npy"} | {name: getattr(recording, name) for name in facts})
    pd.DataFrame(rows).to_csv(folder / "round.csv", index=False)
    files = [str(folder / name) for name in ("plant.cfdiag", "round.csv", "plant.db")]
    command = sys.executable, "-m", "cfdiag", "diagnose", *files[:2], "--history", files[2]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    run_sections(__doc__, ["On simulated trains", "Measured"], [scores, speed])
