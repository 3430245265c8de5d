from dataclasses import astuple

import pytest

from cfdiag import Bearing, Error


@pytest.mark.parametrize(
    ("designation", "published"),
    [
        ("6205", (3.5848, 5.4152, 4.7135 / 2, 0.39828)),
        ("6203", (3.0530, 4.9469, 3.9874 / 2, 0.3817)),
        ("ER-16K", (3.572, 5.428, 2.32, 0.3969)),
        ("ZA-2115", [hz * 60 / 2000 for hz in (236.4, 296.93, 139.92, 14.78)]),
    ],
)
def test_catalogue_gives_the_published_orders(designation, published):
    assert astuple(Bearing.from_designation(designation)) == pytest.approx(published, rel=1e-3)


@pytest.mark.parametrize(
    "typed", [6205, " 6205 ", "skf 6205-2rs jem", "SKF6205-2RSH/C3", "6205ZZ", "FAG 6205.2ZR.C3"]
)
def test_maker_seals_and_case_do_not_matter(typed):
    assert Bearing.from_designation(typed) == Bearing.from_designation("6205")


@pytest.mark.parametrize("other", ["62052", "16205", "62205", "NU6205", "6205 ETN9", "", None])
def test_another_bearing_is_not_taken_for_a_known_one(other):
    with pytest.raises(Error, match="6203, 6205"):
        Bearing.from_designation(other)


def test_geometry_works_in_any_unit():
    inches, millimetres = (Bearing.from_geometry(9, 0.3126 * k, 1.537 * k) for k in (1, 25.4))
    assert astuple(inches) == pytest.approx(astuple(millimetres))


def test_a_thrust_bearings_cage_turns_at_half_speed():
    assert astuple(Bearing.from_geometry(12, 8, 40, 90)) == pytest.approx((6, 6, 2.5, 0.5))


@pytest.mark.parametrize(
    ("geometry", "cause"),
    [
        ((2, 8, 39), "balls is 2"),
        ((8.5, 8, 39), "balls is 8.5"),
        ((9, 39, 8), "do not fit"),
        ((18, 8, 39), "one row"),
        ((9, 0.3126, 39), "almost empty"),
        ((9, -8, 39), "ball_diameter"),
        ((9, 8, float("nan")), "pitch_diameter"),
        ((9, 8, 39, 120), "contact_angle"),
        ((9, 8, 39, "steep"), "contact_angle"),
    ],
)
def test_implausible_geometry_is_refused(geometry, cause):
    with pytest.raises(Error, match=cause):
        Bearing.from_geometry(*geometry)


@pytest.mark.parametrize(
    ("orders", "cause"),
    [
        ({"bpfo": 0}, "bpfo is 0"),
        ({"ftf": 11.9}, "shaft orders"),
        ({"bpfo": 5.4, "bpfi": 3.6}, "swapped"),
    ],
)
def test_implausible_orders_are_refused(orders, cause):
    with pytest.raises(Error, match=cause):
        Bearing(**orders)
