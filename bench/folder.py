"""Commands over a large folder of simulated WAV files: `python -m bench.folder [--files N]`.

Each file is 10 s at 25.6 kHz, or 1 MB, and is read from the page cache.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

import cfdiag
from bench.common import Row, best_time, markdown_table, peer

RATE, SECONDS = 25600, 10


def write_folder(folder: Path, files: int) -> None:
    """A few simulated recordings, shifted so that no two files have the same samples."""
    recordings, labels = cfdiag.datasets.simulate(
        rate=RATE, duration=SECONDS, machines=1, per_condition=3, random_state=0
    )
    for number in range(files):
        at = number % len(labels)
        (folder / labels[at]).mkdir(parents=True, exist_ok=True)
        signal = np.roll(recordings[at].signal, 97 * number)
        soundfile.write(folder / labels[at] / f"{number}.wav", signal, RATE, "FLOAT")


def timings(folder: Path, model: Path) -> Iterator[tuple[str, float, float | None]]:
    """What was run, its seconds, and a command's peak megabytes."""
    train, diagnose = ("train", folder, "-o", model, "--force"), ("diagnose", model, folder)
    for command in train, diagnose:
        for jobs in 1, 2:
            yield f"`{command[0]} --jobs {jobs}`", *_command(*command, "--jobs", jobs)
    yield "`diagnose`, one file", *_command("diagnose", model, next(folder.glob("*/*.wav")))

    def library() -> None:
        cfdiag.load(model).set_params(n_jobs=2).diagnose(cfdiag.read_manifest(folder).recordings)

    yield "`Diagnoser.diagnose`, 2 threads", best_time(library, 2), None
    if distributed := peer("distributed"):
        local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
        with distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address=None, **local
        ) as cluster:
            for command in train, diagnose:
                found = _command(*command, "--scheduler", cluster.scheduler_address)
                yield f"`{command[0]} --scheduler`, 2 workers", *found


def _command(*arguments: object) -> tuple[float, float]:
    """The faster of two whole processes."""
    runs = []
    for _ in range(2):
        start = time.perf_counter()
        command = [sys.executable, "-m", "cfdiag", *map(str, arguments)]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"This failed: {' '.join(command)}")
        runs.append((time.perf_counter() - start, usage.ru_maxrss / 1024))
    return min(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=2000)
    files = parser.parse_args().files
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as name:
        write_folder(Path(name, "files"), files)
        os.sync()
        for label, seconds, peak in timings(Path(name, "files"), Path(name, "model.cfdiag")):
            pace = "" if "one file" in label else f"{files * SECONDS / seconds:,.0f}"
            rows.append((label, f"{seconds:.2f}", pace, f"{peak:.0f}" if peak else ""))
    print(markdown_table(["Work", "Seconds", "Times real time", "Peak MB"], rows))


if __name__ == "__main__":
    main()
