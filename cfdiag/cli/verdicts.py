"""A batch of verdicts as rows, with what the manifest knows beside them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from cfdiag.cli.terminal import counted, with_options

if TYPE_CHECKING:
    import pandas as pd

    from cfdiag.readers import Manifest


def rows_of(frame: "pd.DataFrame") -> list[dict[str, Any]]:
    columns = {str(name): frame[name].tolist() for name in frame}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def verdict_rows(frame: "pd.DataFrame", manifest: "Manifest") -> list[dict[str, Any]]:
    sources: Sequence[Any] = manifest.recordings.sources
    known = {
        "machine": [source.machine for source in sources],
        "time": [source.time for source in sources],
        "label": manifest.labels,
    }
    rows = rows_of(frame)
    for row, source in zip(rows, sources, strict=True):
        if row["verdict"] == "bad data":  # the row names the file already
            row["note"] = with_options(row["note"].removeprefix(f"{source.path}: "))
    for name, values in known.items():
        if any(values):
            for row, value in zip(rows, values, strict=True):
                row[name] = value
    return rows


def tally(verdicts: Iterable[str], noun: str = "recording") -> str:
    from cfdiag.diagnosis.verdicts import VERDICTS

    counts = Counter(verdicts)
    parts = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if counts[verdict])
    return f"{counted(counts.total(), noun)}: {parts}."
