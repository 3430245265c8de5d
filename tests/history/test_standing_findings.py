"""A finding stands until something better informed replaces it."""

from dataclasses import replace

import cfdiag
from cfdiag.datasets import simulate


def readings(condition, point, month, seed):
    recordings, _ = simulate(
        conditions=condition, machines=["pump"], per_condition=3, random_state=seed
    )
    return [
        replace(r, point=point, time=f"2024-{month:02}-0{n}") for n, r in enumerate(recordings, 1)
    ]


def surveyed():
    survey = readings("normal", "DE", 1, 0) + readings("normal", "NDE", 1, 1)
    return cfdiag.Diagnoser().fit(survey, ["normal"] * 6)


def test_one_points_new_baseline_leaves_anothers_work_order(tmp_path):
    model, history = surveyed(), cfdiag.History(tmp_path / "plant.db")
    history.diagnose(model, readings("outer", "NDE", 2, 2))
    renewed = readings("normal", "DE", 3, 3)
    history.diagnose(model.reset_baseline("pump", renewed), renewed)
    [row] = history.status().itertuples()
    assert (row.point, row.condition) == ("NDE", "outer")


def test_the_built_in_model_does_not_undo_what_a_baseline_showed(tmp_path):
    history, faulty = cfdiag.History(tmp_path / "plant.db"), readings("imbalance", "DE", 2, 2)
    for model in surveyed(), cfdiag.pretrained():
        history.diagnose(model, faulty)
        assert history.status()["condition"].tolist() == ["imbalance"]
