"""The `cfdiag` command. Its modules import the library late, so that `--help` is instant."""

import gc
import io
import sys
from typing import NoReturn

from cfdiag.cli.app import run
from cfdiag.memory import reuse_freed_memory


def main() -> NoReturn:
    """Run the command line as the whole of this process."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Imports make objects that live to the end. Searching them for garbage only takes time.
    gc.set_threshold(200_000)
    reuse_freed_memory()
    code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)
