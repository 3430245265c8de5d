"""Prints messages and progress.

Control characters in names and labels are escaped, so that they cannot steer the terminal.
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from cfdiag.errors import BaselineWarning, InputWarning
from cfdiag.labels import printable

Progress = Callable[[int, int], None]

_LOG_INTERVAL_SECONDS = 10
_MAX_LISTED = 20
_COMPILING = (
    "Compiling numeric kernels for this computer. It takes up to 20 s. "
    "If every run does it, set NUMBA_CACHE_DIR to a writable folder."
)
_CLI_REMEDIES = {
    "give each recording its point": "give --point, or a manifest with points",
    "with channel": "with --channel",
    "give the rate in Hz": "give the rate in Hz, with --rate or in a manifest",
    "or use Bearing.from_geometry": "as in bpfo=3.58,bpfi=5.42,bsf=2.36,ftf=0.4",
}


def say(line: str = "") -> None:
    """Print a line of the command's result on stdout."""
    click.echo(printable(line))


def remark(line: str) -> None:
    """Print a line that is not part of the result on stderr."""
    with suppress(OSError):  # A failed stderr cannot be reported, and harms no work.
        # A progress bar replaces sys.stderr, so it is looked up on each call.
        print(printable(line), file=sys.stderr, flush=True)


def warn(line: str) -> None:
    remark(f"Warning: {line}")


def print_error(message: str) -> None:
    _print_indented("Error", message)


def _print_indented(kind: str, message: str) -> None:
    first, *further = with_cli_options(message).split("\n")
    remark(f"{kind}: {first}")
    for line in further:
        remark(f"  {line.strip()}")


def with_cli_options(message: str) -> str:
    """Reword the remedy in a library message, so that it names command-line options."""
    for in_python, typed in _CLI_REMEDIES.items():
        message = message.replace(in_python, typed)
    return message


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[object]) -> str:
    texts = [str(name) for name in names]
    rest = len(texts) - _MAX_LISTED
    return ", ".join(texts[:_MAX_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")


@contextmanager
def working(activity: str) -> Iterator[Progress]:
    """Show long work on stderr: as a bar on a terminal, and as an occasional line in a log."""
    with (_progress_bar if sys.stderr.isatty() else _progress_log)(activity) as progress:
        from cfdiag.jit import on_first_compile

        with on_first_compile(lambda: remark(_COMPILING)), plain_warnings():
            yield progress


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show cfdiag's warnings without a source line, and never raise them as errors."""
    show_others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if issubclass(category, BaselineWarning | InputWarning):
            _print_indented("Warning", str(message))
        else:
            show_others(message, category, *place, **more)

    with warnings.catch_warnings(action="default", category=BaselineWarning):
        warnings.simplefilter("default", InputWarning)
        warnings.showwarning = show
        yield


@contextmanager
def _progress_bar(activity: str) -> Iterator[Progress]:
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn(activity, markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[count]}"),
        bars.TimeRemainingColumn(),
    )
    # Redrawing by itself would take a thread, and a process with threads cannot fork safely.
    console = Console(stderr=True)
    with bars.Progress(*columns, console=console, transient=True, auto_refresh=False) as bar:
        task = bar.add_task(activity, total=None, count="")

        def advance(done: int, total: int) -> None:
            # Fitting follows the last recording, so the bar must not look finished.
            bar.update(task, completed=done, total=total * 1.02, count=f"{done:,}/{total:,}")
            bar.refresh()

        yield advance


@contextmanager
def _progress_log(activity: str) -> Iterator[Progress]:
    last = time.monotonic()

    def advance(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _LOG_INTERVAL_SECONDS:
            last = time.monotonic()
            remark(f"{activity}: {done:,} of {total:,}")

    yield advance
