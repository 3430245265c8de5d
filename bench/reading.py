"""Times `cfdiag.read` against the usual library for each file format."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile
from python_calamine import CalamineWorkbook
from scipy.io import loadmat, savemat

import cfdiag
from bench.common import Row, best_time, parse_names, peer, print_table

RATE = 25_600
AXES = ("x", "y", "z")
Library = Callable[[], Any] | None


def frame(signal: np.ndarray) -> pd.DataFrame:
    columns = {"time": np.arange(len(signal)) / RATE, **dict(zip(AXES, signal.T, strict=True))}
    return pd.DataFrame(columns)


def csv(path: Path, signal: np.ndarray) -> Library:
    np.savetxt(path, frame(signal), "%.6f", ",", header="time,x,y,z", comments="")
    return partial(pd.read_csv, path)


def xlsx(path: Path, signal: np.ndarray) -> Library:
    if not peer("openpyxl", "test"):
        return None
    frame(signal).to_excel(path, index=False)
    sheet = partial(CalamineWorkbook.get_sheet_by_index, index=0, load_merged_cells=False)
    return lambda: sheet(CalamineWorkbook.from_path(path)).to_python()


def audio(path: Path, signal: np.ndarray) -> Library:
    soundfile.write(path, signal / 8, RATE)
    return partial(soundfile.read, path, dtype="float32")


def npy(path: Path, signal: np.ndarray) -> Library:
    np.save(path, signal)
    return partial(np.load, path)


def npz(path: Path, signal: np.ndarray) -> Library:
    np.savez_compressed(path, **dict(zip(AXES, signal.T, strict=True)))
    return lambda: dict(np.load(path))


def mat(path: Path, signal: np.ndarray) -> Library:
    savemat(path, {"signal": signal, "fs": RATE}, do_compression=True)
    return partial(loadmat, path)


def mat73(path: Path, signal: np.ndarray) -> Library:
    import h5py

    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("signal", data=signal.T, compression="gzip")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return lambda: h5py.File(path)["signal"][()]


def parquet(path: Path, signal: np.ndarray) -> Library:
    if not (library := peer("pyarrow.parquet", "formats")):
        return None
    frame(signal).to_parquet(path)
    return lambda: [column.to_numpy() for column in library.read_table(path).columns]


def tdms(path: Path, signal: np.ndarray) -> Library:
    if not (library := peer("nptdms", "formats")):
        return None
    with library.TdmsWriter(path) as writer:
        for part in np.array_split(signal, max(1, len(signal) // RATE)):
            writer.write_segment(
                [
                    library.ChannelObject("run", axis, values, {"wf_increment": 1 / RATE})
                    for axis, values in zip(AXES, part.T, strict=True)
                ]
            )
    return lambda: [channel[:] for channel in library.TdmsFile.read(path)["run"].channels()]


def uff(path: Path, signal: np.ndarray) -> Library:
    if not (library := peer("pyuff", "formats")):
        return None
    nodes = {"rsp_node": 1, "ref_node": 0, "ref_dir": 0, "orddenom_spec_data_type": 0}
    fixed = {"type": 58, "binary": 1, "func_type": 1, "abscissa_spacing": 1, **nodes}
    fixed |= {"abscissa_spec_data_type": 17, "x": np.arange(len(signal)) / RATE}
    sets = [fixed | {"rsp_dir": at, "data": values} for at, values in enumerate(signal.T, 1)]
    noun = "datasets" if hasattr(library.UFF, "read_datasets") else "sets"  # renamed in 2.8
    getattr(library.UFF(str(path)), f"write_{noun}")(sets, mode="add")
    return lambda: getattr(library.UFF(str(path)), f"read_{noun}")()


def lvm(path: Path, signal: np.ndarray) -> Library:
    if not (library := peer("lvm_read", "formats")):
        return None
    header = "LabVIEW Measurement\t\nX_Columns\tOne\n\t\nChannels\t3\t\t\t\nX_Value\tx\ty\tz"
    np.savetxt(path, frame(signal), "%.6f", "\t", header=header, comments="")
    return partial(library.read, path, read_from_pickle=False, dump_file=False)


# Each format's writer, suffix and number of samples in the long file.
FORMATS = {
    "CSV": (csv, "csv", 1_000_000),
    "xlsx": (xlsx, "xlsx", 50_000),
    "WAV": (audio, "wav", 1_000_000),
    "FLAC": (audio, "flac", 1_000_000),
    "NPY": (npy, "npy", 1_000_000),
    "NPZ": (npz, "npz", 1_000_000),
    "MAT": (mat, "mat", 1_000_000),
    "MAT73": (mat73, "mat", 1_000_000),
    "Parquet": (parquet, "parquet", 1_000_000),
    "TDMS": (tdms, "tdms", 1_000_000),
    "UFF": (uff, "uff", 1_000_000),
    "LVM": (lvm, "lvm", 200_000),
}


def compare(name: str, write: Callable, suffix: str, samples: int, folder: Path) -> list[str]:
    path = folder / f"{name}-{samples}.{suffix}"
    library = write(path, np.random.default_rng(0).standard_normal((samples, len(AXES))))
    if library is None:
        return ["", "not installed", ""]
    ours = partial(cfdiag.read, path, rate=RATE)
    if ours().signal.shape != (samples, len(AXES)):
        sys.exit(f"{name} was misread")
    turns = [[best_time(work, 2, warm_up=False) for work in (ours, library)] for _ in range(3)]
    mine, theirs = np.min(turns, axis=0)
    return [f"{mine * 1e3:.2f}", f"{theirs * 1e3:.2f}", f"{mine / theirs:.2f}"]


def rows(names: list[str]) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            write, suffix, long = FORMATS[name]
            for samples in long, 10_000:
                yield name, f"{samples:,}", *compare(name, write, suffix, samples, Path(folder))


def main() -> None:
    names = parse_names(argparse.ArgumentParser(description=__doc__), "format", FORMATS).names
    header = "Format", "Samples", "cfdiag, ms", "Library, ms", "cfdiag over the library"
    print_table(header, rows(names))


if __name__ == "__main__":
    main()
