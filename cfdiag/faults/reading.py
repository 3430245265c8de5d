"""Reads a user's fault table from a file or a DataFrame."""

from typing import Any

from cfdiag.faults.fault import Fault
from cfdiag.readers.listing import Headings, listing_of
from cfdiag.readers.typed_rows import TypedRows

_HEADINGS = Headings(
    "fault table",
    "fault,needs,symptoms,wording,remedy",
    fault="fault|condition",
    needs="needs|part",
    symptoms="symptoms?",
    if_axial="if axial",
    wording="wording|description",
    remedy="remedy|action",
)


def read_faults(source: Any) -> list[Fault]:
    """`source` is a CSV file, an xlsx file or a DataFrame."""
    with listing_of(source, _HEADINGS) as (_, listing):
        return TypedRows(listing, "fault", "faults").each(lambda _, cells: Fault.of(cells))
