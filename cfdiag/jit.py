"""How every numba kernel is compiled."""

import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event

Kernel = Callable[..., Any]

_config: Any = numba.config  # its settings are made at import, where mypy does not see them


def kernel(**flags: Any) -> Callable[[Kernel], Kernel]:
    """Compile a serial kernel that releases the GIL, and cache it where a folder is writable.

    Kernels run on thread pools, never with `parallel=True`, whose threading layers do not survive
    a fork or two calling threads. numba notices changes to a kernel's own file alone, so keep its
    helpers and its `fastmath` flags there.
    """

    def compile_lazily(function: Kernel) -> Kernel:
        options = {"nogil": True, "error_model": "numpy", **flags}
        if _has_home() or _config.CACHE_DIR or os.access(Path(__file__).parent, os.W_OK):
            with suppress(RuntimeError):  # numba found none of its usual folders writable
                return numba.njit(cache=True, **options)(function)
        with suppress(OSError, RuntimeError), _caching_in(_private_folder()):
            return numba.njit(cache=True, **options)(function)
        return numba.njit(**options)(function)

    return compile_lazily


@contextmanager
def on_first_compile(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` once if a kernel has to be compiled, and not if all come from the cache."""
    pending = [notify]

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            if pending:  # numba compiles under one lock
                pending.pop()()

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


def _has_home() -> bool:
    """Without one, numba would cache in a folder called `~` wherever the program is run."""
    return os.path.expanduser("~") != "~"  # noqa: PTH111  # Path.expanduser raises instead


def _private_folder() -> Path:
    """A temporary folder that nobody else can write to or swap: cached kernels are code."""
    if not hasattr(os, "getuid"):
        raise PermissionError("there is no telling who owns a folder")
    folder = Path(tempfile.gettempdir(), f"cfdiag-kernels-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    own, above = folder.lstat(), folder.parent.stat()
    is_private = stat.S_ISDIR(own.st_mode) and own.st_uid == os.getuid() and not own.st_mode & 0o077
    is_fixed = above.st_mode & stat.S_ISVTX or not above.st_mode & 0o022
    if not (is_private and is_fixed and above.st_uid in (0, os.getuid())):
        raise PermissionError(f"{folder} is open to other users")
    return folder


@contextmanager
def _caching_in(folder: Path) -> Iterator[None]:
    usual, _config.CACHE_DIR = _config.CACHE_DIR, str(folder)
    try:
        yield
    finally:
        _config.CACHE_DIR = usual
