"""The search for combs, on bursts of noise at known orders. Each mechanism has its test."""

import numpy as np
import pytest

from cfdiag.machine import Forcing
from cfdiag.signals.combs import combs_of
from cfdiag.signals.spectra import Spectra
from cfdiag.signals.speed import Speed

RATE, SHAFT_HZ = 12800, 24.3
CHANCE = 2.6  # the height that noise reaches in a second line
TURNS = SHAFT_HZ * np.arange(4 * RATE) / RATE


def impacts(order, strength=6, *, swell=None, band=(0, RATE)):
    """Bursts in one band. `swell` is the order at which they pass through a load zone."""
    noise = np.random.default_rng(round(1000 * order)).standard_normal(len(TURNS))
    bursts = strength * noise * np.exp(-900 * (TURNS % (1 / order)) / SHAFT_HZ)
    if swell:
        bursts *= 1 + np.cos(2 * np.pi * swell * TURNS)
    hz = np.fft.rfftfreq(len(TURNS), 1 / RATE)
    return np.fft.irfft(np.fft.rfft(bursts) * ((band[0] <= hz) & (hz <= band[1])))


def swelling(orders, depths):
    """Noise whose envelope has a line of each depth at each order."""
    noise = np.random.default_rng(1).standard_normal(len(TURNS))
    return 9 * noise * (1 + np.cos(2 * np.pi * np.outer(TURNS, orders)) @ depths)


def part(source, order, is_local=True):
    return Forcing(source, order * SHAFT_HZ, source, SHAFT_HZ, is_local)


def combs(signal, *forcing, confirmed=True):
    samples = signal + np.random.default_rng(0).standard_normal(len(TURNS))
    spectra = Spectra(samples[None].astype(np.float32), RATE, SHAFT_HZ, 57)
    speed = Speed(SHAFT_HZ, np.inf if confirmed else 0)
    found = combs_of(spectra, speed, [part("shaft", 1), *forcing])
    return [comb for comb in found if comb.second_line > CHANCE]


def orders(signal, *forcing, **how):
    return [round(comb.hz / SHAFT_HZ, 2) for comb in combs(signal, *forcing, **how)]


def test_noise_has_no_comb():
    assert orders(0) == []


@pytest.mark.parametrize("order", [1.87, 3.58, 7.21, 12.37])
def test_impacts_are_one_comb_at_their_own_order(order):
    assert orders(impacts(order)) == [order]


def test_a_comb_has_the_band_that_rings():
    [comb] = combs(impacts(3.58, 15, band=(4100, 4700)))
    assert 3200 <= comb.low_hz < 4400 < comb.high_hz <= 5600


def test_the_fainter_of_two_combs_is_behind_the_other():
    plain, faint = combs(impacts(3.58, 8) + impacts(5.83, 3))
    assert (plain.hz, faint.hz) == pytest.approx((3.58 * SHAFT_HZ, 5.83 * SHAFT_HZ), rel=1e-3)
    assert plain.behind == 0 and faint.behind == pytest.approx(plain.depth - faint.depth)
    assert faint.behind > 0.5


def test_impacts_are_not_behind_the_cages_deeper_swell():
    signal = swelling(np.outer([3.58, 0.39], [1, 2, 3, 4]).ravel(), [0.07] * 4 + [0.17] * 4)
    swell, defect = combs(signal, part("cage", 0.4))
    assert swell.depth > defect.depth and defect.behind == 0


def test_plainer_impacts_are_deeper_and_likelier_a_defects():
    [faint], [plain] = combs(impacts(3.58, 1.8)), combs(impacts(3.58, 8))
    for feature in "depth", "second_line", "all_lines", "log_odds":
        assert getattr(plain, feature) > getattr(faint, feature) + 1


class TestTheShaft:
    @pytest.mark.parametrize("order", [1, 2, 4, 7])
    def test_a_comb_on_its_harmonics_is_dropped(self, order):
        assert orders(impacts(order)) == []

    def test_unless_a_defect_strikes_there(self):
        assert orders(impacts(4), part("outer", 4.02)) == [4]
        assert orders(impacts(4), part("outer", 4.02, is_local=False)) == []

    def test_or_the_speed_is_only_stated(self):
        assert orders(impacts(4), confirmed=False) == [4]

    def test_a_knock_once_a_turn_is_not_a_defect_near_a_whole_order(self):
        assert orders(impacts(1, 12), part("outer", 3.02), part("inner", 4.98)) == []

    def test_such_a_defect_is_heard_through_that_knock(self):
        assert orders(impacts(1, 5) + impacts(3, 8), part("outer", 3.02)) == [3]

    def test_such_a_defect_counts_only_as_far_as_it_stands_over_that_knock(self):
        [alone] = combs(impacts(3, 8), part("outer", 3.02))
        [both] = combs(impacts(1, 5) + impacts(3, 8), part("outer", 3.02))
        assert both.second_line < alone.second_line - 0.5


