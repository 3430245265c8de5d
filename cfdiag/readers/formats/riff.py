"""Whether a WAV file's header tells the truth about its length. libsndfile believes it.

A recorder writes the sizes last, so after a power cut they are zero, or those of an earlier save.
"""

import re
from typing import BinaryIO, Literal, NamedTuple

_STREAMED = 2**32 - 1  # the size written by recorders that cannot go back, and in RF64
_CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
_TAGS = (b"LIST", b"ID3", b"id3 ", b"TAG")  # known by name, so they may be cut short


class _Dialect(NamedTuple):
    """The bytes of a chunk's name and size, and the bytes of its own head that the size counts."""

    name: int
    size: int
    counted: int
    alignment: int
    order: Literal["little", "big"] = "little"


_DIALECTS = {
    b"RIFF": _Dialect(4, 4, 0, 2),
    b"RF64": _Dialect(4, 4, 0, 2),
    b"RIFX": _Dialect(4, 4, 0, 2, "big"),
    b"riff": _Dialect(16, 8, 24, 8),  # Wave64
}


class Extent(NamedTuple):
    """Where the samples start, and whether the file ends before or after the header's end."""

    start: int
    is_cut: bool = False
    runs_on: bool = False


def extent_of(file: BinaryIO, frames: int, frame_bytes: int | None) -> Extent:
    """`frames` is the count that libsndfile took from the header; packed ones have no size."""
    end = file.seek(0, 2)
    file.seek(0)
    dialect = _DIALECTS.get(file.read(4))
    if dialect is None:
        return Extent(0)
    head = dialect.name + dialect.size
    start = head + dialect.name
    while True:
        name, size = _chunk_at(file, start, dialect)
        start += head
        if name.startswith(b"data") or start > end:
            break
        start += max(size, 0) + -size % dialect.alignment
    if start > end or end < start + size < start + _STREAMED:
        return Extent(start, is_cut=start <= end)
    stop = start + (frames * frame_bytes if frame_bytes else max(size, 0))
    ends = {stop, stop + -stop % dialect.alignment, start + size + -size % dialect.alignment}
    is_over = end - stop < head or any(
        _is_trailer(file, at, end, dialect) for at in ends if at < end
    )
    return Extent(start, runs_on=not is_over)


def _chunk_at(file: BinaryIO, at: int, dialect: _Dialect) -> tuple[bytes, int]:
    file.seek(at)
    head = file.read(dialect.name + dialect.size)
    return head[:4], int.from_bytes(head[dialect.name :], dialect.order) - dialect.counted


def _is_trailer(file: BinaryIO, at: int, end: int, dialect: _Dialect) -> bool:
    """Whether a chunk or tag starts here, or only zeros that fill the space set aside."""
    name, size = _chunk_at(file, at, dialect)
    if name.startswith(_TAGS) or (_CHUNK_NAME.fullmatch(name) and 0 <= size <= end - at):
        return True
    file.seek(at)
    return not any(block.strip(b"\0") for block in iter(lambda: file.read(2**20), b""))
