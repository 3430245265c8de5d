"""The commands, as whole processes on folders of WAV files, beside their library calls."""

import contextlib
import io
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import soundfile

import cfdiag
from bench.common import Row, best_time, peer
from bench.scale.measure import command, series
from bench.scale.plant import Plant
from cfdiag.cli.app import run

RATE, SECONDS = 25_600, 10  # a file is 1 MB
COMMANDS_HEADER = (
    "Command", "First run s", "Seconds", "Peak MB", "Growth", "Against the library",
)  # fmt: skip
FOLDERS_HEADER = "Work", "Times real time, one core", "Two cores", "Two over one, beyond start-up"
WORK_HEADER = "Work", "Seconds", "Times real time", "Peak MB of the first process"
_FILES = 1000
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


def folders(folder: Path) -> Iterator[Row]:
    """`diagnose`: taught and with no speed, and on day one with a steady and a changing speed."""
    desk, nameplate = Desk(folder, _FILES), ("--rpm", 1500, "--bearing", 6205)
    desk.reset()
    for work, files, words in (
        ("No speed", desk.files, (desk.model,)),
        ("A nameplate speed and a bearing", _day_one(folder, ramp=0), nameplate),
        ("A changing speed", _day_one(folder, ramp=0.15), nameplate),
    ):
        words = "diagnose", *words, "-o", desk.output, "--force"
        _read(files)
        start_up = min(command(*words, min(files.glob("*/*.wav")))[0] for _ in range(5))
        runs = [[command(*words, files, "--jobs", n)[0] for n in (1, 2)] for _ in range(3)]
        one, two = map(min, zip(*runs, strict=True))
        paces = (f"{_FILES * SECONDS / seconds:,.0f}" for seconds in (one, two))
        yield work, *paces, f"{(one - start_up) / (two - start_up):.2f}"


def cluster(folder: Path) -> Iterator[Row]:
    desk = Desk(folder, _FILES)
    _read(desk.files)
    if distributed := peer("distributed"):
        local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
        with distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address=None, **local
        ) as workers:
            for name in "train", "diagnose":
                for where in ("--jobs", 2), ("--scheduler", workers.scheduler_address):
                    found = min(command(*desk.words(name), *where) for _ in range(3))
                    yield _folder_row(f"`{name} {where[0]}`", desk, *found)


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
        yield f"`{name}`, one hour (369 MB)", f"{seconds:.2f}", "", f"{megabytes:.0f}"


def _day_one(folder: Path, ramp: float) -> Path:
    """A hundred simulated recordings at 1,470 rpm, each under many names."""
    if not (path := folder / f"ramp {ramp}").exists():
        settings = {"machines": 20, "per_condition": 1, "rate": RATE, "duration": SECONDS}
        conditions = "normal", "inner", "outer", "ball", "imbalance"
        recordings, _ = cfdiag.datasets.simulate(
            conditions=conditions, rpm=1470, ramp=ramp, random_state=0, **settings
        )
        for at, one in enumerate(recordings):
            (own := path / str(at)).mkdir(parents=True)
            soundfile.write(own / "0.wav", one.signal, RATE, "FLOAT")
            for copy in range(1, _FILES // len(recordings)):
                (own / f"{copy}.wav").hardlink_to(own / "0.wav")
    return path


def _folder_row(work: str, desk: Desk, seconds: float, megabytes: float) -> Row:
    pace = len(list(desk.files.glob("*/*.wav"))) * SECONDS / seconds
    return work, f"{seconds:.2f}", f"{pace:,.0f}", f"{megabytes:.0f}"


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
