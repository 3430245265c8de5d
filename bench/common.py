"""What every benchmark needs: the data folder, a clock, optional peers and a table."""

import argparse
import importlib
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType

Row = Sequence[object]


@cache
def has_data() -> bool:
    """Whether there are real data. If not, it says so once."""
    if not os.environ.get("CFDIAG_DATA"):
        print("CFDIAG_DATA is not set, so real data are left out.", file=sys.stderr)
    return bool(os.environ.get("CFDIAG_DATA"))


def data_folder() -> Path:
    if not os.environ.get("CFDIAG_DATA"):
        sys.exit("Set CFDIAG_DATA to the folder of real recordings (see docs/benchmarks.md).")
    return Path(os.environ["CFDIAG_DATA"])


def best_time(work: Callable[[], object], repeats: int = 5, warm_up: bool = True) -> float:
    """Seconds of the fastest of several calls."""
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peer(name: str) -> ModuleType | None:
    """A peer's module, or None with a message when it is not installed."""
    try:
        return importlib.import_module(name)
    except ImportError:
        print(f"{name} is not installed, so it is skipped.", file=sys.stderr)
        return None


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(map(_line, lines))


def run_sections(
    description: str | None, header: Sequence[str], sections: Sequence[Callable[[], Iterable[Row]]]
) -> None:
    """Print one table from the sections named on the command line, or from all."""
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(by_name))
    names = parser.parse_args().sections or list(by_name)
    if unknown := set(names) - by_name.keys():
        parser.error(f"no section is called {', '.join(sorted(unknown))}")
    print_table(header, (row for name in names for row in by_name[name]()))


def print_table(header: Sequence[str], rows: Iterable[Row]) -> None:
    """Each row as soon as it is measured."""
    print(markdown_table(header, []))
    for row in rows:
        print(_line(row), flush=True)


def _line(cells: Row) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"
