"""Repeats the collaborative-filtering paper's experiment, and joins both papers' columns."""

from collections import defaultdict

import numpy as np

import cfdiag
from bench import protocols
from bench.clips import Clip
from bench.common import print_table
from bench.papers.shared import (
    BASELINE,
    Options,
    baseline,
    labels,
    percent_right,
    signals,
    spread,
)
from cfdiag.papers.collaborative import PaperDiagnoser

TRIALS = 5


def recordings(clips: list[Clip]) -> list[cfdiag.Recording]:
    """Give only the signals and their rate, as the papers have them."""
    return [cfdiag.Recording(clip.signal, clip.rate) for clip in clips]


def grid(options: Options) -> None:
    """Collaborative filtering on four bearing conditions, by rank and regularization"""
    trials = min(options.trials, TRIALS)
    methods = {"Test clips inside the factorization": True, "Test clips added after the fit": False}
    scores, grids, chosen = defaultdict(list), defaultdict(list), defaultdict(list)
    for trial, (train, validation, test) in enumerate(three_way_splits(trials)):
        for name, joint in methods.items():
            model = PaperDiagnoser(joint=joint, random_state=trial)
            model.fit(signals(train), labels(train), (signals(validation), labels(validation)))
            scores[name].append(percent_right(test, model.predict(signals(test))))
            grids[name].append(model.grid_)
            chosen[name].append(f"({model.rank_}, {model.regularization_:g})")
        scores[BASELINE].append(percent_right(test, baseline(train, test)))
    for name, tables in grids.items():
        mean = 100 * sum(tables) / trials
        print(f"{name}: mean validation accuracy, %\n")
        rows = [
            [f"Rank {rank}", *(f"{score:.1f}" for score in row)] for rank, row in mean.iterrows()
        ]
        print_table(["Regularization", *(f"{value:g}" for value in mean.columns)], rows)
    rows = [
        [name, spread(found), f"{max(found):.2f}", ", ".join(chosen[name])]
        for name, found in scores.items()
    ]
    print_table(
        [
            f"Test accuracy, %, {trials} splits",
            "Mean",
            "Best split",
            "Chosen rank and regularization",
        ],
        rows,
    )


def three_way_splits(trials: int) -> list[tuple[list[Clip], list[Clip], list[Clip]]]:
    """Return `cf_paper`'s splits, each with the unused fifth of the clips to validate on."""
    normal, _, *faulty = protocols.cwru()
    chosen = [normal, *(clip for clip in faulty if clip.position in (None, 6))]
    splits = protocols.at_random(protocols.cut_all(chosen, 10, 12000), 0.8, 0.2, trials)
    return [(known[: -len(test)], known[-len(test) :], test) for known, test in splits]


def columns(options: Options) -> None:
    """Wavelet columns with and without learnt VSF-BP columns, on ten bearing conditions"""
    trials = min(options.trials, TRIALS)
    scores, errors = defaultdict(list), defaultdict(int)
    for train, test in protocols.vsf_paper(trials):
        answers = {}
        for name, vsf in ("Wavelet columns", False), ("Wavelet and VSF-BP columns", True):
            model = cfdiag.Diagnoser(columns=["wavelet"], vsf=vsf, random_state=0)
            answers[name] = model.fit(recordings(train), labels(train)).predict(recordings(test))
        answers[BASELINE] = baseline(train, test)
        for name, predicted in answers.items():
            scores[name].append(percent_right(test, predicted))
            errors[name] += int(np.sum(predicted != labels(test)))
    rows = [[name, spread(scores[name]), errors[name]] for name in scores]
    print_table([f"{trials} trials", "Accuracy, %", f"Errors in {trials * len(test):,}"], rows)
