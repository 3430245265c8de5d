"""Accuracy on the protocols: cfdiag's scorecard, its peers, and what each of its parts adds."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bench import peers
from bench.clips import diagnosed, labels, recordings, trained
from bench.common import Row, print_table
from bench.protocols import PROTOCOLS, Split, balanced_accuracy
from bench.verdicts import novelty_auroc, simulated_pairs
from cfdiag.columns import DEFAULT_FAMILIES


class Target(NamedTuple):
    accuracy: float
    answered: float
    wrong: float


TARGETS = {
    "vsf_paper": Target(99.97, 95, 0.5),
    "cf_paper": Target(99.7, 95, 0.5),
    "gearbox": Target(99.6, 90, 0.5),
    "three_shot": Target(99.5, 90, 0.5),
    "new_load": Target(99, 80, 1),
    "noise": Target(96, 80, 2),
    "new_speed": Target(88, 60, 5),
    "new_bearing": Target(82, 50, 5),
    "new_rig": Target(95, 70, 3),
}


def accuracy(splits: list[Split], **settings: Any) -> float:
    scores = [
        balanced_accuracy(test, trained(train, **settings).predict(recordings(test)))
        for train, test in splits
    ]
    return float(np.mean(scores))


def calibration_error(table: pd.DataFrame) -> float:
    """The gap between confidence and the share that is right, over ten equal bins."""
    confidence = table["confidence"].fillna(0)
    gaps = (confidence - table["right"]).groupby((confidence * 10).clip(upper=9).astype(int)).sum()
    return float(gaps.abs().sum() / len(table))


def scorecard(names: list[str]) -> Iterator[Row]:
    yield "Protocol", "Accuracy", "Answered", "Wrong", "Faults called normal", "Calibration error"
    for name in names:
        splits, target = list(PROTOCOLS[name]()), TARGETS[name]
        tables = [diagnosed(trained(train), test) for train, test in splits]
        answered, wrong, missed = 100 * np.mean([
            [
                table["answered"].mean(),
                (table["answered"] & ~table["right"]).mean(),
                (table["verdict"][table["truth"] != "normal"] == "normal").mean(),
            ]
            for table in tables
        ], axis=0)  # fmt: skip
        yield (
            f"`{name}`",
            f"{accuracy(splits):.2f} (≥ {target.accuracy})",
            f"{answered:.1f} (≥ {target.answered})",
            f"{wrong:.1f} (≤ {target.wrong})",
            f"{missed:.1f} (≤ 2)",
            f"{calibration_error(pd.concat(tables)):.3f}",
        )


def peer_accuracy(names: list[str]) -> Iterator[Row]:
    present = {name: make for name, make in peers.PEERS.items() if make() is not None}
    yield "Protocol", *present
    for name in names:
        scores = []
        for train, test in PROTOCOLS[name]():
            taught, tried = (peers.signals(clips, train[0]) for clips in (train, test))
            models = (make().fit(taught, labels(train).astype(str)) for make in present.values())
            scores.append([balanced_accuracy(test, model.predict(tried)) for model in models])
        yield f"`{name}`", *(f"{score:.2f}" for score in np.mean(scores, axis=0))


def ablation(names: list[str]) -> Iterator[Row]:
    every = [list(PROTOCOLS[name]()) for name in names]
    variants: dict[str, dict[str, Any]] = {
        "The defaults": {},
        **{
            f"Without `{family}`": {"columns": [f for f in DEFAULT_FAMILIES if f != family]}
            for family in DEFAULT_FAMILIES
        },
        "With `vsf`": {"vsf": True},
        "`wavelet` alone": {"columns": ["wavelet"]},
        "Without noise regimes": {"noise_regimes": False},
        "Rank 1: hardly any factors": {"rank": 1},
    }
    yield "Variant", *(f"`{name}`" for name in names), "Novelty AUROC", "Simulated pairs"
    one_load = next(PROTOCOLS["new_load"]())
    for title, settings in variants.items():
        others = (
            f"{novelty_auroc(one_load, **settings):.3f}",
            f"{100 * simulated_pairs(3, **settings):.0f}",
        )
        yield title, *(f"{accuracy(splits, **settings):.1f}" for splits in every), *others
    for title, blank in {"No bearing given": "orders", "No rpm given": "rpm"}.items():
        yield title, *(f"{accuracy(_without(blank, splits)):.1f}" for splits in every), "", ""


def _without(fact: str, splits: list[Split]) -> list[Split]:
    def blanked(clips: list) -> list:
        return [replace(clip, **{fact: None}) for clip in clips]

    return [(blanked(train), blanked(test)) for train, test in splits]


def main() -> None:
    tables = {"scorecard": scorecard, "peers": peer_accuracy, "ablation": ablation}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("names", nargs="*", metavar="PROTOCOL", help=", ".join(PROTOCOLS))
    arguments = parser.parse_args()
    rows = tables[arguments.table](arguments.names or list(PROTOCOLS))
    print_table([str(cell) for cell in next(rows)], rows)


if __name__ == "__main__":
    main()
