import numpy as np

from cfdiag.evaluation import spool


def test_matrices_come_back_whole_after_they_overflow_to_disk(monkeypatch):
    monkeypatch.setattr(spool, "_MAX_BYTES_IN_MEMORY", 100)
    rng, kept = np.random.default_rng(0), spool.Spool()
    matrices = [rng.random((rows, 3), np.float32) for rows in (2, 0, 40, 1)]
    for number, matrix in enumerate(matrices):
        kept.append(matrix)
        np.testing.assert_array_equal(kept[number // 2], matrices[number // 2])
    for number, matrix in enumerate(matrices):
        np.testing.assert_array_equal(kept[number], matrix)
