"""Limits how much a file may hold. Each limit is checked before the memory is allocated."""

from cfdiag.errors import InputError

MAX_SAMPLES = 500_000_000  # For one channel, this is 2.7 hours at 51.2 kHz.
MAX_COLUMNS = 1024
MAX_SHEET_CELLS = 30_000_000
# The sizes are those after unpacking.
MAX_BYTES = 8 * 2**30
MAX_WORKBOOK_BYTES = MAX_LVM_BYTES = 2**30
MAX_MANIFEST_BYTES = MAX_JSON_BYTES = 2**28
MAX_PRINTOUT_BYTES = 2**26  # A printout is a text file with several headers.


def check_samples(count: int) -> None:
    if count > MAX_SAMPLES:
        raise InputError(
            f"holds {count:,} samples a channel, over the limit of {MAX_SAMPLES:,}; "
            "split it into shorter recordings"
        )


def check_bytes(size: int, limit: int | None = None) -> None:
    limit = limit or MAX_BYTES
    if size > limit:
        raise InputError(
            f"unpacks to {size / 2**20:,.0f} MiB, over the limit of {limit / 2**20:,.0f} MiB; "
            "split it into smaller files"
        )


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"has {count:,} columns, over the limit of {MAX_COLUMNS:,}; "
            "save one sample a row and one channel a column"
        )
