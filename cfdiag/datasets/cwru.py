"""Downloads the drive-end records of the Case Western Reserve University Bearing Data Center."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from cfdiag.atomic import replacing
from cfdiag.bearing import Bearing
from cfdiag.errors import FileError, InputError
from cfdiag.readers import Manifest, read_manifest

PUBLISHER = "https://engineering.case.edu/sites/default/files"
_MAX_FILE_BYTES = 2**26
_TIMEOUT_SECONDS = 60

# Each (label, defect diameter in mil, o'clock position) has records at 0, 1, 2 and 3 hp.
_RECORDS = {
    ("normal", 0, None): (97, 98, 99, 100),
    ("inner", 7, None): (105, 106, 107, 108),
    ("ball", 7, None): (118, 119, 120, 121),
    ("outer", 7, 6): (130, 131, 132, 133),
    ("outer", 7, 3): (144, 145, 146, 147),
    ("outer", 7, 12): (156, 158, 159, 160),
    ("inner", 14, None): (169, 170, 171, 172),
    ("ball", 14, None): (185, 186, 187, 188),
    ("outer", 14, 6): (197, 198, 199, 200),
    ("inner", 21, None): (209, 210, 211, 212),
    ("ball", 21, None): (222, 223, 224, 225),
    ("outer", 21, 6): (234, 235, 236, 237),
    ("outer", 21, 3): (246, 247, 248, 249),
    ("outer", 21, 12): (258, 259, 260, 261),
    ("inner", 28, None): (3001, 3002, 3003, 3004),
    ("ball", 28, None): (3005, 3006, 3007, 3008),
}
# These files hold variables that are numbered differently from the file.
_VARIABLE_NUMBERS = dict(zip(range(3001, 3009), (56, 57, 58, 59, 48, 49, 50, 51), strict=True))
_NOMINAL_RPM = (1797, 1772, 1750, 1730)
_SKF_6205 = Bearing(bpfo=3.5848, bpfi=5.4152, bsf=2.3568, ftf=0.3983)


def fetch_cwru(
    folder: str | os.PathLike[str] | None = None,
    *,
    records: Iterable[int] | None = None,
    url: str = PUBLISHER,
    progress: Callable[[int, int], None] | None = None,
) -> Manifest:
    """Download the CWRU records that are not in `folder` yet, and list them.

    There are 64: normal at 48 kHz, and ball, inner and outer race defects at 12 kHz, each at four
    loads. `severity` is the defect's diameter in mil, and `machine` names the physical bearing.
    The list is also saved in `folder`, as `manifest.csv` or, for some records, `selection.csv`.

    The speed is the file's, or the nominal one for the `load`, which is in hp. The index was
    compared with copies of 62 of the records; 98 and 100 were not among them.

    Args:
        folder: where the files are kept; by default, in the user's cache folder.
        records: the numbers of the files wanted, such as `[97, 105]`; by default, all.
        url: the address that `/105.mat` is appended to.
        progress: called after each file with the number done and the number wanted.
    """
    import pandas as pd
    from platformdirs import user_cache_path

    rows = _chosen_rows(records)
    place = user_cache_path("cfdiag") / "cwru" if folder is None else Path(folder)
    try:
        place.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"{place}: cannot be made a folder: {error.strerror}") from error
    for done, row in enumerate(rows, 1):
        row["rpm"] = _fetch(place / row["file"], url, row["channel"]) or row["rpm"]
        if progress:
            progress(done, len(rows))
    listing = place / ("manifest.csv" if records is None else "selection.csv")
    with replacing(listing) as file:
        file.write(pd.DataFrame(rows).convert_dtypes().to_csv(index=False).encode())
    return read_manifest(listing)


def _chosen_rows(records: Iterable[int] | None) -> list[dict[str, Any]]:
    known = dict(_index())
    wanted = list(known if records is None else dict.fromkeys(records))
    if not wanted or not known.keys() >= set(wanted):
        raise InputError(f"records is {wanted}; choose among {', '.join(map(str, known))}")
    return [known[number] for number in wanted]


def _index() -> Iterator[tuple[int, dict[str, Any]]]:
    for (label, size, position), numbers in _RECORDS.items():
        for load, number in enumerate(numbers):
            row = {
                "file": f"{number}.mat",
                "channel": f"X{_VARIABLE_NUMBERS.get(number, number):03}_DE_time",
                "rate": 12_000 if size else 48_000,
                "label": label,
                "severity": size,
                "machine": f"{label}-{size}" if size else label,
                "rpm": _NOMINAL_RPM[load],
                "load": load,
                "position": position,
            }
            # The 28 mil defects are in another maker's bearing, whose orders are not published.
            yield number, row | asdict(_SKF_6205 if size < 28 else Bearing())


def _fetch(path: Path, url: str, variable: str) -> float | None:
    """Download the record unless `path` already holds all of it, and return its stated speed."""
    with suppress(OSError, InputError):  # A missing or damaged file is downloaded.
        return _stated_rpm(path.read_bytes(), variable)
    address = f"{url.rstrip('/')}/{path.name}"
    try:
        with urlopen(address, timeout=_TIMEOUT_SECONDS) as response:
            data = response.read(_MAX_FILE_BYTES)
        rpm = _stated_rpm(data, variable)
    except (OSError, HTTPException, ValueError) as error:
        raise FileError(
            f"{address}: cannot be downloaded: {error}; call again to go on, "
            f"or save the file as {path}"
        ) from error
    with replacing(path) as file:
        file.write(data)
    return rpm


def _stated_rpm(data: bytes, variable: str) -> float | None:
    from scipy.io import loadmat

    try:
        variables = loadmat(io.BytesIO(data))
    except Exception as error:  # SciPy raises many kinds of exception on a damaged file.
        raise InputError("it is not a whole MAT file") from error
    if variable not in variables:
        raise InputError(f"it lacks the variable {variable}")
    speed = variables.get(variable.replace("_DE_time", "RPM"))
    return None if speed is None else float(speed.item())
