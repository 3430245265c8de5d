"""Repeats both papers' experiments, prints their tables and draws their figures.

Rounding differs between processors and steers L-BFGS, so the last digits can differ.
"""

import argparse
from pathlib import Path

from bench.common import has_data, parse_names
from bench.papers import collaborative, network
from bench.papers.shared import Options

SECTIONS = {
    section.__name__: section
    for section in (
        network.bearings,
        network.gearbox,
        network.motor,
        network.share,
        network.tuning,
        collaborative.grid,
        collaborative.columns,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.papers", description=__doc__)
    parser.add_argument("--trials", type=int, default=20, help="the most that a section runs")
    parser.add_argument(
        "--figures", type=Path, help="their folder: docs/figures by default, with the real data"
    )
    args = parse_names(parser, "section", SECTIONS)
    if args.trials < 2:
        parser.error("a deviation needs at least 2 trials")
    figures = args.figures or (Path("docs/figures") if has_data() else None)
    for name in args.names:
        print(f"## {SECTIONS[name].__doc__} (`{name}`)\n", flush=True)
        SECTIONS[name](Options(args.trials, figures))


if __name__ == "__main__":
    main()
