"""The `cfdiag` command. Its modules import the library late, so that `--help` is instant."""

import gc
import io
import os
import sys
from typing import NoReturn

from cfdiag.cli.app import run
from cfdiag.threads import may_fork


def main() -> NoReturn:
    """Run the command line as the whole of this process."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            # On Windows, what is redirected would be in the local code page.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # Imports make objects that live to the end. Searching them for garbage only takes time.
    gc.set_threshold(200_000)
    may_fork.set(sys.platform == "linux")
    code = run()
    gc.freeze()
    _drop_unwritten()
    sys.exit(code)


def _drop_unwritten() -> None:
    """Python would try a full or closed stream again as it exits, and make the exit code 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
