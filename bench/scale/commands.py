"""Times the commands as whole processes on folders of WAV files, beside their library calls."""

import contextlib
import io
import os
import shutil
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
HEADER = (
    "Command", "First run, s", "Later runs, s", "Peak MB", "Time for ten times the files",
    "Time over the library call's",
)  # fmt: skip
WORK_HEADER = "Work", "Seconds", "Times real time", "Peak MB of the main process"
_SIZES = 14, 140, 1400


class Workspace:
    """Holds a folder of files, a model taught on as many others, and each library call."""

    def __init__(self, folder: Path, files: int) -> None:
        plant = Plant(files, RATE * SECONDS, RATE)
        self.files, self._taught = plant.files(folder), plant.model(folder)
        self.model, self.output = folder / "workspace.cfdiag", folder / "output"
        self.first_file = min(self.files.glob("normal/*.wav"))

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
                (model, "machine 0", self.first_file),
                changing(lambda m: m.reset_baseline("machine 0", cfdiag.read(self.first_file))),
            ),
            "cases": ((model, *to_table), lambda: cfdiag.load(model).cases_.to_csv(table)),
            "inspect": ((model,), lambda: cfdiag.load(model).cases_),
        }

    def words(self, name: str) -> list[str]:
        self.reset()
        return [name, *map(str, self.commands()[name][0])]


def commands(folder: Path) -> Iterator[Row]:
    workspaces = [Workspace(folder, files) for files in _SIZES]
    for name, (_, library) in workspaces[-1].commands().items():
        cold = os.environ | {"NUMBA_CACHE_DIR": str(folder / f"kernels of {name}")}
        first, _ = command(*workspaces[0].words(name), env=cold)
        seconds, megabytes = zip(
            *(command(*workspace.words(name)) for workspace in workspaces), strict=True
        )
        rounds = [
            (
                _in_process(workspaces[-2], name),
                _in_process(workspaces[-1], name),
                _timed(workspaces[-1], library),
            )
            for _ in range(2 if seconds[-1] > 2 else 7)
        ]
        usual, tenfold, alone = map(min, zip(*rounds, strict=True))
        figures = series(seconds), series(megabytes), f"{tenfold / usual:.1f}x"
        yield f"`{name}`", f"{first:.1f}", *figures, f"{tenfold / alone:.2f}x"


def cluster(folder: Path, files: int) -> Iterator[Row]:
    workspace = Workspace(folder, files)
    warm_page_cache(workspace.files)
    if distributed := peer("distributed", "dask"):
        local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
        with distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address=None, **local
        ) as workers:
            for name in "train", "diagnose":
                for where in ("--jobs", 2), ("--scheduler", workers.scheduler_address):
                    found = min(command(*workspace.words(name), *where) for _ in range(3))
                    yield _folder_row(f"`{name} {where[0]}`", workspace, *found)


def memory(folder: Path) -> Iterator[Row]:
    workspace, hour = Workspace(folder, 10_000), Plant(1, RATE * 3600, RATE, seed=2).files(folder)
    for name in "ingest", "evaluate":
        warm_page_cache(workspace.files)
        yield _folder_row(f"`{name}`, 10 GB", workspace, *command(*workspace.words(name)))
    workspace = Workspace(folder, _SIZES[0])
    for name in "train", "diagnose", "ingest", "evaluate":
        words = workspace.words(name)
        words.insert(words.index(str(workspace.files)), str(hour))
        warm_page_cache(hour)
        seconds, megabytes = command(*words)
        yield f"`{name}`, one hour (369 MB)", f"{seconds:.2f}", "", f"{megabytes:.0f}"


def _folder_row(work: str, workspace: Workspace, seconds: float, megabytes: float) -> Row:
    pace = len(list(workspace.files.glob("*/*.wav"))) * SECONDS / seconds
    return work, f"{seconds:.2f}", f"{pace:,.0f}", f"{megabytes:.0f}"


def warm_page_cache(files: Path) -> None:
    for path in files.glob("*/*.wav"):
        path.read_bytes()


def run_in_process(*arguments: object) -> None:
    words, output = [str(argument) for argument in arguments], io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        failed = run(words)
    if failed:
        sys.exit(f"cfdiag {' '.join(words)} failed: {output.getvalue()}")


def _in_process(workspace: Workspace, name: str) -> float:
    words = workspace.words(name)
    return _timed(workspace, lambda: run_in_process(*words))


def _timed(workspace: Workspace, work: Callable[[], object]) -> float:
    workspace.reset()
    return best_time(work, 1, warm_up=False)
