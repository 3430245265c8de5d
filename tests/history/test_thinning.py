"""Thinning old spectra, and a file with damaged bytes."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import cfdiag
from cfdiag.errors import FileError


def test_thinning_keeps_every_result_and_what_a_finding_rests_on(history, model, pump, tmp_path):
    made = pump("normal", 30, 10) + pump("outer", 30, 40) + pump("normal", 40, 70)
    times = (datetime(2024, 1, 1) + timedelta(hours=12 * at) for at in range(100))
    made = [replace(recording, time=time) for recording, time in zip(made, times, strict=True)]
    history.diagnose(model, made[:45])
    history.acknowledge(1)
    history.diagnose(model, made[45:])
    before = history.readings(), history.status(as_of="newest"), history.findings()
    size = history.path.stat().st_size

    assert history.thin() > 70 and history.path.stat().st_size < 0.55 * size and not history.thin()
    after = history.readings(), history.status(as_of="newest"), history.findings()
    for frame, other in zip(before, after, strict=True):
        pd.testing.assert_frame_equal(frame, other)
    assert all(history.spectra(at) for at in [1, *history.log()["reading"], *range(87, 101)])
    history.confirm(1, model=model)
    cfdiag.report.write_report(history, tmp_path / "page.html", as_of="newest")


def test_damaged_bytes_are_called_damage(history, model, pump):
    history.diagnose(model, pump("normal", 3, 10) + pump("outer", 2, 20))
    with history.transaction(write=True) as db:
        db.execute("DELETE FROM waveforms")
    history.thin()
    whole, rng, refused = history.path.read_bytes(), np.random.default_rng(0), 0
    used = np.flatnonzero(np.frombuffer(whole, np.uint8))
    for at in rng.choice(used[used > 100], 150):
        damaged = bytearray(whole)
        damaged[at : at + 4] = rng.bytes(4)
        history.path.write_bytes(damaged[: len(whole)])
        try:
            history.status(), history.points(), history.findings(), history.log()
            for reading in history.readings()["reading"]:
                history.spectra(reading)
        except (FileError, cfdiag.errors.InputError) as error:
            refused += 1
            assert "is damaged" in str(error), error
    assert refused > 30


def test_a_damaged_peak_is_called_damage(history, model, pump):
    history.diagnose(model, pump("normal", 1, 10))
    with history.transaction(write=True) as db:
        db.execute("UPDATE spectra SET peaks = ?", (np.array([1e9, 1], "<f4").tobytes(),))
    with pytest.raises(FileError, match="is damaged"):
        history.spectra(1)


def test_nothing_is_saved_over_a_history(history, model, pump):
    history.diagnose(model, pump("normal", 1, 10))
    with pytest.raises(FileError, match="is a history"):
        model.save(history.path)
    assert len(history) == 1
