import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cfdiag.model.centroids import CentroidKey, Centroids, RunningSums
from cfdiag.priors import SPEED_LEVER


def naive_expected(sums, log_rpm, trend):
    """A weighted ridge regression for each column, as rows of a least-squares problem."""
    x = np.array([log_rpm - at_speed.slowest for at_speed in sums])
    for column, slope in enumerate(trend):
        counts, totals = np.array([(s.counts[column], s.totals[column]) for s in sums]).T
        weights, y = counts * np.exp(-abs(x)), totals / np.maximum(counts, 1) + x * slope
        rows = np.column_stack([np.ones(len(x)), x]) * np.sqrt(weights)[:, None]
        rows = np.vstack([rows, [0, SPEED_LEVER * np.sqrt(weights.sum())]])
        fitted = np.linalg.lstsq(rows, np.append(y * np.sqrt(weights), 0))[0]
        yield fitted[0] if counts.any() else np.nan


@given(st.integers(0, 2**16), st.lists(st.integers(1, 4), min_size=1, max_size=3))
def test_the_ratings_expected_at_a_speed(seed, speeds_of_each):
    rng, entries = np.random.default_rng(seed), {}
    for place, speeds in enumerate(speeds_of_each):
        for step in range(speeds):
            counts, log_rpm = rng.integers(0, 3, 7, np.int32), rng.uniform(6, 8)
            sums = RunningSums(counts, counts * rng.normal(size=7), log_rpm, log_rpm)
            entries[CentroidKey("normal", str(place), 0, "", ""), step] = sums
    centroids, trend = Centroids(entries.items()), rng.normal(size=6)
    expected = [
        list(naive_expected([sums for (of, _), sums in entries.items() if of == key], 7, trend))
        for key in centroids.keys
    ]
    assert_allclose(centroids.expected(7, trend), expected, atol=1e-5)
