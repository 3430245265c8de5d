"""Scores cfdiag and its peers on the protocols with taught faults, in percent."""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bench import peers
from bench.clips import Clip, diagnosed, labels, recordings, trained
from bench.common import Row, parse_names, print_table
from bench.protocols import PROTOCOLS, TITLES, Split, balanced_accuracy


def accuracy(splits: list[Split], **settings: Any) -> float:
    scores = [
        balanced_accuracy(test, trained(train, **settings).predict(recordings(test)))
        for train, test in splits
    ]
    return float(np.mean(scores))


def calibration_error(table: pd.DataFrame) -> float:
    """Return the gap between confidence and the share that is right, over ten equal bins."""
    confidence = table["confidence"].fillna(0)
    gaps = (confidence - table["right"]).groupby((confidence * 10).clip(upper=9).astype(int)).sum()
    return float(gaps.abs().sum() / len(table))


def verdicts(train: list[Clip], test: list[Clip]) -> pd.DataFrame:
    """A true but coarser name than the taught one, such as `inner` for `inner-7`, is no answer."""
    table, taught = diagnosed(trained(train), test), {clip.label for clip in train}
    words = {"bearing": ("inner", "outer", "ball"), "gear": ("fault", "tooth")}
    coarser = [
        name not in {*taught, truth} and any(w in truth for w in words.get(name, [name[:8]]))
        for name, truth in zip(table["condition"].fillna("none"), table["truth"], strict=True)
    ]
    return table.assign(answered=table["answered"] & ~np.array(coarser))


def scorecard(names: list[str]) -> Iterator[Row]:
    yield (
        "Test", "Balanced accuracy", "Answered", "Answered wrongly", "Faults called normal",
        "Gap between confidence and accuracy",
    )  # fmt: skip
    for name in names:
        splits = list(PROTOCOLS[name]())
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
            f"{TITLES[name]} (`{name}`)",
            f"{accuracy(splits):.2f}",
            *(f"{percentage:.1f}" for percentage in (answered, wrong, missed)),
            f"{100 * calibration_error(pd.concat(tables)):.1f}",
        )


def peer_accuracy(names: list[str]) -> Iterator[Row]:
    present = {name: make for name, make in peers.PEERS.items() if make() is not None}
    yield "Test, by balanced accuracy", *present
    for name in names:
        scores = []
        for train, test in PROTOCOLS[name]():
            train = [clip for clip in train if clip.label is not None]
            taught, tried = (peers.signals(clips, train[0]) for clips in (train, test))
            models = (make().fit(taught, labels(train).astype(str)) for make in present.values())
            scores.append([balanced_accuracy(test, model.predict(tried)) for model in models])
        yield f"{TITLES[name]} (`{name}`)", *(f"{score:.2f}" for score in np.mean(scores, axis=0))


def main() -> None:
    tables = {"scorecard": scorecard, "peers": peer_accuracy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=tables, default="scorecard")
    arguments = parse_names(parser, "protocol", PROTOCOLS)
    rows = tables[arguments.table](arguments.names)
    print_table([str(cell) for cell in next(rows)], rows)


if __name__ == "__main__":
    main()
