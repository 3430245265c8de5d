"""Reads WAV and FLAC through libsndfile. Integer samples are scaled to ±1."""

import io
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from cfdiag.errors import InputError
from cfdiag.readers import limits
from cfdiag.readers.contents import Clock, Contents, Series, loader_of
from cfdiag.readers.formats.riff import extent_of

_UNKNOWN_LENGTH = 2**63 - 1  # SF_COUNT_MAX
_BLOCK_FRAMES = 2**18
_SAMPLE_BYTES = {"PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_SAMPLE_BYTES |= {"ULAW": 1, "ALAW": 1}
_BITS = {"PCM_U8": 8, "PCM_S8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}


class _Stream(soundfile.SoundFile):
    """Stops soundfile from seeking, which fails at the end of a FLAC file of unknown length."""

    def seekable(self) -> bool:
        return False


def scan(path: Path, stack: ExitStack) -> Contents:
    try:
        # The path is passed as bytes, because soundfile cannot encode every name.
        sound = stack.enter_context(_Stream(path if sys.platform == "win32" else os.fsencode(path)))
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"has a header that cannot be read ({error.error_string}); export it again"
        ) from error
    bits = _BITS.get(sound.subtype, 0)
    if sound.frames == _UNKNOWN_LENGTH:
        samples = _read_to_end(sound)
        return Contents(_series(sound, len(samples), loader_of(samples)), bits=bits)
    file = stack.enter_context(path.open("rb"))
    width = _SAMPLE_BYTES.get(sound.subtype)
    extent = extent_of(file, sound.frames, width and width * sound.channels)
    notes = ["the file is shorter than its header says"] if extent.is_cut else []
    if extent.has_extra_samples:
        stated, sound = (
            sound.frames,
            stack.enter_context(_reopened_as_raw(sound, file, extent.start)),
        )
        notes = [f"its header counts {stated:,} samples, but {sound.frames:,} follow and were read"]
    _check_size(sound.frames, sound.channels)
    load = cache(lambda: _samples(sound))
    return Contents(_series(sound, sound.frames, load), notes, bits)


def _samples(sound: soundfile.SoundFile) -> np.ndarray:
    if sound.subtype == "PCM_16":  # NumPy scales these several times as fast as libsndfile.
        return sound.read(sound.frames, dtype="int16", always_2d=True) * np.float32(2**-15)
    return sound.read(sound.frames, dtype="float32", always_2d=True)


def _series(
    sound: soundfile.SoundFile, length: int, load: Callable[[], np.ndarray]
) -> list[Series]:
    clock = Clock(float(sound.samplerate))
    return [
        Series(
            str(at + 1), length, load, column=at, has_name=False, clock=clock, has_format_clock=True
        )
        for at in range(sound.channels)
    ]


def _reopened_as_raw(sound: soundfile.SoundFile, file: BinaryIO, start: int) -> soundfile.SoundFile:
    """Open everything from `start` on as raw samples, of the kind that the header names."""
    if sound.subtype not in _SAMPLE_BYTES:
        raise InputError("has a header that counts fewer samples than follow; export it again")
    frame_bytes = _SAMPLE_BYTES[sound.subtype] * sound.channels
    _check_size((file.seek(0, 2) - start) // frame_bytes, sound.channels)
    file.seek(0)
    order = "BIG" if file.read(4) == b"RIFX" else "LITTLE"
    file.seek(start)
    settings = sound.samplerate, sound.channels, sound.subtype, order, "RAW"
    return soundfile.SoundFile(io.BytesIO(file.read()), "r", *settings)


def _read_to_end(sound: soundfile.SoundFile) -> np.ndarray:
    blocks: list[np.ndarray] = []
    while not blocks or len(blocks[-1]) == _BLOCK_FRAMES:
        _check_size(len(blocks) * _BLOCK_FRAMES, sound.channels)
        blocks.append(sound.read(_BLOCK_FRAMES, dtype="float32", always_2d=True))
    return np.concatenate(blocks)


def _check_size(frames: int, channels: int) -> None:
    limits.check_samples(frames)
    limits.check_bytes(frames * channels * 4)
