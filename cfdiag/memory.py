"""Keeping the allocator from handing each batch's arrays back to the system."""

import ctypes
import sys
from contextlib import suppress
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_LARGEST_REUSED = 32 * 2**20


@cache
def prime_allocator() -> None:
    """Free one large, untouched block. glibc then keeps smaller ones for reuse, unless told not to.

    Fresh pages for every batch cost half as much time again.
    """
    bytes(_LARGEST_REUSED - 2**20)


@cache
def reuse_freed_memory() -> None:
    """Set, for this process, the thresholds that glibc's own would at most grow to.

    Below them, every batch pays for fresh pages. Dask starts its workers with them fixed at 64 kB
    and 128 kB, which doubles the time of a diagnosis.
    """
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):  # another C library
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED)
            mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_REUSED)
