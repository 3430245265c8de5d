"""Recognises a file's format, and opens the file with that format's module.

Each format's module is imported only when it is needed. Its `scan(path, stack)` lists the file's
series, and whatever it puts on `stack` stays open while they are loaded.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from cfdiag.errors import FileError, InputError, MissingExtraError, importing
from cfdiag.readers.contents import Contents
from cfdiag.readers.roles import assign_roles
from cfdiag.readers.spelling import legible


class Format(NamedTuple):
    name: str
    module: str
    suffixes: tuple[str, ...]
    magic: tuple[bytes, ...] = ()
    extra: str | None = None


TEXT = Format("text", "text", (".csv", ".tsv", ".txt", ".dat", ".asc", ".prn", ".tab"))
WORKBOOK = Format("Excel", "workbook", (".xlsx", ".xlsm", ".xls"), (b"PK\x03\x04",))
UFF = Format("UFF", "uff", (".uff", ".unv", ".uff58", ".ufb", ".buff", ".bunv"), (), "uff")
JSON = Format("JSON", "payload", (".json", ".jsonl", ".ndjson"))
FORMATS = (
    Format("WAV", "audio", (".wav", ".wave", ".w64", ".rf64"), (b"RIFF", b"RIFX", b"RF64")),
    Format("FLAC", "audio", (".flac",), (b"fLaC",)),
    Format("MAT", "mat", (".mat",), (b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT")),
    Format("NumPy", "npy", (".npy", ".npz"), (b"\x93NUMPY",)),
    Format("Parquet", "parquet", (".parquet", ".pq"), (b"PAR1",), "parquet"),
    UFF,
    Format("TDMS", "tdms", (".tdms",), (b"TDSm",), "tdms"),
    Format("LVM", "lvm", (".lvm",), (b"LabVIEW Measurement",), "lvm"),
    JSON,
    WORKBOOK,
    TEXT,
)
BY_SUFFIX = {suffix: kind for kind in FORMATS for suffix in kind.suffixes}
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
# UFF starts with a line of -1 and a line with the data set's number, six characters each.
_UFF_OPENING = re.compile(rb" {4}-1 *\r?\n(?: {4}\d\d| {3}\d{3}|  \d{4})(?:[bB]| *\r?\n)")


def format_of(path: Path) -> Format:
    """Return the format that the suffix names or, failing that, the one that the content shows."""
    if path.exists() and not path.is_file():
        raise InputError("is a folder, not a file" if path.is_dir() else "is not a regular file")
    with path.open("rb", buffering=0) as file:
        start = file.read(1024)
    if not start:
        raise InputError("is empty")
    if start.startswith(b"version https://git-lfs"):
        raise InputError("is a Git LFS pointer, not the data; fetch it with `git lfs pull`")
    kind = BY_SUFFIX.get(path.suffix.lower(), TEXT)
    if kind is WORKBOOK and not start.startswith((*WORKBOOK.magic, _OLD_WORKBOOK)):
        kind = TEXT  # Many programs give text this suffix, so that Excel opens it.
    if kind is TEXT and _is_uff(start):
        return UFF
    if kind is TEXT:
        return next((other for other in FORMATS if start.startswith(other.magic)), TEXT)
    return kind


def _is_uff(start: bytes) -> bool:
    """Tell UFF from a column of whole numbers that happens to begin in the same way."""
    opening = _UFF_OPENING.search(start)
    return bool(opening and re.search(rb"[A-Za-z]|\d +-?\d", start[opening.start() :]))


@contextmanager
def naming_file_in_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn any failure in the block into an error that names the file."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a path is needed, not a {type(path).__name__}")
    path = legible(str(path))
    try:
        yield
    except (FileError, MissingExtraError):
        raise
    except ImportError:  # A library may import others while it reads.
        with importing(f"reading {path}"):
            raise
    except InputError as error:
        raise FileError(f"{path}: {error}") from error
    except FileNotFoundError as error:
        raise FileError(f"{path}: no such file") from error
    except MemoryError as error:
        raise FileError(f"{path}: does not fit in memory; split it into smaller files") from error
    except Exception as error:  # The formats' libraries raise every kind of exception.
        if isinstance(error, OSError) and error.strerror:
            raise FileError(f"{path}: cannot be read: {error.strerror}") from error
        cause = str(error).strip() or type(error).__name__
        raise FileError(
            f"{path}: is damaged, cut short or not what its name says ({cause}); export it again"
        ) from error


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[tuple[str, Contents]]:
    """Yield the name of a file's format, and its series with their roles assigned."""
    with naming_file_in_errors(path), ExitStack() as stack:
        file = Path(path)
        kind = format_of(file)
        requirement = f"'cfdiag[{kind.extra}]'" if kind.extra else None
        with importing(f"reading {kind.name}, as in {legible(str(path))},", requirement):
            module = import_module(f"{__name__}.{kind.module}")
        contents = module.scan(file, stack)
        assign_roles(contents.series)
        yield kind.name, contents
