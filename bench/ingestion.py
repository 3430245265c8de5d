"""Compares ingesting cases with retraining, and times a live stream."""

import tracemalloc
from collections.abc import Iterator
from copy import deepcopy

import numpy as np

import cfdiag
from bench import protocols
from bench.clips import Clip, diagnosed, labels, recordings, trained
from bench.common import Row, best_time, run_sections
from bench.protocols import TITLES, balanced_accuracy
from cfdiag.datasets import simulate

CLIPS_A_CONDITION = 5
SHUFFLES = 5
STREAM_RATE = 25600


def new_conditions() -> Iterator[Row]:
    """Teach two conditions, then ingest the other eight one at a time, in random orders."""
    early, late = protocols.early_and_late()
    finals, drops, answered = [], [], []
    for seed in range(SHUFFLES):
        rng = np.random.default_rng(seed)
        first, *rest = rng.permutation(sorted({clip.label for clip in early} - {"normal"}))
        known = ["normal", first]
        model = trained([clip for clip in early if clip.label in known])
        best = _recalls(model, late, known)
        for label in rest:
            pool = [clip for clip in early if clip.label == label]
            _ingest(
                model, [pool[at] for at in rng.choice(len(pool), CLIPS_A_CONDITION, replace=False)]
            )
            known.append(label)
            now = _recalls(model, late, known)
            drops.append(max(best[old] - now[old] for old in best))
            best = {name: max(now[name], best.get(name, 0)) for name in known}
        finals.append(np.mean(list(now.values())))
        answered.append(100 * diagnosed(model, late)["answered"].mean())
    yield "Accuracy with two conditions taught and eight ingested", _mean_and_worst(finals)
    yield "The most that an old condition lost on the way", f"{max(drops):.2f} points"
    yield "Clips answered at the end, not `unknown`", _mean_and_worst(answered)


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
        yield f"{TITLES[protocol.__name__]}: accuracy", figure.format(*np.mean(scores, axis=0))


def streaming() -> Iterator[Row]:
    """Stream one simulated channel at 25.6 kHz with speed and bearing, on one thread."""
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
        yield (
            f"A live channel at 25.6 kHz, in chunks of {size:,} samples",
            f"{speed:.0f} times real time",
        )
    tracemalloc.start()
    peaks = []
    for minutes in 1, 20:
        for _ in range(minutes):
            play(4096)
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
    tracemalloc.stop()
    yield "The stream's peak memory, after 1 and 21 minutes", "{:.1f} and {:.1f} MB".format(*peaks)


def _ingest(model: cfdiag.Diagnoser, clips: list[Clip]) -> cfdiag.Diagnoser:
    return model.partial_fit(recordings(clips, named=True), labels(clips))


def _recalls(model: cfdiag.Diagnoser, clips: list[Clip], known: list[str]) -> dict[str, float]:
    clips = [clip for clip in clips if clip.label in known]
    named, truth = model.predict(recordings(clips)), labels(clips)
    return {label: 100 * np.mean(named[truth == label] == label) for label in known}


def _few_of_each(clips: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Return a few random clips of each condition, and the rest."""
    rng, truth = np.random.default_rng(0), labels(clips)
    places = (np.flatnonzero(truth == label) for label in dict.fromkeys(truth))
    chosen = {at for pool in places for at in rng.choice(pool, CLIPS_A_CONDITION, replace=False)}
    rest = [clip for at, clip in enumerate(clips) if at not in chosen]
    return [clips[at] for at in sorted(chosen)], rest


def _mean_and_worst(percents: list[float]) -> str:
    return f"{np.mean(percents):.2f}% (worst order {min(percents):.2f}%)"


if __name__ == "__main__":
    sections = new_conditions, against_retraining, streaming
    run_sections(__doc__, ["Check", "Measured"], sections)