class TestOtherParts:
    @pytest.mark.parametrize("source", ["shaft", "belt", "vanes", "mesh"])
    @pytest.mark.parametrize("confirmed", [True, False])
    def test_a_comb_in_step_with_one_is_dropped(self, source, confirmed):
        assert orders(impacts(2.37), part(source, 2.37, False), confirmed=confirmed) == []

    def test_so_is_one_at_a_low_harmonic_of_it(self):
        assert orders(impacts(3 * 0.79), part("belt", 0.79)) == []

    def test_but_not_one_at_a_high_harmonic_of_a_slow_shaft(self):
        assert orders(impacts(3.58), part("shaft", 3.58 / 17, False)) == [3.58]

    def test_a_speed_that_is_only_stated_widens_their_claim(self):
        other = part("shaft", 2.45, False)
        assert orders(impacts(2.37), other) == [2.37]
        assert orders(impacts(2.37), other, confirmed=False) == []

    def test_buzz_at_twice_the_line_frequency_is_dropped_and_hides_nothing(self):
        buzz, twice_line = impacts(100 / SHAFT_HZ), part("twice line", 100 / SHAFT_HZ)
        assert orders(buzz) == [4.12]
        assert orders(buzz, twice_line) == []
        assert orders(buzz + impacts(5.42), twice_line) == [5.42]

    def test_a_slow_comb_counts_only_at_the_cages_order(self):
        assert orders(impacts(0.39, 12)) == []
        assert orders(impacts(0.39, 12), part("cage", 0.4)) == [0.39]
        assert orders(impacts(0.39, 12), part("cage", 0.4), part("belt", 0.39)) == []


class TestSidebands:
    def test_they_go_with_their_comb_and_are_measured(self):
        [swollen], [even] = combs(impacts(5.42, swell=1)), combs(impacts(5.42))
        assert swollen.hz == pytest.approx(even.hz, rel=1e-3)
        assert swollen.sidebands > 3 and even.sidebands < 1.5

    def test_those_of_a_ball_are_a_turn_of_the_cage_apart(self):
        signal = swelling(np.outer([4.25, 4.71], [1, 2, 3, 4]).ravel(), [0.07] * 4 + [0.17] * 4)
        assert orders(signal) == [4.71, 4.25]
        assert orders(signal, part("ball", 4.71), part("cage", 0.46)) == [4.71]

    def test_a_row_of_them_is_no_comb_of_its_own(self):
        lines = np.outer([4.37, 5.37], [1, 2, 3, 4]).ravel()
        assert orders(swelling(lines, [0.07] * 4 + [0.17] * 4)) == [5.37]


class TestTheFundamental:
    def test_a_comb_whose_every_second_line_is_taller_keeps_its_own_pitch(self):
        assert orders(swelling(2.29 * np.arange(1, 9), [0.07, 0.15] * 4)) == [2.29]

    def test_half_of_a_combs_pitch_is_not_taken_for_it(self):
        assert orders(swelling([14.6, 29.2], [0.3, 0.3])) == [14.6]

    def test_a_comb_at_a_defects_order_comes_before_a_slightly_better_one(self):
        signal = impacts(3.58, 4) + impacts(5.83, 3.3)
        assert orders(signal) == [3.58, 5.83]
        assert orders(signal, part("outer", 5.8)) == [5.83, 3.58]

    def test_one_at_the_cages_order_does_not(self):
        signal = swelling(np.outer([3.58, 0.39], [1, 2, 3, 4]).ravel(), [0.14] * 4 + [0.1] * 4)
        assert orders(signal, part("cage", 0.4)) == [3.58, 0.39]

    def test_a_defect_keeps_its_order_over_fainter_lines_at_half_of_it(self):
        signal = swelling(2.29 * np.arange(1, 9), [0.07, 0.15] * 4)
        assert orders(signal, part("outer", 4.6))[0] == 4.58
