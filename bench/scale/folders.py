"""Times `cfdiag diagnose` on folders of simulated WAV files, as a whole process."""

import cProfile
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import pandas as pd
import soundfile

import cfdiag
from bench.clips import ORDERS
from bench.common import Row
from bench.scale.commands import RATE, SECONDS, Workspace, run_in_process, warm_page_cache
from bench.scale.measure import command
from cfdiag.datasets import simulate, simulate_train
from cfdiag.signals import measured

HEADER = (
    "WAV files with", "Times real time, one core", "Times real time, two cores",
    "Gain from the second core, beyond start-up",
)  # fmt: skip
EXPLAIN_HEADER = "Command, on one core", "Seconds", "Times that each file is measured"
_NAMEPLATE = "--rpm", 1500, "--bearing", 6205
_MOST_SIMULATED = 100  # further files are links to these
_TRAINS = {"pump": {"pump-DE": "outer"}, "gearbox": {"motor-DE": "inner"}}


def folders(folder: Path, count: int) -> Iterator[Row]:
    """Take the best of three runs. Only the first row has a taught model."""
    workspace, trains = Workspace(folder, count), _trains(folder, count)
    workspace.reset()
    for title, files, options in (
        ("No speed, and a taught model", workspace.files, (workspace.model,)),
        ("A nameplate speed and a bearing", _single_machines(folder, count), _NAMEPLATE),
        ("A whole train in a register", trains, ("--machines", trains.with_suffix(".csv"))),
        ("A changing speed", _single_machines(folder, count, ramp=0.15), _NAMEPLATE),
    ):
        words = "diagnose", *options, "-o", workspace.output, "--force"
        warm_page_cache(files)
        first = files.with_suffix(".first.csv") if files == trains else min(files.glob("*/*.wav"))
        start_up = min(command(*words, first)[0] for _ in range(3))
        runs = [[command(*words, files, "--jobs", n)[0] for n in (1, 2)] for _ in range(3)]
        one_core, two_cores = map(min, zip(*runs, strict=True))
        paces = (f"{count * SECONDS / seconds:,.0f}" for seconds in (one_core, two_cores))
        yield title, *paces, f"{(one_core - start_up) / (two_cores - start_up):.2f}x"


def explain(folder: Path, count: int) -> Iterator[Row]:
    count = min(count, _MOST_SIMULATED)
    words = "diagnose", _single_machines(folder, count), *_NAMEPLATE, "--jobs", 1
    for options in (), ("--explain",):
        seconds = min(command(*words, *options)[0] for _ in range(3))
        with cProfile.Profile() as profile:
            run_in_process(*words, *options)
        calls = sum(each.callcount for each in profile.getstats() if each.code is measured.__code__)
        title = f"`{' '.join(['cfdiag diagnose', *options])}` on {count} files"
        yield title, f"{seconds:.2f}", f"{calls / count:.1f}"


def _single_machines(folder: Path, count: int, ramp: float = 0) -> Path:
    """Write recordings at 1,470 rpm, of which four in five are faulty."""
    if not (path := folder / f"{count} files, ramp {ramp}").exists():
        conditions = "normal", "inner", "outer", "ball", "imbalance"
        machines = max(1, min(count, _MOST_SIMULATED) // len(conditions))
        recordings, _ = simulate(
            conditions=conditions, machines=machines, per_condition=1, rate=RATE, duration=SECONDS,
            rpm=1470, ramp=ramp, random_state=0,
        )  # fmt: skip
        _write(path, recordings, count)
    return path


def _trains(folder: Path, count: int) -> Path:
    """Write a pump's and a gearbox's waveforms with their manifest, and a register beside them."""
    if not (path := folder / f"{count} files of trains").exists():
        recordings, register = [], []
        for kind, faults in _TRAINS.items():
            visit, _ = simulate_train(
                kind, faults=faults, rate=RATE, duration=SECONDS, random_state=0
            )
            recordings += visit
            register += _register_rows(visit)
        manifest = pd.DataFrame(
            {"file": file, **_facts(recording, "machine", "point", "direction")}
            for file, recording in zip(_write(path, recordings, count), cycle(recordings))
        )
        manifest.to_csv(path / "manifest.csv", index=False)
        first = manifest[:1].assign(file=f"{path.name}/{manifest['file'][0]}")
        first.to_csv(path.with_suffix(".first.csv"), index=False)  # to time the start-up
        pd.DataFrame(register, dtype=object).to_csv(path.with_suffix(".csv"), index=False)
    return path


def _register_rows(visit: list[cfdiag.Recording]) -> Iterator[dict[str, object]]:
    yield _facts(visit[0], "machine", "kind", "rpm", "kw", "mounting", "line_hz", "poles", "unit")
    for recording in {recording.point: recording for recording in visit}.values():
        parts = _facts(recording.bearing, *ORDERS) | {"teeth": "+".join(map(str, recording.teeth))}
        yield _facts(recording, "machine", "point", "rpm", "vanes") | parts


def _facts(source: object, *names: str) -> dict[str, object]:
    return {name: getattr(source, name) for name in names}


def _write(folder: Path, recordings: list[cfdiag.Recording], count: int) -> list[str]:
    """Write `count` files that repeat the recordings in turn, and return their relative paths."""
    files = []
    for number in range(count):
        copy, at = divmod(number, len(recordings))
        files.append(f"{at}/{copy}.wav")
        (path := folder / files[-1]).parent.mkdir(parents=True, exist_ok=True)
        if copy:
            path.hardlink_to(path.with_stem("0"))
        else:
            soundfile.write(path, recordings[at].signal, RATE, "FLOAT")
    return files
