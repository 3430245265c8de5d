"""Times the library's calls, each on a small, a usual and a tenfold input."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.fft
import scipy.sparse

import cfdiag
from bench.common import Row
from bench.scale.measure import Job, row, timing
from bench.scale.plant import Plant

USUAL = Plant(140)
SECOND = Plant(140, samples=12000)


class Inputs:
    """Holds what a call works on: a plant's recordings, and a model from its file."""

    def __init__(self, plant: Plant, path: Path) -> None:
        self.recordings, self.labels, self.path = plant.recordings(), plant.labels(), path
        self.load()

    def load(self) -> None:
        self.model = cfdiag.load(self.path)

    def one_fft(self) -> None:
        """Transform every sample once, in pieces that suit the FFT, on one core."""
        for at in range(0, len(self.recordings), 64):
            signals = [recording.signal.ravel() for recording in self.recordings[at : at + 64]]
            samples = np.concatenate(signals) if signals[1:] else signals[0]
            scipy.fft.rfft(samples[: len(samples) // 2048 * 2048].reshape(-1, 2048))

    def stream(self) -> None:
        stream = cfdiag.Stream(self.model, self.recordings[0].rate)
        for recording in self.recordings:
            stream.push(recording.signal)


ON_RECORDINGS: dict[str, Callable[[Inputs], Any]] = {
    "diagnose": lambda s: s.model.diagnose(s.recordings),
    "predict": lambda s: s.model.predict(s.recordings),
    "predict_proba": lambda s: s.model.predict_proba(s.recordings),
    "predict_ratings": lambda s: s.model.predict_ratings(s.recordings),
    "score": lambda s: s.model.score(s.recordings, s.labels),
    "partial_fit": lambda s: s.model.partial_fit(s.recordings, s.labels),
    "fit": lambda s: cfdiag.Diagnoser().fit(s.recordings, s.labels),
    "evaluate": lambda s: cfdiag.evaluate(s.recordings, s.labels),
    "write_report": lambda s: cfdiag.report.write_report(
        s.model, s.recordings, s.path.with_suffix(".html")
    ),
    "Stream.push": Inputs.stream,
}
ON_CASES: dict[str, Callable[[Inputs], Any]] = {
    "load": Inputs.load,
    "save": lambda s: s.model.save(s.path.with_suffix(".copy")),
    "diagnose": ON_RECORDINGS["diagnose"],
    "explain": lambda s: s.model.explain(s.recordings),
    "partial_fit": ON_RECORDINGS["partial_fit"],
    "relabel": lambda s: s.model.relabel("simulated 1", "normal"),
    "forget": lambda s: s.model.forget("simulated 1"),
    "reset_baseline": lambda s: s.model.reset_baseline("machine 0", s.recordings),
    "refit": lambda s: s.model.refit(),
    "drift_": lambda s: s.model.drift_,
    "cases_": lambda s: s.model.cases_,
    "joint_matrix": lambda s: s.model.joint_matrix(),
}
_CHANGING = {"partial_fit", "relabel", "forget", "reset_baseline"}


def recordings(folder: Path) -> Iterator[Row]:
    fewer = {"fit": (14, 10_000, 100_000), "evaluate": (28, 1000, 10_000)}
    fewer["Stream.push"] = 1, 300, 3000
    for name in ON_RECORDINGS:
        sizes = fewer.get(name, (1, 10_000, 100_000))
        found = [timing(_on_recordings, name, Plant(n), USUAL.model(folder)) for n in sizes]
        yield row(f"`{name}`", "recordings", sizes, found)


def cases(folder: Path) -> Iterator[Row]:
    sizes = 14, 10_000, 100_000
    for name in ON_CASES:
        found = [timing(_on_cases, name, Plant(n).model(folder)) for n in sizes]
        yield row(f"`{name}`", "cases", sizes, found)


def shapes(folder: Path) -> Iterator[Row]:
    kinds = {
        "channels": {n: replace(SECOND, channels=n) for n in (1, 8, 64)},
        "conditions": {n: replace(SECOND, count=10 * n, conditions=n) for n in (2, 20, 200)},
        "machines": {
            n: replace(SECOND, count=6 * n, conditions=2, machines=n) for n in (10, 100, 1000)
        },
        "speeds": {n: replace(SECOND, count=14 * n, speeds=n) for n in (2, 20, 200)},
    }
    for unit, plants in kinds.items():
        count = {"channels": 140}.get(unit, 2000)
        yield from _fit_and_diagnose(folder, unit, plants, count)


def awkward_inputs(folder: Path) -> Iterator[Row]:
    sizes = 28, 280, 2800
    kinds = {
        "of 1 s": SECOND,
        "of prime length": replace(SECOND, samples=11_987),
        "of 1,000 lengths": replace(SECOND, lengths=1000),
        "at 4 rates": replace(SECOND, rates=4),
        "with missing columns": replace(SECOND, channels=3, missing=True),
    }
    for shape, plant in kinds.items():
        plants = {n: replace(plant, count=n) for n in sizes}
        yield from _fit_and_diagnose(folder, f"recordings {shape}", plants)
    seconds, model = (1, 360, 3600), Plant(28, 25_600, 25_600).model(folder)
    for name in "diagnose", "partial_fit":
        found = [timing(_on_recordings, name, Plant(1, 25_600 * n, 25_600), model) for n in seconds]
        yield row(f"`{name}`", "seconds in one recording", seconds, found)


def other_calls(folder: Path) -> Iterator[Row]:
    for names, prepare, unit, sizes in (
        (_ENGINE, _on_ratings, "users of 50 ratings", (10, 10_000, 100_000)),
        (("fit", "transform", "predict"), _on_spectra, "spectra", (14, 140, 1400)),
    ):
        owner = "Factorization" if prepare is _on_ratings else "VSFBP"
        for name in names:
            found = [timing(prepare, name, size) for size in sizes]
            yield row(f"`{owner}.{name}`", unit, sizes, found)
    for name, unit, sizes in (
        ("read", "seconds of WAV", (1, 360, 3600)),
        ("read_manifest", "rows", (1, 10_000, 100_000)),
        ("simulate", "recordings", (1, 100, 1000)),
    ):
        yield row(f"`{name}`", unit, sizes, [timing(_on_input, name, n, folder) for n in sizes])


def _fit_and_diagnose(
    folder: Path, unit: str, plants: dict[int, Plant], diagnosed: int | None = None
) -> Iterator[Row]:
    """With `diagnosed`, the model grows and that many recordings are diagnosed. Without it, the
    model stays the same and the recordings grow."""
    sized = list(plants.values())
    models = [(plant if diagnosed else sized[1]).model(folder) for plant in sized]
    for name in "fit", "diagnose":
        if diagnosed and name == "diagnose":
            sized = [replace(plant, count=diagnosed) for plant in sized]
        found = [timing(_on_recordings, name, *pair) for pair in zip(sized, models, strict=True)]
        yield row(f"`{name}`", unit, list(plants), found)


def _job(calls: dict[str, Any], name: str, inputs: Inputs, floor: Callable[[], object]) -> Job:
    job = Job(lambda: calls[name](inputs), floor)
    return job._replace(reset=inputs.load) if name in _CHANGING else job


def _on_recordings(name: str, plant: Plant, model: Path) -> Job:
    inputs = Inputs(plant, model)
    return _job(ON_RECORDINGS, name, inputs, inputs.one_fft)


def _on_cases(name: str, model: Path) -> Job:
    floor = partial(_write, model.with_suffix(".bytes"), model.read_bytes())
    return _job(
        ON_CASES, name, Inputs(Plant(1), model), floor if name == "save" else model.read_bytes
    )


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        os.fsync(file.fileno())


_ENGINE: Sequence[str] = "fit", "predict", "recommend", "fold_in", "complete", "partial_fit"


def _on_ratings(name: str, users: int) -> Job:
    rng, items = np.random.default_rng(0), 500
    user = np.arange(users).repeat(50)
    item = (rng.integers(items, size=(users, 1)) + 7 * np.arange(50)).ravel() % items
    values = (np.sin(user) * np.cos(item) + rng.normal(0, 0.1, len(user))).astype(np.float32)
    ratings = scipy.sparse.csr_array((values, (user, item)), (users, items))
    model, dense = cfdiag.Factorization(), np.ones((items, 32), np.float32)
    if name != "fit":
        model.fit(ratings)
    arguments = {"predict": (user, item), "recommend": (np.arange(users),)}.get(name, (ratings,))
    return Job(lambda: getattr(model, name)(*arguments), lambda: ratings @ dense)


def _on_spectra(name: str, count: int) -> Job:
    plant = Plant(count, samples=1200)
    spectra = abs(scipy.fft.rfft([recording.signal[:, 0] for recording in plant.recordings()]))[
        :, :600
    ]
    net, weights = cfdiag.VSFBP(n_features=100), np.ones((600, 100), np.float32)
    if name != "fit":
        net.fit(spectra[:14], plant.labels()[:14])
    arguments = (spectra, plant.labels()) if name == "fit" else (spectra,)
    return Job(lambda: getattr(net, name)(*arguments), lambda: spectra @ weights)


def _on_input(name: str, size: int, folder: Path) -> Job:
    if name == "simulate":
        settings = {"conditions": "inner", "per_condition": size, "machines": 1}
        return Job(
            lambda: cfdiag.datasets.simulate(**settings),
            lambda: np.random.default_rng(0).standard_normal((size, 12000), np.float32),
        )
    if name == "read":
        [path] = Plant(1, 25_600 * size, 25_600).files(folder).glob("*/*.wav")
    else:
        path = folder / "manifest.csv"
        path.write_text("file,label,rpm\n" + "".join(f"{n}.wav,ball,1480\n" for n in range(size)))
    return Job(lambda: getattr(cfdiag, name)(path), path.read_bytes)
