import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cfdiag.signals import tones_of


def naive_tones(power, edges):
    density, centres, found = power / np.diff(edges), (edges[1:] + edges[:-1]) / 2, []
    for top in range(3, len(power) - 3):
        sides = density[: top - 2][-32:], density[top + 3 :][:32]
        medians = [np.sort(side)[(len(side) - 1) // 2] for side in sides]
        if density[top - 1] < density[top] >= density[top + 1] and density[top] > 20 * max(medians):
            cells = [top - 1, top, top + 1]
            cells += [top + 2 * k for k in (-1, 1) if density[top + 2 * k] < density[top + k]]
            found.append((np.average(centres[cells], weights=power[cells]), power[cells].sum()))
    return np.reshape(found, (-1, 2))


@given(st.integers(0, 2**16), st.integers(0, 300))
def test_it_is_a_test_against_two_medians_and_a_sum(seed, cells):
    rng = np.random.default_rng(seed)
    power, edges = rng.lognormal(0, 2.5, cells), np.cumsum(rng.uniform(0.5, 2, cells + 1))
    assert_allclose(tones_of(power, edges), naive_tones(power, edges))


def test_a_slope_or_a_step_is_no_tone():
    noise, cells = np.random.default_rng(0).exponential(1, 2000), np.arange(2001.0)
    for shape in 1 / cells[1:] ** 4, np.where(cells[1:] < 900, 1e6, 1):
        assert len(tones_of(noise * shape, cells)) == 0
