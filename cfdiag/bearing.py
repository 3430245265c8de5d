"""Describes a rolling bearing by the frequencies at which its defects strike."""

import math
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, InitVar, dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from cfdiag.bearing_series import Estimate, Size, size_of
from cfdiag.errors import InputError, positive

# Rolling elements a row, their diameter, the pitch diameter (one unit a line) and the contact angle
_CATALOGUE = {
    "6203": (8, 0.2656, 1.122, 0.0),
    "6205": (9, 0.3126, 1.537, 0.0),
    "ER-16K": (9, 7.9375, 38.5, 0.0),
    "UER204": (8, 7.92, 34.55, 0.0),
    "ZA-2115": (16, 0.331, 2.815, 15.17),
}
_MAKER = r"(?:SKF|FAG|INA|NSK|NTN|SNR|KOYO|JTEKT|NACHI|TIMKEN|ZKL|NKE|LDK|MB|REXNORD)"
# Seals, shields and clearance leave the rolling elements as they are. Other suffixes may not.
_SUFFIX = r"(?:2?R[SZ][HLR12]?|2?ZR?|ZZ|DDU?|DU|VV|LL[BHU]|2?NSE9?|C[2-5MN]|JEM)"
_DESIGNATION = re.compile(r"[A-Z]*\d*[A-Z]*\d{3}[A-Z\d]*|[A-Z]{1,4}\d\d[A-Z\d]*|R\d[A-Z\d]*")
_LONGEST_DESIGNATION = 40
_SAME_WITHIN = 0.03  # makers' orders for one designation differ by about this much
ORDERS = "bpfo", "bpfi", "bsf", "ftf"
_FASTEST_CAGE = 0.7  # shaft orders: it is over a half only where the outer ring turns
_SURELY_HZ = 2.0
_LEAST_FILL = 0.1  # share of the pitch circle under balls; inches over millimetres gives under 0.04


