"""Reads NumPy's NPY and NPZ files. Headers are read first, and pickled arrays are never loaded."""

import math
import zipfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from cfdiag.errors import InputError
from cfdiag.readers import limits
from cfdiag.readers.contents import Contents
from cfdiag.readers.formats.arrays import Array, contents_of


def scan(path: Path, stack: ExitStack) -> Contents:
    file = stack.enter_context(path.open("rb"))
    if not file.peek(2).startswith(b"PK"):
        contents = contents_of(_arrays("", file, path.stat().st_size))
        for series in contents.series:  # The fields of one table were recorded together.
            series.group = ""
        return contents
    archive = stack.enter_context(zipfile.ZipFile(file))
    arrays: dict[str, Array] = {}
    for member in archive.infolist():
        if member.filename.endswith(".npy"):
            stream = stack.enter_context(archive.open(member))
            arrays |= _arrays(member.filename.removesuffix(".npy"), stream, member.file_size)
    return contents_of(arrays)


def _arrays(name: str, stream: IO[bytes], size: int) -> dict[str, Array]:
    """Return the array in `stream`, or an array for each of its fields."""
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)

    @cache
    def load() -> np.ndarray:
        needed = math.prod(shape) * dtype.itemsize
        limits.check_bytes(needed)
        if needed > size:
            raise InputError(f"is cut short: {size:,} bytes of {needed:,}; export it again")
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)

    def field(key: str) -> Array:
        return Array(shape + dtype[key].shape, dtype[key].base, lambda: load()[key])

    if dtype.names:
        return {f"{name}.{key}".lstrip("."): field(key) for key in dtype.names}
    return {name: Array(shape, dtype, load)}
