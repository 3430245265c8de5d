"""The commands, as whole processes on folders of WAV files, beside their library calls."""

import contextlib
import io
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cfdiag
from bench.common import Row, best_time, peer
from bench.scale.measure import command, series
from bench.scale.plant import Plant
from cfdiag.cli.app import run

RATE, SECONDS = 25_600, 10  # a file is 1 MB
COMMANDS_HEADER = (
    "Command", "First run s", "Seconds", "Peak MB", "Growth", "Against the library",
)  # fmt: skip
FOLDER_HEADER = "Work", "Seconds", "Times real time", "Against one thread", "Peak MB"
_SIZES = 14, 140, 1400


class Desk:
    """A folder of files, a model taught on as many others, and each command's library call."""

    def __init__(self, folder: Path, files: int) -> None:
        plant = Plant(files, RATE * SECONDS, RATE)
        self.files, self._taught = plant.files(folder), plant.model(folder)
        self.model, self.output = folder / "desk.cfdiag", folder / "output"
        self.one = min(self.files.glob("normal/*.wav"))

    def reset(self) -> None:
        shutil.copy(self._taught, self.model)

    def commands(self) -> dict[str, tuple[tuple[object, ...], Callable[[], object]]]:
        files, model, case = self.files, self.model, "simulated 1"
        table, page = self.output.with_suffix(".csv"), self.output.with_suffix(".html")
        to_table, listed = ("-o", table, "--force"), lambda: cfdiag.read_manifest(files)

        def changing(change: Callable[[Any], Any]) -> Callable[[], object]:
            return lambda: change(cfdiag.load(model)).save(model)

        def taught(method: Callable[..., Any]) -> Any:
            manifest = listed()
            return method(manifest.recordings, manifest.labels)

        return {
            "train": (
                (files, "-o", model, "--force"),
                lambda: taught(cfdiag.Diagnoser().fit).save(model),
            ),
            "diagnose": (
                (model, files, *to_table),
                lambda: cfdiag.load(model).diagnose(listed().recordings).to_csv(table),
            ),
            "ingest": ((model, files), changing(lambda m: taught(m.partial_fit))),
            "evaluate": ((files,), lambda: str(cfdiag.evaluate(files))),
            "report": (
                (model, files, "-o", page, "--force"),
                lambda: cfdiag.report.write_report(cfdiag.load(model), files, page),
            ),
            "refit": ((model,), changing(lambda m: m.refit())),
            "relabel": ((model, case, "normal"), changing(lambda m: m.relabel(case, "normal"))),
            "forget": ((model, case), changing(lambda m: m.forget(case))),
            "reset-baseline": (
                (model, "machine 0", self.one),
                changing(lambda m: m.reset_baseline("machine 0", cfdiag.read(self.one))),
            ),
            "cases": ((model, *to_table), lambda: cfdiag.load(model).cases_.to_csv(table)),
            "inspect": ((model,), lambda: cfdiag.load(model).cases_),
        }

    def words(self, name: str) -> list[str]:
        self.reset()
        return [name, *map(str, self.commands()[name][0])]


def commands(folder: Path) -> Iterator[Row]:
    desks = [Desk(folder, files) for files in _SIZES]
    for name, (_, library) in desks[-1].commands().items():
        cold = os.environ | {"NUMBA_CACHE_DIR": str(folder / f"kernels of {name}")}
        first, _ = command(*desks[0].words(name), env=cold)
        seconds, megabytes = zip(*(command(*desk.words(name)) for desk in desks), strict=True)
        rounds = [
            (_in_process(desks[-2], name), _in_process(desks[-1], name), _timed(desks[-1], library))
            for _ in range(2 if seconds[-1] > 2 else 7)
        ]
        usual, tenfold, alone = map(min, zip(*rounds, strict=True))
        figures = series(seconds), series(megabytes), f"{tenfold / usual:.1f}"
        yield f"`{name}`", f"{first:.1f}", *figures, f"{tenfold / alone:.2f}"


def cores(folder: Path) -> Iterator[Row]:
    desk = Desk(folder, 2000)
    yield from _on_threads(desk, rounds=3)
    if distributed := peer("distributed"):
        local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
        with distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address=None, **local
        ) as cluster:
            for name in "train", "diagnose":
                option = "--scheduler", cluster.scheduler_address
                found = min(command(*desk.words(name), *option) for _ in range(3))
                yield _folder_row(f"`{name} --scheduler`, 2 workers", desk, *found)


def large(folder: Path) -> Iterator[Row]:
    yield from _on_threads(Desk(folder, 10_000), rounds=1)


def memory(folder: Path) -> Iterator[Row]:
    desk, hour = Desk(folder, 10_000), Plant(1, RATE * 3600, RATE, seed=2).files(folder)
    for name in "ingest", "evaluate":
        _read(desk.files)
        yield _folder_row(f"`{name}`, 10 GB", desk, *command(*desk.words(name)))
    desk = Desk(folder, _SIZES[0])
    for name in "train", "diagnose", "ingest", "evaluate":
        words = desk.words(name)
        words.insert(words.index(str(desk.files)), str(hour))
        _read(hour)
        seconds, megabytes = command(*words)
        yield f"`{name}`, one hour (369 MB)", f"{seconds:.2f}", "", "", f"{megabytes:.0f}"


def _on_threads(desk: Desk, rounds: int) -> Iterator[Row]:
    _read(desk.files)
    yield _folder_row("Reading the bytes", desk, best_time(lambda: _read(desk.files), 1, False))
    imports = sys.executable, "-c", "import numba, pandas"
    yield (
        "Importing numba and pandas",
        f"{best_time(lambda: subprocess.run(imports), 3):.2f}",
        "",
        "",
        "",
    )
    for name in "train", "diagnose":
        _read(desk.files)
        runs = [[command(*desk.words(name), "--jobs", n) for n in (1, 2)] for _ in range(rounds)]
        one, two = map(min, zip(*runs, strict=True))
        yield _folder_row(f"`{name} --jobs 1`", desk, *one)
        yield _folder_row(f"`{name} --jobs 2`", desk, *two, gain=one[0] / two[0])


def _folder_row(
    work: str, desk: Desk, seconds: float, megabytes: float = 0, gain: float = 0
) -> Row:
    pace = len(list(desk.files.glob("*/*.wav"))) * SECONDS / seconds
    optional = f"{gain:.2f}" if gain else "", f"{megabytes:.0f}" if megabytes else ""
    return work, f"{seconds:.2f}", f"{pace:,.0f}", *optional


def _read(files: Path) -> None:
    """It also brings the files into the page cache."""
    for path in files.glob("*/*.wav"):
        path.read_bytes()


def _in_process(desk: Desk, name: str) -> float:
    words, sink = desk.words(name), io.StringIO()
    with contextlib.redirect_stdout(sink), contextlib.redirect_stderr(sink):
        return _timed(desk, lambda: run(words) and sys.exit(f"This failed: {' '.join(words)}"))


def _timed(desk: Desk, work: Callable[[], object]) -> float:
    desk.reset()
    return best_time(work, 1, warm_up=False)