@dataclass(frozen=True)
class Bearing:
    """Defect frequencies in shaft orders. One that is not known may be left out.

    `bpfo` and `bpfi` are the ball-pass orders of the outer and inner race and `ftf` is the cage's.
    `bsf` is the ball's spin order: a ball defect strikes twice a spin, at `2 * bsf`.
    `note` is shown with each result, and says what is amiss with the bearing's description.
    `estimate` is set where the orders were estimated from the designation: see `variants`.
    These two and `designation` are no fields: `astuple`, `asdict` and `==` see only the orders.
    """

    bpfo: float | None = None
    bpfi: float | None = None
    bsf: float | None = None
    ftf: float | None = None
    _: KW_ONLY
    if TYPE_CHECKING:  # which would take an InitVar for no attribute
        note: str | None = None
        designation: str | None = None
        estimate: Estimate | None = None
    else:
        note: InitVar[str | None] = None
        designation: InitVar[str | None] = None
        estimate: InitVar[Estimate | None] = None

    def __post_init__(self, *about: Any) -> None:
        note, designation, estimate = about
        vars(self).update(note=note, designation=designation)
        if estimate:
            self._keep_or_drop(Estimate(*estimate))
        for name in ORDERS:
            if (order := getattr(self, name)) is not None:
                object.__setattr__(self, name, positive(name, order))
        if self.ftf is not None and self.ftf >= _SURELY_HZ:
            raise InputError(
                f"ftf is {self.ftf:g}, but a cage turns slower than its shaft; "
                "give shaft orders (Hz divided by the shaft's Hz), such as 0.4"
            )
        if self.bpfo is not None and self.bpfi is not None and self.bpfo > self.bpfi:
            raise InputError(
                f"bpfo is {self.bpfo:g} and bpfi {self.bpfi:g}, but the outer race's order is "
                "never the higher; check whether they are swapped"
            )
        if self.ftf is not None and self.ftf > _FASTEST_CAGE:
            note = f"the cage order {self.ftf:g} is no cage's, and is not used"
            vars(self).update(ftf=None, note=self.note or note)

    def _keep_or_drop(self, estimate: Estimate) -> None:
        """Orders that `replace` puts in are exact, so no estimated one may stay beside them."""
        estimated = dict(zip(ORDERS, estimate.orders, strict=True))
        unchanged = [name for name in ORDERS if getattr(self, name) == estimated[name]]
        if len(unchanged) < len(ORDERS):
            vars(self).update(dict.fromkeys(unchanged), note=None)
        elif self.note:
            vars(self).update(estimate=estimate)

    @property
    def is_estimate(self) -> bool:
        """Whether the orders were estimated from the designation's standard dimensions."""
        return self.estimate is not None

    def variants(self) -> tuple["Bearing", ...]:
        """A bearing for each number of rolling elements that it may have, the likeliest first.

        An exact bearing gives only itself. The variants of an estimate share its cage order, which
        may be about 2% off, and are estimates too.
        """
        if not (estimate := self.estimate):
            return (self,)
        counts = range(estimate.fewest, estimate.most + 1)
        return tuple(
            _estimated(self.designation, estimate._replace(elements=n, fewest=n, most=n))
            for n in sorted(counts, key=lambda count: abs(count - estimate.elements))
        )

    @property
    def orders(self) -> tuple[float, float, float, float]:
        """BPFO, BPFI, BSF and FTF, with NaN for what is not known."""
        nan = math.nan
        return self.bpfo or nan, self.bpfi or nan, self.bsf or nan, self.ftf or nan

    def may_be(self, other: "Bearing") -> bool:
        """Whether the two may describe one bearing, by the orders they share or else by name.

        Estimated orders are left out, since a maker's true ones may lie outside the estimate.
        """
        pairs = [pair for pair in zip(self.orders, other.orders, strict=True) if sum(pair) > 0]
        if self.is_estimate or other.is_estimate:
            pairs = []
        if pairs or not (self.designation and other.designation):
            return all(math.isclose(*pair, rel_tol=_SAME_WITHIN) for pair in pairs)
        mine, theirs = _name(self.designation), _name(other.designation)
        if mine.size and theirs.size:
            return mine.size._replace(suffix="") == theirs.size._replace(suffix="")
        return bool(mine.cores & theirs.cores)

    def __str__(self) -> str:
        orders = (f"{name}={order:.4g}" for name in ORDERS if (order := getattr(self, name)))
        return self.designation or ",".join(orders) or repr(self)

    @classmethod
    def from_geometry(
        cls, balls: int, ball_diameter: float, pitch_diameter: float, contact_angle: float = 0
    ) -> Self:
        """The orders of a bearing whose inner ring turns and whose outer ring stands still.

        Args:
            balls: the number of balls or rollers in one row.
            ball_diameter: their diameter, in any unit.
            pitch_diameter: the diameter of the circle through their centres, in the same unit.
            contact_angle: in degrees, from 0 (radial) to 90 (thrust).
        """
        count = positive("balls", balls)
        if count % 1 or count < 3:
            raise InputError(f"balls is {balls!r}; give a whole number from 3")
        size = positive("ball_diameter", ball_diameter) / positive("pitch_diameter", pitch_diameter)
        # The slack lets a full-complement bearing pass with rounded diameters.
        if size > 1.02 * math.sin(math.pi / count):
            raise InputError(
                f"{count:g} balls of diameter {ball_diameter} do not fit on a pitch diameter of "
                f"{pitch_diameter}; give both diameters in one unit, and count one row of balls"
            )
        if count * size < _LEAST_FILL * math.pi:
            raise InputError(
                f"{count:g} balls of diameter {ball_diameter} would leave a pitch diameter of "
                f"{pitch_diameter} almost empty; give both diameters in one unit"
            )
        ratio = size * math.cos(_radians(contact_angle))
        return cls(
            bpfo=count * (1 - ratio) / 2,
            bpfi=count * (1 + ratio) / 2,
            bsf=(1 - ratio**2) / (2 * size),
            ftf=(1 - ratio) / 2,
        )

    @classmethod
    def from_designation(
        cls, designation: str | int, catalogue: Mapping[str, "Bearing"] | None = None
    ) -> "Bearing":
        """The orders of a bearing by its name, as in `"6205"` or `"SKF 6205-2RS/C3"`.

        A designation fixes a bearing's outer dimensions only. The size and even the number of its
        balls vary by maker, so prefer the maker's own orders where you have them.

        The catalogue holds the bearings of public test rigs, as the descriptions of their data
        are quoted: SKF 6203 and 6205 (Case Western Reserve University), MB ER-16K (Gareth Forbes,
        Curtin University), LDK UER204 (XJTU-SY) and Rexnord ZA-2115 (IMS, University of
        Cincinnati). A `catalogue` of your own, from `cfdiag.read_catalogue`, comes before it.

        Any other bearing of the usual deep-groove, angular-contact, cylindrical and spherical
        series gets an estimate from its standard dimensions: see `is_estimate` and `variants`.
        The rest get no orders. Either has a `note` that says so.

        >>> [round(made.bpfo, 2) for made in Bearing.from_designation("6312").variants()]
        [3.07, 2.69, 3.46]
        """
        typed = re.sub(r"^(\d+)\.0$", r"\1", str(designation).strip())  # a column of floats
        for known in catalogue or {}, _BUILT_IN:
            if found := _looked_up(typed, known):
                return replace(found, designation=typed)
        name = _name(typed)
        is_decimal = re.fullmatch(r"-?\d*[.,]\d+|-\d+", typed)
        if is_decimal or len(typed) > _LONGEST_DESIGNATION or not _DESIGNATION.fullmatch(name.rest):
            raise InputError(
                f"bearing {designation!r} is not in the catalogue, and is no designation like "
                f"{', '.join(_CATALOGUE)}; give its bpfo, bpfi, bsf and ftf from the maker's data, "
                "or use Bearing.from_geometry"
            )
        if name.size:
            return _estimated(typed, name.size.estimate())
        note = f"bearing {typed} is not in the catalogue, so impacts are searched for at any order"
        return cls(note=note, designation=typed)


