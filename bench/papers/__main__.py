"""Reproduce both papers: `python -m bench.papers [SECTION ...]` prints tables and draws figures.

Rounding differs between processors and steers L-BFGS, so the last digits can differ.
"""

import argparse
from pathlib import Path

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
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--trials", type=int, default=20, help="the most that a section runs")
    parser.add_argument("--figures", type=Path, default=Path("docs/figures"), help="their folder")
    args = parser.parse_args()
    if unknown := [name for name in args.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}; choose from {', '.join(SECTIONS)}")
    if args.trials < 2:
        parser.error("a deviation needs at least 2 trials")
    for name in args.sections or SECTIONS:
        print(f"## {name}: {SECTIONS[name].__doc__}\n", flush=True)
        SECTIONS[name](Options(args.trials, args.figures))


if __name__ == "__main__":
    main()
