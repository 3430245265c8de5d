"""Reads data set 58 of the Universal File Format, in text or binary, through pyuff."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyuff

from cfdiag.errors import InputError
from cfdiag.readers import limits
from cfdiag.readers.clock import clock_of
from cfdiag.readers.contents import Clock, Contents, Series, loader_of, unusable_series
from cfdiag.readers.roles import TACHOMETER
from cfdiag.readers.spelling import SECONDS, plain

# These codes come from the definition of the data set.
_FUNCTION = 58
_GENERAL, _TIME_RESPONSE = 0, 1
_TIME, _RPM = 17, 19
_DIRECTIONS = {1: "X", 2: "Y", 3: "Z", 4: "RX", 5: "RY", 6: "RZ"}


def scan(path: Path, stack: ExitStack) -> Contents:
    limits.check_bytes(path.stat().st_size)
    file = pyuff.UFF(str(path))
    if hasattr(file, "read_datasets"):  # pyuff 2.8, which needs Python 3.13, renamed these.
        list_types, read_set = file.get_dataset_types, file.read_datasets
    else:
        list_types, read_set = file.get_set_types, file.read_sets
    kinds = [int(kind) for kind in list_types()]
    sets = [read_set(at) for at, kind in enumerate(kinds) if kind == _FUNCTION]
    if not sets:
        found = ", ".join(map(str, sorted(set(kinds)))) or "none that is whole"
        raise InputError(f"holds no time history: that is data set 58, and it has {found}")
    if not any(map(_is_time_history, sets)):
        raise InputError(
            f"holds a spectrum or other function ({sets[0]['id1']}), not a time history; "
            "export the waveform"
        )
    series = [_series(*pair) for pair in zip(_names(sets), sets, strict=True)]
    return Contents(
        series, [] if _has_closing_line(path) else ["the file's last data set is cut short"]
    )


def _has_closing_line(path: Path) -> bool:
    """Check the file's end, because pyuff silently skips a data set with no closing line."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, 2) - 256))
        return file.read().rstrip(b" \r\n\0\x1a").endswith(b"    -1")


def _is_time_history(data: dict[str, Any]) -> bool:
    over_time = data["abscissa_spec_data_type"] == _TIME or _time_unit(data) in SECONDS
    is_response = data["func_type"] == _TIME_RESPONSE or (
        data["func_type"] == _GENERAL and over_time
    )
    return is_response and not np.iscomplexobj(data["data"])


def _time_unit(data: dict[str, Any]) -> str:
    return plain(_stated(data, "abscissa_axis_units_lab") or "")


def _stated(data: dict[str, Any], key: str) -> str | None:
    text = str(data.get(key) or "").strip()
    return None if text in ("", "NONE") else text


def _names(sets: list[dict[str, Any]]) -> list[str | None]:
    """Name the sets by response or by title, whichever is unique, or else by node and axis."""
    for key in ("rsp_ent_name", "id1"):
        names = [_stated(data, key) for data in sets]
        if all(names) and len(set(names)) == len(sets):
            return names
    return [
        f"{data['rsp_node']}{_DIRECTIONS.get(abs(data['rsp_dir']), '')}"
        if data["rsp_node"] and data["rsp_dir"]
        else _stated(data, "rsp_ent_name") or _stated(data, "id1")
        for data in sets
    ]


def _series(name: str | None, data: dict[str, Any]) -> Series:
    length, label = data["num_pts"], name or f"node {data['rsp_node']}"
    if not _is_time_history(data):
        return unusable_series(label, length, "not a time history")
    if len(data["data"]) < length:
        raise InputError(f"is cut short: {len(data['data']):,} samples of {length:,}")
    unit = _time_unit(data) if _time_unit(data) in SECONDS else "s"
    if data["abscissa_spacing"]:
        clock = Clock.of_step(data["abscissa_inc"] * SECONDS[unit])
    else:
        clock = clock_of("the abscissa", data["x"][:length], unit)
    return Series(
        label,
        length,
        loader_of(data["data"][:length]),
        has_name=name is not None,
        group=f"{data['load_case_id']} {data['abscissa_min']}",
        unit=_stated(data, "ordinate_axis_units_lab"),
        clock=clock,
        excluded_as=TACHOMETER if data["ordinate_spec_data_type"] == _RPM else None,
        has_format_clock=True,
    )
