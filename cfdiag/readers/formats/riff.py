"""Checks the length in a WAV file's header, which libsndfile believes without a check.

A recorder writes the sizes last, so after a power cut they are zero, or those of an earlier save.
"""

import re
from typing import BinaryIO, Literal, NamedTuple

_SIZE_UNKNOWN = 2**32 - 1  # RF64 and recorders that cannot seek back write this size.
_CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
_TAGS = (b"LIST", b"ID3", b"id3 ", b"TAG")  # These are known by name, even if they are cut short.


class _Dialect(NamedTuple):
    """Describes how one variant of RIFF lays out the header of a chunk."""

    name_bytes: int
    size_bytes: int
    counted_header_bytes: int  # Wave64 counts a chunk's header in the chunk's size.
    alignment: int
    order: Literal["little", "big"] = "little"


_DIALECTS = {
    b"RIFF": _Dialect(4, 4, 0, 2),
    b"RF64": _Dialect(4, 4, 0, 2),
    b"RIFX": _Dialect(4, 4, 0, 2, "big"),
    b"riff": _Dialect(16, 8, 24, 8),  # Wave64
}


class Extent(NamedTuple):
    """Says where the samples start, and whether the file is shorter or longer than stated."""

    start: int
    is_cut: bool = False
    has_extra_samples: bool = False


def extent_of(file: BinaryIO, frames: int, frame_bytes: int | None) -> Extent:
    """Compare a file with its header's count of `frames`. Compressed frames have no fixed size."""
    end = file.seek(0, 2)
    file.seek(0)
    dialect = _DIALECTS.get(file.read(4))
    if dialect is None:
        return Extent(0)
    head = dialect.name_bytes + dialect.size_bytes
    start = head + dialect.name_bytes
    while True:
        name, size = _chunk_at(file, start, dialect)
        start += head
        if name.startswith(b"data") or start > end:
            break
        start += max(size, 0) + -size % dialect.alignment
    if start > end or end < start + size < start + _SIZE_UNKNOWN:
        return Extent(start, is_cut=start <= end)
    stop = start + (frames * frame_bytes if frame_bytes else max(size, 0))
    ends = {stop, stop + -stop % dialect.alignment, start + size + -size % dialect.alignment}
    ends_as_stated = end - stop < head or any(
        _is_trailer(file, at, end, dialect) for at in ends if at < end
    )
    return Extent(start, has_extra_samples=not ends_as_stated)


def _chunk_at(file: BinaryIO, at: int, dialect: _Dialect) -> tuple[bytes, int]:
    file.seek(at)
    head = file.read(dialect.name_bytes + dialect.size_bytes)
    return head[:4], int.from_bytes(
        head[dialect.name_bytes :], dialect.order
    ) - dialect.counted_header_bytes


def _is_trailer(file: BinaryIO, at: int, end: int, dialect: _Dialect) -> bool:
    """Tell whether a chunk or a tag starts here, or nothing but zero padding follows."""
    name, size = _chunk_at(file, at, dialect)
    if name.startswith(_TAGS) or (_CHUNK_NAME.fullmatch(name) and 0 <= size <= end - at):
        return True
    file.seek(at)
    return not any(block.strip(b"\0") for block in iter(lambda: file.read(2**20), b""))
