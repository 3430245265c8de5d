"""Reads the start time and the step that each segment of a TDMS file states.

npTDMS keeps only the last value of a property, so this walks the segments' metadata, as laid out
in National Instruments' "TDMS File Format Internal Structure". It reads no samples.
"""

import io
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

_LEAD_IN_BYTES = 28
_HAS_METADATA, _NEW_LIST, _BIG_ENDIAN = 1 << 1, 1 << 2, 1 << 6
_NO_DATA, _AS_BEFORE = 0xFFFFFFFF, 0
_DAQMX_SCALER_BYTES = {0x1269: 20, 0x126A: 17}
_STRING, _TIMESTAMP = 0x20, 0x44
_STRUCT_FORMATS = dict(enumerate("bhiqBHIQfd", 1)) | {0x19: "f", 0x1A: "d", 0x21: "?"}
_STRUCT_FORMATS |= {_TIMESTAMP: "16s", 0x08000C: "8s", 0x10000D: "16s"}  # The last two are complex.
_TIMING_PROPERTIES = {b"wf_increment", b"wf_start_time", b"wf_start_offset"}

Timing = dict[str, Any]


class _Index(NamedTuple):
    """Describes a channel's share of each chunk. DAQmx channels all lie in the shared bytes."""

    values: int
    private_bytes: int = 0
    shared_bytes: int = 0


class _Segment(NamedTuple):
    lists_channels_anew: bool
    byte_order: str
    metadata: bytes
    data_bytes: int


class _Object(NamedTuple):
    path: str
    has_data: bool
    raw_index: _Index | None
    timing: Timing


def timing_by_channel(file: BinaryIO) -> dict[str, list[tuple[int, Timing]]]:
    """Map each channel's path to the timing properties written for it, by sample index.

    The result is empty if no channel's timing ever changes.
    """
    segments = list(_segments(file))
    if sum(b"wf_" in segment.metadata for segment in segments) < 2:
        return {}
    distinct = {(segment.byte_order, segment.metadata) for segment in segments if segment.metadata}
    parsed = {key: list(_objects(*key)) for key in distinct}
    stated = {
        (item.path, name, value)
        for objects in parsed.values()
        for item in objects
        for name, value in item.timing.items()
    }
    if len(stated) == len({(path, name) for path, name, _ in stated}):
        return {}
    written = defaultdict(list)
    samples: Counter[str] = Counter()
    known: dict[str, _Index] = {}
    active: dict[str, _Index] = {}
    for is_new_list, order, metadata, data_bytes in segments:
        active = {} if is_new_list else active
        for path, has_data, index, timing in parsed.get((order, metadata), ()):
            if timing:
                written[path].append((samples[path], timing))
            if index:
                known[path] = index
            if has_data:
                active[path] = known[path]
            else:
                active.pop(path, None)
        chunk = sum(index.private_bytes for index in active.values())
        chunk += max((index.shared_bytes for index in active.values()), default=0)
        for path, index in active.items() if chunk else ():
            samples[path] += index.values * data_bytes // chunk
    return written


def _segments(file: BinaryIO) -> Iterator[_Segment]:
    end, at = file.seek(0, 2), 0
    while at + _LEAD_IN_BYTES <= end:
        file.seek(at)
        lead_in = file.read(_LEAD_IN_BYTES)
        flags = int.from_bytes(lead_in[4:8], "little")
        order = ">" if flags & _BIG_ENDIAN else "<"
        size, metadata_bytes = struct.unpack(f"{order}QQ", lead_in[12:])
        size = min(size, end - at - _LEAD_IN_BYTES)  # A writer that crashed left the size unset.
        if metadata_bytes > size:
            return
        metadata = file.read(metadata_bytes) if flags & _HAS_METADATA else b""
        yield _Segment(bool(metadata and flags & _NEW_LIST), order, metadata, size - metadata_bytes)
        at += _LEAD_IN_BYTES + size


def _objects(order: str, metadata: bytes) -> Iterator[_Object]:
    stream = io.BytesIO(metadata)

    def take(form: str) -> Any:
        return struct.unpack(order + form, stream.read(struct.calcsize(order + form)))

    def text() -> bytes:
        return stream.read(*take("I"))

    for _ in range(*take("I")):
        path, (index_header,), index, timing = text(), take("I"), None, {}
        if index_header not in (_NO_DATA, _AS_BEFORE):
            kind, _, count = take("IIQ")
            if index_header in _DAQMX_SCALER_BYTES:
                stream.seek(take("I")[0] * _DAQMX_SCALER_BYTES[index_header], 1)
                index = _Index(count, shared_bytes=count * sum(take(f"{take('I')[0]}I")))
            elif kind == _STRING:
                index = _Index(count, *take("Q"))
            else:
                index = _Index(
                    count, count * struct.calcsize(order + _STRUCT_FORMATS.get(kind, ""))
                )
        for _ in range(*take("I")):
            name, (kind,) = text(), take("I")
            value = text() if kind == _STRING else take(_STRUCT_FORMATS[kind])[0]
            if name in _TIMING_PROPERTIES:
                timing[name.decode()] = (
                    _timestamp_seconds(value, order) if kind == _TIMESTAMP else value
                )
        yield _Object(path.decode(errors="replace"), index_header != _NO_DATA, index, timing)


def _timestamp_seconds(stamp: bytes, order: str) -> float:
    """Return seconds since 1904, to half a microsecond."""
    return int.from_bytes(stamp, "big" if order == ">" else "little", signed=True) / 2**64
