import subprocess
import sys

import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st

from cfdiag import Error
from cfdiag.columns import packets
from cfdiag.columns.packets import energies_from_taps, packet_energies, wavelet_taps

ORTHOGONAL = [name for name in pywt.wavelist(kind="discrete") if pywt.Wavelet(name).orthogonal]


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def with_pywavelets(windows, wavelet, level):
    padded = np.pad(windows, [(0, 0), (0, -windows.shape[1] % 2**level)])
    tree = pywt.WaveletPacket(padded, wavelet, "periodization", maxlevel=level)
    return np.column_stack([(node.data**2).sum(axis=1) for node in tree.get_level(level, "freq")])


def assert_matches_pywavelets(windows, wavelet, level):
    expected = with_pywavelets(windows, wavelet, level)
    found = packet_energies(windows, wavelet, level)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5 * expected.mean())


def test_every_orthogonal_wavelet_matches_pywavelets():
    for wavelet in ORTHOGONAL:
        assert_matches_pywavelets(noise(2, 256), wavelet, 4)


@given(st.sampled_from(ORTHOGONAL), st.integers(1, 8), st.integers(2, 2500))
def test_any_level_and_length_matches_pywavelets(wavelet, level, samples):
    assert_matches_pywavelets(noise(3, samples), wavelet, level)


@given(st.sampled_from(["haar", "db2", "sym8", "coif5"]), st.integers(0, 12), st.integers(2, 5000))
def test_energy_is_conserved(wavelet, level, samples):
    windows = noise(2, samples)
    totals = packet_energies(windows, wavelet, level).sum(axis=1)
    np.testing.assert_allclose(totals, (windows**2).sum(axis=1), rtol=1e-4)


def test_bands_are_in_frequency_order():
    centres = (np.arange(32) + 0.5) / 64
    tones = np.sin(2 * np.pi * centres[:, None] * np.arange(2048))
    assert packet_energies(tones, "db20").argmax(axis=1).tolist() == list(range(32))


def test_a_window_does_not_depend_on_its_neighbours():
    windows = noise(3, 1200)
    windows[1, 7] = np.nan
    together = packet_energies(windows)
    assert np.isnan(together[1].sum())
    np.testing.assert_array_equal(together[2], packet_energies(windows[2:])[0])


def test_any_layout_and_type_takes_one_compilation():
    whole = (100 * noise(4, 128)).astype(np.int16)
    frozen = whole.astype(np.float32)
    frozen.setflags(write=False)
    writable = whole.astype(np.float32)
    for variant in whole, frozen, writable, np.asfortranarray(frozen), whole.tolist():
        np.testing.assert_array_equal(packet_energies(variant), packet_energies(frozen))
    assert writable.flags.writeable
    assert len(packets._energies.signatures) == 1
    assert packet_energies(np.empty((0, 64))).shape == (0, 32)


def test_taps_stand_in_for_pywavelets():
    taps = wavelet_taps("db4").tolist()
    np.testing.assert_array_equal(
        energies_from_taps(noise(2, 99), taps, 3), packet_energies(noise(2, 99), "DB4", 3)
    )
    program = (
        "import sys; from cfdiag.columns.packets import energies_from_taps;"
        f"energies_from_taps([[1, 2, 3]], {taps}); sys.exit('pywt' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((noise(64),), "shape"),
        ((noise(64, 1),), "one window a row"),
        (([[1, 2], [3]],), "one length"),
        ((noise(1, 64) * 1j,), "real numbers"),
        ((noise(1, 64), "bior2.2"), "orthogonal"),
        ((noise(1, 64), "morl"), "db1 to db38"),
        ((noise(1, 64), "db2", -1), "level"),
        ((noise(1, 64), "db2", 2.5), "level"),
        ((noise(1, 64), "db2", 40), "level"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(Error, match=cause):
        packet_energies(*arguments)


@pytest.mark.parametrize("taps", [[], [1.0], [0.5, 0.5], [np.nan, 1.0]])
def test_bad_taps_are_refused(taps):
    with pytest.raises(Error, match="taps"):
        energies_from_taps(noise(1, 64), taps)
