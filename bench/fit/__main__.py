"""Fits the weights and thresholds, and scores the plant's protocols with each rig left out."""

import argparse
import json
import os
from collections.abc import Sequence
from functools import cache

import pandas as pd

from bench import plant
from bench.common import HOW_TO_GET_DATA, parse_names, print_table
from bench.fit import combs, rises
from cfdiag.fitted import FITTED, FITTED_FILE

_SAME_RIG = {"cwru_fan": "cwru", "ims1": "ims"}
# `mixed_fleet` tests all rigs at once, so none can be left out.
_PROTOCOLS = [name for name in plant.PROTOCOLS if name != "mixed_fleet"]


def orders_and_teeth(source: str) -> str:
    return _SAME_RIG.get(source, source)


def fit(bags: Sequence[combs.Bag], examined: pd.DataFrame, left_out: str = "") -> dict[str, object]:
    """Return the fitted numbers, and leave them in `FITTED` too."""
    vars(FITTED).update(
        combs.fitted([bag for bag in bags if orders_and_teeth(bag.rig) != left_out])
    )
    vars(FITTED).update(rises.fitted(examined[examined["rig"].map(orders_and_teeth) != left_out]))
    return dict(vars(FITTED))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="save the fit in cfdiag/fitted.json")
    parser.add_argument("--rigs", action="store_true", help="show each rig's figures too")
    arguments = parse_names(parser, "protocol", _PROTOCOLS)
    if arguments.write and not os.environ.get("CFDIAG_DATA"):
        parser.error(f"--write needs the real data sets, so nothing is written. {HOW_TO_GET_DATA}")
    bags = combs.bags()
    vars(FITTED).update(combs.fitted(bags))  # the weights decide which combs a baseline had
    examined = rises.examinations()
    numbers = fit(bags, examined)
    print_table(["Name in fitted.json", "Fitted to all rigs"], numbers.items())
    if arguments.write:
        FITTED_FILE.write_text(json.dumps(numbers, indent=1) + "\n", "utf-8")

    without = cache(lambda rig: fit(bags, examined, rig))

    def as_a_new_rig(trial: plant.Trial) -> pd.DataFrame:
        vars(FITTED).update(without(orders_and_teeth(trial.source)))
        return plant.with_cfdiag(trial)

    print("Below, each rig is scored with numbers that were fitted without it.")
    plant.report(arguments.names, as_a_new_rig, arguments.rigs)


if __name__ == "__main__":
    main()
