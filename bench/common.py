"""Gives every benchmark the data folder, the optional peers, a clock, arguments and tables."""

import argparse
import importlib
import os
import sys
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from types import ModuleType

Row = Sequence[object]
Section = Callable[[], Iterable[Row]]

HOW_TO_GET_DATA = 'Set CFDIAG_DATA to their folder: see "The data" in docs/benchmarks.md.'
_NO_DATA = (
    "The real data sets are left out, and simulated input stands in for them. "
    f"These figures say nothing of real machines. {HOW_TO_GET_DATA}"
)
_notices: set[str] = set()


def say_left_out(notice: str) -> None:
    """Tell the user, once, what a benchmark leaves out and how to get it."""
    if notice not in _notices:
        _notices.add(notice)
        print(notice, file=sys.stderr, flush=True)


def has_data() -> bool:
    """Say whether there are real data. If not, `print_table` calls every later row simulated."""
    if os.environ.get("CFDIAG_DATA"):
        return True
    say_left_out(_NO_DATA)
    return False


def data_folder() -> Path:
    if not os.environ.get("CFDIAG_DATA"):
        sys.exit(f"This needs the real data sets. {HOW_TO_GET_DATA}")
    return Path(os.environ["CFDIAG_DATA"])


def peer(name: str, extra: str = "bench") -> ModuleType | None:
    """Import an optional module, or say which of cfdiag's extras installs it and return None."""
    try:
        return importlib.import_module(name)
    except ImportError:
        package = name.partition(".")[0]
        say_left_out(f'{package} is not installed, so it is left out: pip install ".[{extra}]"')
        return None


def best_time(work: Callable[[], object], repeats: int = 5, warm_up: bool = True) -> float:
    """Return the seconds that the fastest of several calls took."""
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def parse_names(
    parser: argparse.ArgumentParser,
    kind: str,
    choices: Collection[str],
    default: Iterable[str] | None = None,
) -> argparse.Namespace:
    """Parse a command line that ends in any of the `choices`, which become its `names`."""
    parser.add_argument("names", nargs="*", metavar=kind.upper(), help=", ".join(choices))
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in choices]:
        parser.error(f"no {kind} is called {unknown[0]}; choose from {', '.join(choices)}")
    arguments.names = arguments.names or list(default or choices)
    return arguments


def run_sections(
    description: str | None,
    header: Sequence[str],
    sections: Sequence[Section],
    only_if_named: Sequence[Section] = (),
) -> None:
    """Print one table from the sections that the command line names, or else from `sections`."""
    by_name = {section.__name__: section for section in (*sections, *only_if_named)}
    parser = argparse.ArgumentParser(description=description)
    names = parse_names(parser, "section", by_name, [each.__name__ for each in sections]).names
    print_table(header, (row for name in names for row in by_name[name]()))


def print_table(header: Sequence[str], rows: Iterable[Row]) -> None:
    """Print each row as soon as it is measured, and say in it if it rests on stand-in data."""
    rows = iter(rows)
    first = list(islice(rows, 1))  # so that most notices come above the table
    print(markdown_table(header, []))
    for title, *cells in chain(first, rows):
        print(_line([f"Simulated: {title}" if _NO_DATA in _notices else title, *cells]), flush=True)
    print(flush=True)


def markdown_table(header: Sequence[str], rows: Iterable[Row]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(map(_line, lines))


def _line(cells: Row) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"
