"""Runs the `cfdiag` command.

The modules here import the library inside their functions, so that `--help` answers at once.
"""

import gc
import io
import os
import sys
from typing import NoReturn

from cfdiag.cli.app import run
from cfdiag.threads import may_fork


def main() -> NoReturn:
    """Run the command line, and exit the process with its code."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write redirected output in the local code page.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # Imports make objects that live to the end. Searching them for garbage only takes time.
    gc.set_threshold(200_000)
    may_fork.set(sys.platform == "linux")
    code = run()
    gc.freeze()
    _discard_unwritable_output()
    sys.exit(code)


def _discard_unwritable_output() -> None:
    """Keep Python from retrying a full or closed stream at exit, which gives exit code 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
