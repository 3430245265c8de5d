"""A fleet with mixed rates and speeds, ten cases a point, at three sizes."""

import multiprocessing
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import cfdiag
from bench.common import Row
from bench.scale.measure import peak_megabytes, series
from cfdiag.recording import LazyRecordings

HEADER = "Work", "50 / 500 / 5,000 points"
SIZES = 50, 500, 5000
_CASES = 10  # a point
_KINDS = 48  # of machine. Each point hears one, with a gain of its own.
_RATES = 10_240, 12_800, 20_000, 25_600
_FAULTS = "outer", "inner", "imbalance", "misalignment"
_TAUGHT_A_FAULT = 10  # one point in so many
_SECONDS = 8
_TIMED = 20  # single recordings


class Visit(NamedTuple):
    """One second from one point. It is made when it is read, so that no fleet is held whole."""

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


def fleet(folder: Path) -> Iterator[Row]:
    found = []
    for points in SIZES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            found.append(pool.submit(figures, points, folder / "fleet.cfdiag").result())
    for name in found[0]:
        yield name, series([one[name] for one in found])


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
            _milliseconds(partial(model.diagnose, one)),
            _milliseconds(partial(model.diagnose, replace(one, machine="a new one"))),
            _milliseconds(partial(model.partial_fit, one, "normal")),
            _milliseconds(partial(model.forget, one.name)),
        ]
        for one in singles
    ]
    names = "`diagnose` one", "`diagnose` one of a new machine", "`partial_fit` one", "`forget` one"
    for name, own in zip(names, zip(*times, strict=True), strict=True):
        found[f"{name}, ms"] = statistics.median(own)
    found["Peak MB"] = peak_megabytes()
    found["`load`, ms a point"] = _milliseconds(partial(cfdiag.load, path)) / points
    return found


def _milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)
