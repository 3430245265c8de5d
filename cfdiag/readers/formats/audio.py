"""WAV and FLAC, through libsndfile. Integer samples are scaled to ±1."""

from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import soundfile

from cfdiag.readers import limits
from cfdiag.readers.contents import Clock, Contents, Series


def scan(path: Path, stack: ExitStack) -> Contents:
    raw = stack.enter_context(path.open("rb", buffering=0))
    start, size = raw.read(8), raw.seek(0, 2)
    sound = stack.enter_context(soundfile.SoundFile(path))
    limits.check_samples(sound.frames)
    limits.check_bytes(sound.frames * sound.channels * 4)

    @cache
    def load() -> np.ndarray:
        return sound.read(dtype="float32", always_2d=True)

    clock = Clock(float(sound.samplerate))
    series = [
        Series(str(at + 1), sound.frames, load, column=at, named=False, clock=clock, timed=True)
        for at in range(sound.channels)
    ]
    # libsndfile reads a cut file without a word. Recorders that stream write a size of 2³² - 1.
    promised = int.from_bytes(start[4:], "little")
    is_cut = start.startswith(b"RIFF") and size < promised < 2**32 - 1
    return Contents(series, ["the file is shorter than its header says"] if is_cut else [])
