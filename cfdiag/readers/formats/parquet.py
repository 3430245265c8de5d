"""Reads Parquet through pyarrow, loading only the columns that are needed."""

import json
import os
import re
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from cfdiag.readers import limits
from cfdiag.readers.contents import Clock, Contents, Series, unusable_series
from cfdiag.readers.roles import TIME
from cfdiag.readers.spelling import RATE_NAME, split_unit


def scan(path: Path, stack: ExitStack) -> Contents:
    file = stack.enter_context(ParquetFile(stack.enter_context(pa.OSFile(os.fsencode(path)))))
    schema, length = file.schema_arrow, file.metadata.num_rows
    limits.check_samples(length)
    limits.check_columns(len(schema))
    loaded = 0

    def load(name: str, kind: pa.DataType) -> np.ndarray:
        nonlocal loaded
        loaded += length * kind.byte_width
        limits.check_bytes(loaded)
        values = file.read([name], use_threads=False).column(0).to_numpy()
        if values.dtype.kind in "mM" and length:
            return (values - values[0]) / np.timedelta64(1, "s")
        return values

    clock, columns = _stated_clock(schema.metadata or {}), []
    for field in schema:
        name, unit = split_unit(field.name)
        is_time = pa.types.is_timestamp(field.type) or pa.types.is_duration(field.type)
        if not (is_time or pa.types.is_floating(field.type) or pa.types.is_integer(field.type)):
            columns.append(unusable_series(name, length, f"of type {field.type}"))
            continue
        series = Series(name, length, partial(load, field.name, field.type), clock=clock)
        series.has_name = not re.fullmatch(r"\d+|__index_level_\d+__", name)
        series.excluded_as, series.unit = (TIME, "s") if is_time else (None, unit)
        columns.append(series)
    return Contents(columns)


def _stated_clock(metadata: dict[bytes, bytes]) -> Clock:
    """Find a rate in the file's metadata, or in the `attrs` of the DataFrame that was saved."""
    stated = {key.decode(errors="replace"): value for key, value in metadata.items()}
    stated |= json.loads(stated.get("PANDAS_ATTRS", "{}"))
    for key, value in stated.items():
        with suppress(TypeError, ValueError, ZeroDivisionError):
            if re.fullmatch(rf"(?:{RATE_NAME})(?:_?hz)?", key.lower()):
                return Clock.of_step(1 / float(value))
    return Clock()
