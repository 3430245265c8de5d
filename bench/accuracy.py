"""Accuracy on the protocols: cfdiag's scorecard, and its peers'."""

import argparse
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bench import peers
from bench.clips import diagnosed, labels, recordings, trained
from bench.common import Row, print_table
from bench.protocols import PROTOCOLS, Clip, Split, balanced_accuracy


class Target(NamedTuple):
    accuracy: float
    answered: float
    wrong: float


TARGETS = {
    "vsf_paper": Target(99.97, 98, 0.5),
    "cf_paper": Target(99.7, 98, 0.5),
    "gearbox": Target(99.6, 95, 0.5),
    "three_shot": Target(99.5, 95, 0.5),
    "new_load": Target(99.4, 93, 0.5),
    "noise": Target(96, 80, 1),
    "new_speed": Target(91, 72, 3),
    "new_bearing": Target(90, 72, 2),
    "new_rig": Target(98, 80, 1),
    "fan_new_load": Target(99.5, 93, 0.5),
    "fan_new_bearing": Target(72, 55, 2),
    "one_speed": Target(99.5, 80, 0.5),
    "unlabelled_speeds": Target(72, 35, 5),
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


def verdicts(train: list[Clip], test: list[Clip]) -> pd.DataFrame:
    """A built-in name that is true of a finer label, as `inner` is of `inner-7`, is no answer."""
    table, taught = diagnosed(trained(train), test), {clip.label for clip in train}
    words = {"bearing": ("inner", "outer", "ball"), "gear": ("fault", "tooth")}
    coarser = [
        name not in {*taught, truth} and any(w in truth for w in words.get(name, [name[:8]]))
        for name, truth in zip(table["condition"].fillna("none"), table["truth"], strict=True)
    ]
    return table.assign(answered=table["answered"] & ~np.array(coarser))


def scorecard(names: list[str]) -> Iterator[Row]:
    yield "Protocol", "Accuracy", "Answered", "Wrong", "Faults called normal", "Calibration error"
    for name in names:
        splits, target = list(PROTOCOLS[name]()), TARGETS[name]
        tables = [verdicts(*split) for split in splits]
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
            train = [clip for clip in train if clip.label is not None]
            taught, tried = (peers.signals(clips, train[0]) for clips in (train, test))
            models = (make().fit(taught, labels(train).astype(str)) for make in present.values())
            scores.append([balanced_accuracy(test, model.predict(tried)) for model in models])
        yield f"`{name}`", *(f"{score:.2f}" for score in np.mean(scores, axis=0))


def main() -> None:
    tables = {"scorecard": scorecard, "peers": peer_accuracy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("names", nargs="*", metavar="PROTOCOL", help=", ".join(PROTOCOLS))
    arguments = parser.parse_args()
    rows = tables[arguments.table](arguments.names or list(PROTOCOLS))
    print_table([str(cell) for cell in next(rows)], rows)


if __name__ == "__main__":
    main()