def _estimated(designation: str | None, estimate: Estimate) -> Bearing:
    counts = " to ".join(map(str, sorted({estimate.fewest, estimate.most})))
    note = (
        f"bearing {designation} is not in the catalogue, so its orders are an estimate from its "
        f"standard dimensions, with {counts} rolling elements"
    )
    return Bearing(*estimate.orders, note=note, designation=designation, estimate=estimate)


class _Name(NamedTuple):
    """`cores` are what is left of `rest` as each seal, shield or clearance is taken off its end."""

    maker: str
    rest: str
    cores: frozenset[str]
    size: Size | None


@lru_cache(maxsize=2**16)
def _name(designation: str) -> _Name:
    text = re.sub(r"[\s./_\u2010-\u2015-]", "", designation).upper()
    maker = found[0] if (found := re.match(_MAKER, text)) else ""
    rest = text.removeprefix(maker)
    ends = range(min(2, len(rest)), len(rest) + 1)
    cores = (rest[:end] for end in ends if re.fullmatch(f"{_SUFFIX}{{0,4}}", rest[end:]))
    # The size is read with the dashes left in, since a 625-2Z is no 6252-Z.
    size = size_of(designation.upper().removeprefix(maker))
    return _Name(maker, rest, frozenset(cores), size)


def _looked_up(designation: str, catalogue: Mapping[str, Bearing]) -> Bearing | None:
    """The entry of the same maker before one of no maker, and then the one spelt alike."""
    wanted = _name(designation)
    ranks = {
        key: (name.maker == wanted.maker, not name.maker, name.rest == wanted.rest)
        for key in catalogue
        if (name := _name(str(key))).cores & wanted.cores
    }
    best = [key for key, rank in ranks.items() if rank == max(ranks.values())]
    if len({catalogue[key] for key in best}) > 1:
        raise InputError(
            f"bearing {designation!r} may be any of {', '.join(map(str, best))}, whose orders "
            "differ; give its whole name"
        )
    return catalogue[best[0]] if best else None


def _radians(contact_angle: float) -> float:
    try:
        degrees = float(contact_angle)
    except (TypeError, ValueError):
        degrees = math.nan
    if not 0 <= degrees <= 90:
        raise InputError(f"contact_angle is {contact_angle!r}; give degrees from 0 to 90")
    return math.radians(degrees)


_BUILT_IN = {name: Bearing.from_geometry(*geometry) for name, geometry in _CATALOGUE.items()}
