"""Compiles every numba kernel with the same options and cache."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba.core import event

Kernel = Callable[..., Any]


def kernel(**flags: Any) -> Callable[[Kernel], Kernel]:
    """Compile a serial kernel that releases the GIL, and cache it where a folder is writable.

    Kernels run on thread pools, never with `parallel=True`, whose threading layers do not survive
    a fork or two calling threads. numba notices changes to a kernel's own file alone, so keep its
    helpers and its `fastmath` flags there.

    The cache is in the first writable of `NUMBA_CACHE_DIR`, the package and the user's cache
    folder.
    """

    def compile_lazily(function: Kernel) -> Kernel:
        options = {"nogil": True, "error_model": "numpy", **flags}
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # numba found no folder to write to, as in a read-only install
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
