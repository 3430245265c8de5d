"""Reads a user's catalogue of bearings, in which each row gives orders or a geometry."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cfdiag.bearing import ORDERS, Bearing
from cfdiag.errors import InputError
from cfdiag.readers.facts import GEOMETRY, Catalogue, is_blank_or_unknown
from cfdiag.readers.listing import Headings, listing_of
from cfdiag.readers.spelling import DEGREES, plain, quantity
from cfdiag.readers.typed_rows import TypedRows

_HEADINGS = Headings(
    "catalogue",
    "designation,bpfo,bpfi,bsf,ftf",
    designation=r"designation|bearing(?: (?:designation|type|no|number|model))?|part (?:no|number)",
    **{name: name for name in ORDERS},
    balls=r"(?:(?:number|no\.?) of )?(?:balls|rollers|(?:rolling )?elements)|nb",
    ball_diameter=r"(?:ball|roller|element) dia(?:meter|\.)?|bd",
    pitch_diameter=r"pitch dia(?:meter|\.)?|pd",
    contact_angle=r"(?:contact )?angle",
)
_MILLIMETRES = {"": 1.0, "mm": 1.0, "in": 25.4, "inch": 25.4, '"': 25.4}
_UNITS = {
    "balls": {"": 1.0},
    "ball_diameter": _MILLIMETRES,
    "pitch_diameter": _MILLIMETRES,
    "contact_angle": dict.fromkeys(("", *DEGREES), 1.0),
}


def read_catalogue(source: Any) -> Catalogue:
    """Read the bearings in a CSV or xlsx table or a DataFrame, by designation.

    A mapping from designations to bearings is returned as it is.
    """
    if isinstance(source, Mapping):
        if not all(isinstance(value, Bearing) for value in source.values()):
            raise InputError("catalogue must be a table, or map designations to cfdiag.Bearing")
        return source
    with listing_of(source, _HEADINGS) as (_, listing):
        table = TypedRows(listing, "designation", "bearings")
        if any(re.fullmatch("k?hz|cpm", plain(table.units.get(name, ""))) for name in ORDERS):
            raise InputError("gives frequencies; give shaft orders: Hz divided by the shaft's Hz")
        catalogue: dict[str, Bearing] = {}
        seen: dict[str, tuple[int, Bearing]] = {}

        def add(number: int, cells: dict[str, str]) -> None:
            if not (name := cells["designation"]):
                raise InputError("names no bearing; fill it in, or delete the row")
            catalogue[name] = bearing = _bearing(table, cells)
            first, earlier = seen.setdefault(plain(name), (number, bearing))
            if earlier != bearing:
                raise InputError(f"{name} is in row {first} too, with other orders; keep one")

        table.each(add)
    return catalogue


def _bearing(table: TypedRows, cells: dict[str, str]) -> Bearing:
    """Build a row's bearing. Stated orders overrule those that follow from the geometry."""
    filled = {name: text for name, text in cells.items() if not is_blank_or_unknown(text)}
    orders = {name: table.value(name, filled[name]) for name in ORDERS if name in filled}
    if filled.keys() >= set(GEOMETRY) and len(orders) < len(ORDERS):
        sizes: dict[str, Any] = {
            name: _size(table, name, filled[name]) for name in _UNITS if name in filled
        }
        return replace(Bearing.from_geometry(**sizes), **orders)
    if not orders:
        raise InputError(f"give its {', '.join(ORDERS)}; or its {', '.join(GEOMETRY)}")
    return Bearing(**orders)


def _size(table: TypedRows, name: str, text: str) -> float:
    try:
        return quantity(text, _UNITS[name], table.units.get(name, ""), table.decimal)
    except InputError as error:
        raise InputError(f"{name} is {text!r}: {error}") from None
