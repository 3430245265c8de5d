"""Times a model of a fleet with mixed rates and speeds, and ten cases a point."""

import multiprocessing
import statistics
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

import cfdiag
from bench.common import Row
from bench.scale.measure import command, peak_megabytes, series
from cfdiag.recording import LazyRecordings

SIZES = 50, 500, 5000
_CASES = 10  # a point
_KINDS = 48  # of simulated machine. Each point has one kind's signal, at another gain.
_RATES = 10_240, 12_800, 20_000, 25_600
_FAULTS = "outer", "inner", "imbalance", "misalignment"
_TAUGHT_A_FAULT = 10  # one point in so many
_SECONDS = 8
_TIMED = 20  # single recordings


class Visit(NamedTuple):
    """One second from one point. The signal is made on reading, so no fleet is held in memory."""

    point: int
    number: int

    @property
    def name(self) -> str:
        return f"point {self.point}, visit {self.number}"

    @property
    def label(self) -> str:
        taught, rest = divmod(self.point, _TAUGHT_A_FAULT)
        return _FAULTS[taught % len(_FAULTS)] if (rest, self.number) == (0, 0) else "normal"

    def read(self) -> cfdiag.Recording:
        machine, end = divmod(self.point, 2)
        whole = _simulated(self.point % _KINDS, self.label)
        rate = int(whole.rate)
        start = (7919 * self.point + rate * self.number // 2) % (rate * (_SECONDS - 1))
        signal = whole.signal[start : start + rate] * np.float32(1 + self.point / max(SIZES))
        place = {"machine": f"machine {machine}", "point": ("DE", "NDE")[end]}
        return replace(whole, signal=signal, name=self.name, unit="g", **place)


@cache
def _simulated(kind: int, label: str) -> cfdiag.Recording:
    return cfdiag.datasets.simulate(
        conditions=label,
        per_condition=1,
        machines=f"kind {kind}",
        rate=_RATES[kind // 2 % len(_RATES)],
        rpm=720 * 5 ** (kind // 2 * 2 / _KINDS),
        duration=_SECONDS,
        random_state=0,
    )[0][0]


def fleet(folder: Path, sizes: Sequence[int]) -> Iterator[Row]:
    found = []
    for points in sizes:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            found.append(pool.submit(figures, points, folder / f"fleet-{points}.cfdiag").result())
    for name in found[0]:
        yield name, *(series([at_size[name]]) for at_size in found)


def figures(points: int, path: Path) -> dict[str, float]:
    warnings.simplefilter("ignore", cfdiag.errors.BaselineWarning)
    taught = [Visit(point, number) for point in range(points) for number in range(_CASES)]
    rounds = [[Visit(point, _CASES + at) for point in range(points)] for at in range(3)]
    for kind, label in {(visit.point % _KINDS, visit.label) for visit in taught}:
        _simulated(kind, label)
    model, found = cfdiag.Diagnoser(), {}

    def teach(method: Callable[..., object], visits: list[Visit]) -> None:
        method(LazyRecordings(visits), [visit.label for visit in visits])

    teach(model.fit, taught[:100])  # which loads the kernels
    model.diagnose(LazyRecordings(rounds[0][:10]))
    for name, work in {
        "`fit`": partial(teach, model.fit, taught),
        "`save`": partial(model.save, path),
        "`diagnose` a first round": partial(model.diagnose, LazyRecordings(rounds[0])),
        "`diagnose` a second round": partial(model.diagnose, LazyRecordings(rounds[1])),
        "`partial_fit` a round": partial(teach, model.partial_fit, rounds[0]),
        "`refit`": model.refit,
    }.items():
        found[f"{name}, ms a point"] = _milliseconds(work) / points
    table = model.diagnose(LazyRecordings(rounds[1]))
    found["Healthy called normal, %"] = 100 * (table["verdict"] == "normal").mean()

    # Each is ingested before the next is diagnosed, as in a plant that learns as it goes.
    singles = [visit.read() for visit in rounds[2][:_TIMED]]
    times = [
        [
            _milliseconds(partial(model.diagnose, recording)),
            _milliseconds(partial(model.diagnose, replace(recording, machine="a new machine"))),
            _milliseconds(partial(model.partial_fit, recording, "normal")),
            _milliseconds(partial(model.forget, recording.name)),
        ]
        for recording in singles
    ]
    names = (
        "`diagnose` one recording with a baseline", "`diagnose` one recording with no baseline",
        "`partial_fit` one recording", "`forget` one recording",
    )  # fmt: skip
    for name, milliseconds in zip(names, zip(*times, strict=True), strict=True):
        found[f"{name}, ms"] = statistics.median(milliseconds)
    found["Peak MB"] = peak_megabytes()
    found["`load`, ms"] = _milliseconds(partial(cfdiag.load, path))
    return found | _commands_on_one_file(path, singles[0])


def _commands_on_one_file(model: Path, recording: cfdiag.Recording) -> dict[str, float]:
    """Return the best of three whole processes, from start to exit."""
    soundfile.write(
        wav := model.with_suffix(".wav"), recording.signal, int(recording.rate), "FLOAT"
    )
    words = "diagnose", model, wav, "--rpm", recording.rpm, "--unit", "g"
    places = {
        "with a baseline": ("--machine", recording.machine, "--point", recording.point),
        "with no baseline": ("--machine", "a new machine"),
    }
    return {
        f"`cfdiag diagnose` on one file {name}, whole process, s": min(
            command(*words, *place)[0] for _ in range(3)
        )
        for name, place in places.items()
    }


def _milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)
