"""Learning as cases arrive: accuracy against retraining, the cost of a case, and streaming."""

import time
import tracemalloc
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

import numpy as np

import cfdiag
from bench import protocols
from bench.clips import diagnosed, labels, recordings, trained
from bench.common import Row, best_time, run_sections
from bench.protocols import Clip, balanced_accuracy, cut_all
from cfdiag.datasets import simulate

SHOTS = 5
ORDERS = 5
STREAM_RATE = 25600


def new_conditions() -> Iterator[Row]:
    """From two conditions, the other eight one at a time, in several random orders."""
    early, late = protocols.early_and_late()
    finals, drops, answered = [], [], []
    for seed in range(ORDERS):
        rng = np.random.default_rng(seed)
        first, *rest = rng.permutation(sorted({clip.label for clip in early} - {"normal"}))
        known = ["normal", first]
        model = trained([clip for clip in early if clip.label in known])
        best = _recalls(model, late, known)
        for label in rest:
            own = [clip for clip in early if clip.label == label]
            _ingest(model, [own[at] for at in rng.choice(len(own), SHOTS, replace=False)])
            known.append(label)
            now = _recalls(model, late, known)
            drops.append(max(best[old] - now[old] for old in best))
            best = {one: max(now[one], best.get(one, 0)) for one in known}
        finals.append(np.mean(list(now.values())))
        answered.append(100 * diagnosed(model, late)["answered"].mean())
    yield "Two conditions, then eight ingested: all ten", _mean_and_worst(finals), "99%"
    yield "The most that an old condition lost on the way", f"{max(drops):.2f} points", 0.5
    yield "Clips answered at the end, not `unknown`", _mean_and_worst(answered), ""


def against_retraining() -> Iterator[Row]:
    """Five test clips a condition are ingested, or added to a new fit. The rest are scored."""
    for protocol in protocols.new_load, protocols.new_rig:
        scores = []
        for train, test in protocol():
            given, rest = _few_of_each(test)
            model = trained(train)
            models = model, _ingest(deepcopy(model), given), trained(train + given)
            scores.append([balanced_accuracy(rest, m.predict(recordings(rest))) for m in models])
        figure = "{:.2f}% before, {:.2f}% ingested, {:.2f}% retrained"
        yield f"`{protocol.__name__}`", figure.format(*np.mean(scores, axis=0)), "within 1 point"


def cost() -> Iterator[Row]:
    """On 2,048-point clips and one thread."""
    conditions = protocols.ten_conditions()
    clips = cut_all(conditions, 100, 2048)
    given, truth = recordings(clips, named=True), labels(clips)
    model = cfdiag.Diagnoser(n_jobs=1)
    fit = best_time(lambda: model.fit(given, truth), 3)
    refit = best_time(model.refit, 3)
    yield "`fit` and `refit` of 4,000 clips", f"{fit:.2f} s and {refit:.2f} s", ""

    rng = np.random.default_rng(0)

    def unseen(count: int) -> list[Clip]:
        """Clips from random places, at random gains so that no two are the same case."""
        chosen = [conditions[at] for at in rng.integers(len(conditions), size=count)]
        starts = [rng.integers(len(clip.signal) - 2048) for clip in chosen]
        return [
            replace(clip, signal=clip.signal[at : at + 2048] * rng.uniform(0.99, 1.01))
            for clip, at in zip(chosen, starts, strict=True)
        ]

    def one_more(then_diagnose: bool = False) -> float:
        times = []
        for clip in unseen(200):
            one, start = recordings([clip], named=True), time.perf_counter()
            model.partial_fit(one, [clip.label])
            if then_diagnose:
                model.diagnose(one)
            times.append(time.perf_counter() - start)
        return float(np.median(times))

    model = trained(clips[::4], n_jobs=1)
    small = one_more()
    figure = f"{1e3 * small:.2f} ms, 1/{refit / small:.0f} of the refit"
    yield "`partial_fit` of one clip, after 1,000 cases", figure, "1/100"
    for _ in range(99):
        _ingest(model, unseen(1000))
    yield "The same after 100,000 cases", f"{1e3 * one_more():.2f} ms", "the same"
    yield "With the first `diagnose` after it", f"{1e3 * one_more(True):.2f} ms", ""


def streaming() -> Iterator[Row]:
    """One simulated channel at 25.6 kHz with speed and bearing, on one thread."""
    machine = {"machines": 1, "rate": STREAM_RATE}
    model = cfdiag.Diagnoser(n_jobs=1).fit(*simulate(per_condition=8, random_state=0, **machine))
    [live], _ = simulate(
        conditions="normal", per_condition=1, duration=60, random_state=1, **machine
    )
    about = {name: getattr(live, name) for name in ("rpm", "bearing", "teeth", "machine")}
    stream = cfdiag.Stream(model, STREAM_RATE, **about)

    def play(size: int) -> None:
        for start in range(0, len(live.signal), size):
            stream.push(live.signal[start : start + size])

    for size in 256, 1024, 4096, 25600, 256000:
        speed = live.duration / best_time(lambda size=size: play(size))
        yield f"Streaming in chunks of {size:,} samples", f"{speed:.0f} times real time", 500
    tracemalloc.start()
    peaks = []
    for minutes in 1, 20:
        for _ in range(minutes):
            play(4096)
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
    tracemalloc.stop()
    yield (
        "Its peak memory, after 1 and 21 minutes",
        "{:.1f} and {:.1f} MB".format(*peaks),
        "constant",
    )


def _ingest(model: cfdiag.Diagnoser, clips: list[Clip]) -> cfdiag.Diagnoser:
    return model.partial_fit(recordings(clips, named=True), labels(clips))


def _recalls(model: cfdiag.Diagnoser, clips: list[Clip], known: list[str]) -> dict[str, float]:
    clips = [clip for clip in clips if clip.label in known]
    named, truth = model.predict(recordings(clips)), labels(clips)
    return {label: 100 * np.mean(named[truth == label] == label) for label in known}


def _few_of_each(clips: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    """`SHOTS` clips of each condition at random, and the rest."""
    rng, truth = np.random.default_rng(0), labels(clips)
    places = (np.flatnonzero(truth == label) for label in dict.fromkeys(truth))
    chosen = {at for own in places for at in rng.choice(own, SHOTS, replace=False)}
    rest = [clip for at, clip in enumerate(clips) if at not in chosen]
    return [clips[at] for at in sorted(chosen)], rest


def _mean_and_worst(percents: list[float]) -> str:
    return f"{np.mean(percents):.2f}% (worst order {min(percents):.2f}%)"


if __name__ == "__main__":
    sections = new_conditions, against_retraining, cost, streaming
    run_sections(__doc__, ["Check", "Measured", "Target"], sections)
