import pandas as pd
import pytest

import cfdiag
from cfdiag.columns import measuring
from cfdiag.datasets import simulate


@pytest.mark.parametrize("into_a_history", [False, True])
def test_a_batch_is_explained_as_its_recordings_are_and_measured_once(
    tmp_path, monkeypatch, into_a_history
):
    plant = {"conditions": ["normal", "inner", "imbalance"], "machines": 2, "duration": 1}
    model = cfdiag.Diagnoser().fit(*simulate(per_condition=3, random_state=0, **plant))
    new, _ = simulate(per_condition=2, random_state=1, **plant)
    expected, measured = [model.explain(recording) for recording in new], []

    def counted(recording, *arguments, usual=measuring.measured, **options):
        measured.append(recording.name)
        return usual(recording, *arguments, **options)

    monkeypatch.setattr(measuring, "measured", counted)
    if into_a_history:
        table = cfdiag.History(tmp_path / "plant.db").diagnose(model, new, explain=True)
    else:
        table = model.diagnose(new, explain=True)
    assert len(measured) == len(new)
    for found, alone in zip(table["explanation"], expected, strict=True):
        assert str(found) == str(alone)
        pd.testing.assert_frame_equal(found.nearest, alone.nearest, rtol=1e-3)
