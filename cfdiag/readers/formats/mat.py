"""Reads MATLAB files: up to version 7 through SciPy, and 7.3, which is HDF5, through h5py."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from cfdiag.errors import InputError, importing
from cfdiag.readers import limits
from cfdiag.readers.contents import Contents, loader_of
from cfdiag.readers.formats import testlab
from cfdiag.readers.formats.arrays import Array, contents_of

_HEADER_BYTES = 128
_COMPRESSED = 15  # miCOMPRESSED


def scan(path: Path, stack: ExitStack) -> Contents:
    file = stack.enter_context(path.open("rb"))
    header = file.read(_HEADER_BYTES)
    if header[-4:] in (b"\x00\x02IM", b"\x02\x00MI"):
        with importing("reading MATLAB 7.3", "h5py"):
            import h5py

        root = stack.enter_context(h5py.File(file, "r"))
        return _contents(dict(_hdf5_arrays("", root, root)))

    with importing("reading MAT", "scipy"):
        from scipy.io import loadmat

    order = {b"IM": "<", b"MI": ">"}.get(header[-2:])  # Version 4 has no byte-order mark.
    limits.check_bytes(_unpacked_size(file, order) if order else path.stat().st_size)
    file.seek(0)
    variables = loadmat(file, simplify_cells=True)
    named = {name: value for name, value in variables.items() if not name.startswith("__")}
    return _contents(dict(_arrays("", named)))


def _contents(arrays: dict[str, Array]) -> Contents:
    contents = contents_of(arrays)
    testlab.annotate(contents, arrays)
    return contents


def _unpacked_size(file: BinaryIO, order: str) -> int:
    """Add up the sizes in the variables' tags, because SciPy must load a struct to size it."""
    end, at, total = file.seek(0, 2), _HEADER_BYTES, 0
    while at + 8 <= end:
        file.seek(at)
        kind, size = struct.unpack(f"{order}II", file.read(8))
        at += 8 + size
        if at > end:
            raise InputError(f"is cut short: {end:,} bytes of at least {at:,}; copy it again")
        if kind == _COMPRESSED:
            tag = zlib.decompressobj().decompress(file.read(min(size, 1024)), 8)
            size = struct.unpack(f"{order}II", tag)[1]
        total += size
    return total


def _child_name(name: str, key: object) -> str:
    return f"{name}.{key}" if name else str(key)


def _arrays(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    if hasattr(value, "_fieldnames"):  # SciPy does not simplify a struct in a cell matrix.
        value = {key: getattr(value, key) for key in value._fieldnames}
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.flat)
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _arrays(_child_name(name, key), item)
    elif isinstance(value, np.ndarray | np.generic | int | float | str):
        array = np.asarray(value)
        if not array.dtype.names:  # Arrays with fields are objects of MATLAB classes.
            yield name, Array(array.shape, array.dtype, loader_of(array))


def _hdf5_arrays(name: str, node: Any, root: Any) -> Iterator[tuple[str, Array]]:
    import h5py

    if isinstance(node, h5py.Group):
        for key in () if "MATLAB_sparse" in node.attrs else node:
            # A link could lead to another file.
            if not key.startswith("#") and isinstance(node.get(key, getlink=True), h5py.HardLink):
                yield from _hdf5_arrays(_child_name(name, key), node[key], root)
    elif (
        node.external or node.is_virtual or {"MATLAB_empty", "MATLAB_object_decode"} & {*node.attrs}
    ):
        return
    elif h5py.check_ref_dtype(node.dtype):  # This is a cell array, or one field of a struct array.
        limits.check_bytes(node.nbytes)
        outer, _, field = name.rpartition(".")
        is_field = "MATLAB_class" not in node.attrs
        for at, reference in enumerate(node[()].flat, 1):
            inner = f"{outer}.{at}.{field}" if is_field else _child_name(name, at)
            yield from _hdf5_arrays(inner, root[reference], root)
    elif node.attrs.get("MATLAB_class") == b"char":
        if node.size < 100:  # A short text may be a unit.
            text = np.asarray("".join(map(chr, node[()].flat)))
            yield name, Array((), text.dtype, loader_of(text))
    else:
        dtype = np.dtype(complex) if node.dtype.names else node.dtype
        # MATLAB stores columns first, so HDF5 sees each matrix transposed.
        yield name, Array(node.shape[::-1], dtype, lambda: np.asarray(node[()]).T)
