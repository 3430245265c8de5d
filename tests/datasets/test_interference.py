import numpy as np
import pytest

from tests.datasets.spectra import (
    at_hz,
    band_levels,
    envelope,
    line,
    on_every_machine,
    simulate_one,
    spectrum,
)


def added(kind, machine="fan", **options):
    """A healthy recording with this interference, and what the interference added to it."""
    rec = simulate_one("normal", machine, interference=kind, **options)
    return rec, (rec.signal - simulate_one("normal", machine, **options).signal)[:, 0]


def kurtosis(values):
    return np.mean((values - values.mean()) ** 4) / values.var() ** 2


@pytest.mark.parametrize("rpm", [600, 1200])
def test_spikes_keep_their_frequency_at_any_speed(rpm):
    rec = simulate_one("normal", spikes=72.0, rpm=rpm)
    assert all(at_hz(rec, hz, envelope(rec))[1] > 8 for hz in (72, 144, 216))


@on_every_machine
def test_the_comb_is_steady_and_shows_in_the_envelope(machine):
    found = []
    for seed, rpm in enumerate([600, 900]):
        rec, bursts = added("comb", machine, rpm=rpm, random_state=seed, duration=4)
        heights = spectrum(np.abs(bursts))
        found.append(hz := np.argmax(heights > 0.7 * heights.max()) / rec.duration)
        assert at_hz(rec, hz, envelope(rec))[1] > 5 and kurtosis(rec.signal) < 5
    assert found[0] == found[1] and min(abs(hz - mains) for mains in (50, 60, 100, 120)) > 1.5


def test_a_settling_tail_dies_away():
    rec, tail = added("settling")
    healthy = (rec.signal[:, 0] - tail).std()
    assert abs(tail[0]) > 5 * healthy and abs(tail[-1]) < 0.1 * healthy


@on_every_machine
def test_a_bump_is_loud_and_brief(machine):
    rec, bump = added("bump", machine)
    healthy = (rec.signal[:, 0] - bump).std()
    assert np.abs(bump).max() > 10 * healthy
    assert np.ptp(np.flatnonzero(np.abs(bump) > healthy)) < 0.1 * rec.rate


def test_a_coarse_converter_leaves_few_values():
    rec, error = added("coarse")
    assert 4 < len(np.unique(rec.signal)) < 25 and error.std() < 0.5 * rec.signal.std()


def test_remounting_moves_the_lines_apart_and_tilts_the_spectrum():
    moves = []
    for seed in range(20):
        pair = [
            simulate_one("normal", interference=kind, random_state=seed) for kind in ("remount", ())
        ]
        bands = 10 * (band_levels(pair[0]) - band_levels(pair[1]))
        lines = [20 * np.log10(line(pair[0], k)[0] / line(pair[1], k)[0]) for k in (1, 2)]
        moves.append([lines[0], lines[0] - lines[1], bands[15:].mean()])
    assert np.all((np.std(moves, axis=0) > 0.5) & (np.std(moves, axis=0) < 4))


@on_every_machine
@pytest.mark.parametrize("fault", ["imbalance", "misalignment"])
def test_a_bad_rotor_modulates_the_noise_at_a_shaft_harmonic_without_impacts(fault, machine):
    def height(condition, kind):
        rec = simulate_one(condition, machine, interference=kind)
        assert kurtosis(np.diff(rec.signal[:, 0], 2)) < 6
        return max(line(rec, order, envelope(rec))[1] for order in (1, 2, 3, 4))

    assert height(fault, "modulation") > 1.5 * height("normal", "modulation")
    assert height(fault, "modulation") > 12 > 2 * height(fault, ())


@on_every_machine
def test_a_neighbour_keeps_its_own_speed(machine):
    tones = [
        added("neighbour", machine, rpm=rpm, random_state=seed)[1]
        for seed, rpm in enumerate([900, 1500])
    ]
    slow, fast = (np.argmax(spectrum(values)) for values in tones)
    assert slow == pytest.approx(fast, rel=0.01) and tones[0].std() > 0.003
