"""Estimates a bearing's cage order and number of rolling elements from its designation.

ISO 15 fixes the bore and the outside diameter. Within a series, makers give the rolling elements
nearly the same share of the space between the two, which fixes the cage order to a few percent.
They differ more in how many they fit, so the count is a range.
"""

import math
import re
from typing import NamedTuple

_BORES = [10, 12, 15, 17, *range(20, 110, 5), *range(110, 200, 10), *range(200, 301, 20)]
# For each ISO 15 diameter series: its first bore here, and the outside diameters from that bore on.
_OUTSIDE = {
    8: (10, "19 21 24 26 32 37 42 47 52 58 65 72 78 85 90 95 100 110 115 120 125 130 140 150 165 "
        "175 190 200 215 225 240 250 270 300 320 350 380"),
    9: (10, "22 24 28 30 37 42 47 55 62 68 72 80 85 90 100 105 110 120 125 130 140 145 150 165 180 "
        "190 210 220 230 250 260 280 300 320 360 380 420"),
    0: (10, "26 28 32 35 42 47 55 62 68 75 80 90 95 100 110 115 125 130 140 145 150 160 170 180 "
        "200 210 225 240 260 280 290 310 340 360 400 420 460"),
    1: (100, "165 175 180 200 210 225 250 270 280 300 320 340 370 400 440 460 500"),
    2: (10, "30 32 35 40 47 52 62 72 80 85 90 100 110 120 125 130 140 150 160 170 180 190 200 215 "
        "230 250 270 290 310 320 340 360 400 440 480 500 540"),
    3: (10, "35 37 42 47 52 62 72 80 90 100 110 120 130 140 150 160 170 180 190 200 215 225 240 "
        "260 280 300 320 340 360 380 400 420 460 500 540 580 620"),
    4: (17, "62 72 80 90 100 110 120 130 140 150 160 180 190 200 210 225"),
}  # fmt: skip


class _Series(NamedTuple):
    diameters: int  # the ISO 15 diameter series
    element: float  # a rolling element's diameter, over the outside diameter less the bore
    fill: float  # the share of the pitch circle from the first element's centre to the last one's
    contact_angle: float = 0


_SERIES = {
    # Deep groove. The balls go in with the rings pushed off centre, so they fill about half.
    "618": _Series(8, 0.275, 0.51),
    "619": _Series(9, 0.285, 0.51),
    "160": _Series(0, 0.235, 0.51),
    "60": _Series(0, 0.295, 0.53),
    "62": _Series(2, 0.305, 0.515),
    "63": _Series(3, 0.315, 0.52),
    "64": _Series(4, 0.31, 0.52),
    # Angular contact
    "72": _Series(2, 0.305, 0.8, 40),
    "73": _Series(3, 0.32, 0.82, 40),
    # Cylindrical roller: N, NU, NJ and NUP differ only in their ribs.
    "N10": _Series(0, 0.25, 0.72),
    "N2": _Series(2, 0.272, 0.745),
    "N3": _Series(3, 0.268, 0.765),
    # Spherical roller, counted in one of the two rows
    "213": _Series(3, 0.22, 0.8, 8),
    "222": _Series(2, 0.25, 0.81, 10),
    "223": _Series(3, 0.255, 0.8, 13),
    "230": _Series(0, 0.245, 0.81, 9),
    "231": _Series(1, 0.24, 0.81, 11),
    "232": _Series(2, 0.245, 0.8, 13),
}
# The wide cylindrical series have longer rollers of the same size. 68 and 69 are Japanese names.
_SAME_AS = {"N22": "N2", "N23": "N3", "68": "618", "69": "619"}
_ANGLE_OF_SUFFIX = {"AC": 25, "A5": 25, "A": 30, "C": 15}  # of an angular-contact bearing
_ANGLE_SUFFIX = re.compile(r"AC|A5|A|C(?![2-5MN])")  # C3 and CN are clearances
# A last 2 belongs to the seal where that follows with no dash, as in 63122RS.
_PARTS = re.compile(r"[\W_]*(N(?:UP|U|J)?)?[\W_]*(\d{4,5}(?=2R[SZ]|2Z)|\d{3,5}(?!\d))[\W_]*(.*)")
_COUNT_SPREAD = 0.1
_SMALL_BORE_SHARE = 0.95  # under 20 mm, the rings take up more of the section


class Estimate(NamedTuple):
    """The likeliest number of rolling elements, its range, and the orders that do not follow it."""

    elements: int
    fewest: int
    most: int
    bsf: float
    ftf: float

    @property
    def orders(self) -> tuple[float, float, float, float]:
        """BPFO, BPFI, BSF and FTF."""
        return self.elements * self.ftf, self.elements * (1 - self.ftf), self.bsf, self.ftf


class Size(NamedTuple):
    """What a designation says: the series, the bore and outside diameter in mm, and the suffix."""

    series: str
    bore: int
    outside: int
    suffix: str

    def estimate(self) -> Estimate:
        series = _SERIES[self.series]
        angle = series.contact_angle
        if self.series.startswith("7") and (stated := _ANGLE_SUFFIX.match(self.suffix)):
            angle = _ANGLE_OF_SUFFIX[stated[0]]
        element = series.element * (_SMALL_BORE_SHARE if self.bore < 20 else 1)
        over_pitch = element * (self.outside - self.bore) / ((self.outside + self.bore) / 2)
        count = round(series.fill * math.pi / over_pitch + 1)
        spread = max(round(_COUNT_SPREAD * count), 1)
        most = max(min(count + spread, int(math.pi / math.asin(over_pitch))), count)
        ratio = over_pitch * math.cos(math.radians(angle))
        bsf, ftf = (1 - ratio**2) / (2 * over_pitch), (1 - ratio) / 2
        return Estimate(count, count - spread, most, bsf, ftf)


def size_of(designation: str) -> Size | None:
    """The size of a bearing such as `NU 2216 ECP`, with no maker, if its series is a usual one."""
    if not (parts := _PARTS.fullmatch(designation.upper())):
        return None
    is_cylindrical, digits, suffix = parts.groups()
    name, code = ("N" if is_cylindrical else "") + digits[:-2], int(digits[-2:])
    name, bore = _SAME_AS.get(name, name), _BORES[code] if code < 4 else 5 * code
    if name not in _SERIES:
        return None
    first, listed = _OUTSIDE[_SERIES[name].diameters]
    outside = dict(zip(_BORES[_BORES.index(first) :], map(int, listed.split()), strict=False))
    return Size(name, bore, outside[bore], suffix) if bore in outside else None
