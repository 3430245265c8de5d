"""Times short commands as whole processes, with the kernels compiled (warm) or not (cold)."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy.io

import cfdiag
from bench.common import Row, run_sections

CFDIAG = sys.executable, "-m", "cfdiag"
BARE_IMPORTS = sys.executable, "-c", "import numba, pandas"
ROUNDS = 9


def warm() -> Iterator[Row]:
    """Take medians of interleaved runs, so that a slow moment hits all commands alike."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _seconds((*CFDIAG, "demo", "--write", "."), folder)
        _seconds((*CFDIAG, "train", "train", "-o", "model.cfdiag"), folder)
        wav = min((folder / "new").glob("*.wav"))
        signal = cfdiag.read(wav).signal
        scipy.io.savemat(folder / "one.mat", {"signal": signal})
        np.savetxt(folder / "one.csv", signal)
        diagnose = *CFDIAG, "diagnose", "model.cfdiag", "--rate", "12000"
        commands = {
            '`python -c "import numba, pandas"`': BARE_IMPORTS,
            "`cfdiag --help`": (*CFDIAG, "--help"),
            "`cfdiag diagnose`, one WAV file": (*diagnose, str(wav)),
            "`cfdiag diagnose`, one MAT file": (*diagnose, "one.mat"),
            "`cfdiag diagnose`, one CSV file": (*diagnose, "one.csv"),
            "`cfdiag ingest`, one WAV file": (*CFDIAG, "ingest", "model.cfdiag", str(wav)),
            "`cfdiag demo`": (*CFDIAG, "demo"),
        }
        times = [[_seconds(words, folder) for words in commands.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(column) for column in zip(*times, strict=True)]
    for label, seconds in zip(commands, medians, strict=True):
        yield label, f"{seconds:.2f}", f"{seconds / medians[0]:.2f}"


def cold() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        seconds = _seconds(
            (*CFDIAG, "demo", "--write", "."), folder, NUMBA_CACHE_DIR=f"{name}/demo"
        )
        yield "`cfdiag demo`, first run", f"{seconds:.1f}", ""
        [recording], _ = cfdiag.datasets.simulate(
            conditions="outer", machines=1, per_condition=1, duration=10, rpm=1470, ramp=0.15
        )
        np.save(folder / "one.npy", recording.signal)
        day_one = "diagnose", "one.npy", "--rate", "12000", "--rpm", "1500", "--bearing", "6205"
        seconds = _seconds((*CFDIAG, *day_one), folder, NUMBA_CACHE_DIR=f"{name}/day one")
        yield "Day one with a changing speed, first run", f"{seconds:.1f}", ""


def _seconds(command: tuple[str, ...], folder: Path, **variables: str) -> float:
    # An installed package has its bytecode, whatever this shell says of writing it.
    environment = os.environ | variables | {"PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    run_sections(__doc__, ["Command", "Seconds", "Over importing numba and pandas"], [warm, cold])
