"""Repeats the experiments of the paper on variant sparse filtering with back-propagation."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.manifold import TSNE

from bench import protocols
from bench.clips import Clip
from bench.common import print_table, say_left_out
from bench.papers import figures
from bench.papers.shared import (
    BASELINE,
    Options,
    baseline,
    labels,
    percent_right,
    signals,
    spread,
)
from bench.protocols import Split
from cfdiag import VSFBP

METHODS = {
    "Sparse filtering": {"variant": False, "fine_tune": False},
    "Variant sparse filtering (VSF)": {"fine_tune": False},
    "VSF-BP": {},
}
INPUTS = {"Spectra as they are": {"power": 1, "normalize": False}, "Default scaling": {}}
SHARES = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3)
SHARE_TRIALS = 5


def spectra(clips: list[Clip]) -> np.ndarray:
    """Return the magnitudes of the first half of each clip's FFT."""
    return np.abs(np.fft.rfft(signals(clips)))[:, :-1]


def compare(splits: Iterable[Split]) -> pd.DataFrame:
    """Print each method's accuracy, and give default VSF-BP's confusion counts."""
    scores = defaultdict(list)
    truth, named = [], []
    for trial, (train, test) in enumerate(splits):
        taught, asked = spectra(train), spectra(test)
        for method, settings in METHODS.items():
            for inputs, scaling in INPUTS.items():
                net = VSFBP(random_state=trial, **settings, **scaling).fit(taught, labels(train))
                predicted = net.predict(asked)
                scores[method, inputs].append(percent_right(test, predicted))
                if not settings and not scaling:
                    truth.extend(labels(test))
                    named.extend(predicted)
        scores[BASELINE, None].append(percent_right(test, baseline(train, test)))

    def tuning_gain(inputs: str) -> str:
        gains = np.subtract(
            scores["VSF-BP", inputs], scores["Variant sparse filtering (VSF)", inputs]
        )
        error = gains.std(ddof=1) / len(gains) ** 0.5
        record = f"{(gains > 0).sum()} trials better, {(gains < 0).sum()} worse"
        return f"{gains.mean():+.3f} (standard error {error:.3f}; {record})"

    rows = [[method, *(spread(scores[method, inputs]) for inputs in INPUTS)] for method in METHODS]
    rows.append(["Gain from fine-tuning", *map(tuning_gain, INPUTS)])
    rows.append([BASELINE, "", spread(scores[BASELINE, None])])
    print_table([f"Accuracy, %, {trial + 1} trials", *INPUTS], rows)
    return pd.crosstab(np.array(truth), np.array(named))


def bearings(options: Options) -> None:
    """Sparse filtering and its variants on ten bearing conditions, as in the paper's table 2"""
    counts = compare(protocols.vsf_paper(options.trials))
    print_table(["True condition, by the name given", *counts.columns], counts.itertuples())


def gearbox(options: Options) -> None:
    """The same methods on five gearbox states, with two clips each to train on"""
    compare(protocols.gearbox(min(options.trials, 11)))  # 22 clips a state make 11 pairs


def motor(options: Options) -> None:
    """The same methods on a motor's conditions at five speeds, from one axis"""
    records = protocols.records("adi_motor")  # they sit on an offset, which would dwarf the rest
    centred = [replace(clip, signal=clip.signal - clip.signal.mean(axis=0)) for clip in records]
    clips = protocols.cut_all(centred, 10, 1200)
    compare(protocols.at_random(clips, 0.2, 0.8, min(options.trials, 10)))


def share(options: Options) -> None:
    """Accuracy against the share of clips trained on"""
    clips = protocols.cut_all(protocols.ten_conditions(), 100, 1200)
    trials = min(options.trials, SHARE_TRIALS)
    scores = {name: np.empty((len(SHARES), trials)) for name in ("VSF-BP", BASELINE)}
    for row, part in enumerate(SHARES):
        for trial, (train, test) in enumerate(protocols.at_random(clips, part, 1 - part, trials)):
            net = VSFBP(random_state=trial).fit(spectra(train), labels(train))
            scores["VSF-BP"][row, trial] = percent_right(test, net.predict(spectra(test)))
            scores[BASELINE][row, trial] = percent_right(test, baseline(train, test))
    rows = [[name, *map(spread, table)] for name, table in scores.items()]
    print_table([f"Accuracy, %, {trials} trials", *(f"{part:.0%}" for part in SHARES)], rows)


def tuning(options: Options) -> None:
    """The filters and the features, before and after fine-tuning"""
    train, test = next(protocols.vsf_paper())
    nets = {
        moment: VSFBP(fine_tune=tuned, random_state=0).fit(spectra(train), labels(train))
        for moment, tuned in (("Before fine-tuning", False), ("After fine-tuning", True))
    }
    weights = {moment: net.filters_[:, :-1] for moment, net in nets.items()}
    before, after = weights.values()
    moved = np.linalg.norm(after - before, axis=1) / np.linalg.norm(before, axis=1)
    row = "A filter's change, over its length", f"{np.median(moved):.1%}", f"{moved.max():.1%}"
    print_table(["Fine-tuning", "Median", "Most"], [row])
    if options.figures is None:
        say_left_out("The figures are left out, as those in docs/ show real data: give --figures.")
        return
    order = np.argsort(moved)
    chosen = {"The median filter": order[len(order) // 2], "The filter that moves most": order[-1]}
    figures.weights(weights, chosen, train[0].rate, options.figures)

    shown = test[:1000]
    maps = {
        moment: TSNE(random_state=0).fit_transform(net.transform(spectra(shown)))
        for moment, net in nets.items()
    }
    figures.feature_maps(maps, labels(shown), options.figures)
