"""Reads and writes model files: a JSON header, arrays and a checksum (docs/model-file.md)."""

import hashlib
import json
import math
import os
import re
import struct
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from cfdiag.atomic import replacing
from cfdiag.errors import FileError, InputError

State = dict[str, Any]
"""Nested dicts and lists of JSON values and numeric arrays."""

Model = TypeVar("Model")

MAGIC = b"\x89CFDIAG\n"
VERSION = 3
_PREFIX = struct.Struct("<8sIQQ")  # magic, version, header bytes, array bytes
_DIGEST_BYTES = hashlib.sha256().digest_size
_ALIGNMENT = 64
_NUMERIC_KINDS = "biuf"
_FLOAT16_INFINITY = 0x7C00  # shifting it left drops the sign
_ARRAY = "$array"
_KIND = re.compile(rb'{"kind": "(\w+)"')


def write(path: str | os.PathLike[str], kind: str, state: State) -> bytes:
    """Save a model's state atomically, and give its checksum. `kind` names its class."""
    blocks: list[Any] = []
    size = 0

    def set_aside(value: Any) -> Any:
        nonlocal size
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.kind not in _NUMERIC_KINDS:
            raise InputError(f"a {type(value).__name__} cannot be saved in a model file: {value!r}")
        array = np.asarray(value, value.dtype.newbyteorder("<"), order="C")
        entry = {"dtype": array.dtype.str, "shape": array.shape, "offset": size}
        padding = bytes(-array.nbytes % _ALIGNMENT)
        blocks.extend([array.reshape(-1).view(np.uint8), padding])
        size += array.nbytes + len(padding)
        return {_ARRAY: entry}

    header = json.dumps({"kind": kind, "state": state}, default=set_aside).encode()
    header += b" " * (-(_PREFIX.size + len(header)) % _ALIGNMENT)
    digest = hashlib.sha256()
    with replacing(path) as file:
        for block in _PREFIX.pack(MAGIC, VERSION, len(header), size), header, *blocks:
            digest.update(block)
            file.write(block)
        file.write(digest.digest())
    return digest.digest()


def checksum_of(path: str | os.PathLike[str]) -> bytes | None:
    """As the file states it, which tells one version from another. None if there is no model."""
    with suppress(OSError):
        if Path(path).is_file() and is_model(path):
            with Path(path).open("rb") as file:
                file.seek(-_DIGEST_BYTES, os.SEEK_END)
                return file.read()
    return None


def read(path: str | os.PathLike[str], builders: Mapping[str, Callable[[State], Model]]) -> Model:
    """Restore a model with the builder for its kind, or say why the file is refused."""
    content, header_end = _verified(path)

    def take_array(entry: dict[str, Any]) -> Any:
        if _ARRAY not in entry:
            return entry
        dtype, shape, offset = (entry[_ARRAY][key] for key in ("dtype", "shape", "offset"))
        if np.dtype(dtype).kind not in _NUMERIC_KINDS or min([offset, *shape]) < 0:
            raise InputError(f"an array of type {dtype} and shape {shape} is not allowed")
        return np.frombuffer(content, dtype, math.prod(shape), header_end + offset).reshape(shape)

    try:
        header = json.loads(content[_PREFIX.size : header_end].tobytes(), object_hook=take_array)
        if header["kind"] not in builders:
            raise InputError(f"it holds a {header['kind']}, not a {' or '.join(builders)}")
        return builders[header["kind"]](header["state"])
    except KeyError as error:
        raise FileError(f"{path}: not a usable model: {error} is missing") from error
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError, RecursionError) as e:
        raise FileError(f"{path}: not a usable model: {e}") from e


def kind_of(path: str | os.PathLike[str]) -> str | None:
    """The class of a model, by the start of its header alone. None if there is no model."""
    with suppress(OSError):
        if Path(path).is_file() and is_model(path):
            with Path(path).open("rb") as file:
                found = _KIND.match(file.read(_PREFIX.size + _ALIGNMENT), _PREFIX.size)
            return found[1].decode() if found else None
    return None


def is_model(path: str | os.PathLike[str]) -> bool:
    """Whether a file begins as a model file does."""
    try:
        with Path(path).open("rb") as file:
            return file.read(len(MAGIC)) == MAGIC
    except OSError:
        return False


def checked(array: Any, dtype: Any, *shape: int | None, missing: bool = False) -> np.ndarray:
    """A loaded array, once it has the expected type and shape (None: any length) and is finite."""
    if not isinstance(array, np.ndarray) or array.dtype != dtype or array.ndim != len(shape):
        raise InputError(f"expected a {len(shape)}-D array of {np.dtype(dtype)}")
    if any(want not in (None, have) for want, have in zip(shape, array.shape, strict=True)):
        raise InputError(f"an array has shape {array.shape}, where {shape} is expected")
    if array.dtype.kind == "f" and (
        _has_infinity(array) or (not missing and np.isnan(array).any())
    ):
        raise InputError("an array holds values that are not finite")
    return array


def _has_infinity(array: np.ndarray) -> bool:
    if array.dtype == np.float16:  # NumPy has no fast arithmetic on these, so test their bits
        return bool((array.view(np.uint16) << 1 == _FLOAT16_INFINITY << 1).any())
    return bool(np.isinf(array).any())


def _verified(path: str | os.PathLike[str]) -> tuple[np.ndarray, int]:
    """A file's bytes up to its checksum, and where its arrays start."""
    try:
        with Path(path).open("rb") as file:
            prefix = file.read(_PREFIX.size)
            if not prefix.startswith(MAGIC):
                raise FileError(f"{path}: not a cfdiag model file")
            if len(prefix) < _PREFIX.size:
                raise FileError(f"{path}: truncated: only {len(prefix)} bytes are left")
            _, version, header_bytes, array_bytes = _PREFIX.unpack(prefix)
            if version > VERSION:
                raise FileError(
                    f"{path}: has format {version}, newer than this cfdiag's {VERSION}; "
                    "upgrade cfdiag to open it"
                )
            expected = _PREFIX.size + header_bytes + array_bytes + _DIGEST_BYTES
            found = os.fstat(file.fileno()).st_size
            if found != expected:
                cause = "truncated" if found < expected else "corrupt"
                raise FileError(f"{path}: {cause}: {found:,} bytes, not {expected:,}")
            file.seek(0)
            content = np.fromfile(file, np.uint8)
    except OSError as error:
        raise FileError(f"{path}: cannot be read: {error.strerror or error}") from error
    content, digest = content[:-_DIGEST_BYTES], content[-_DIGEST_BYTES:]
    if hashlib.sha256(content.data).digest() != digest.tobytes():
        raise FileError(f"{path}: corrupt: its checksum does not match its content")
    return content, _PREFIX.size + header_bytes
