import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

import cfdiag
from cfdiag.columns import Column, Family, Spectrum
from cfdiag.datasets import simulate

CONDITIONS = ["normal", "inner", "outer"]


def quick(**settings):
    return cfdiag.Diagnoser(window=1, rank=8, regularization=5, noise_regimes=False, **settings)


def simulated(**options):
    usual = {"conditions": CONDITIONS, "per_condition": 2, "rate": 6000, "random_state": 0}
    return simulate(**usual | options)


def words(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def plant():
    return simulated(duration=2.5)


@pytest.fixture(scope="module")
def result(plant):
    return cfdiag.evaluate(*plant, model=quick())


@pytest.fixture
def manifest(tmp_path):
    recordings, labels = simulated(machines=1, per_condition=4)
    rows = []
    for at, (recording, label) in enumerate(zip(recordings, labels, strict=True)):
        np.save(tmp_path / f"{at}.npy", recording.signal)
        rows.append({"file": f"{at}.npy", "rate": recording.rate, "label": label, "Load": at % 2})

    def write(*more):
        pd.DataFrame([*rows, *more]).to_csv(tmp_path / "manifest.csv", index=False)
        return tmp_path / "manifest.csv"

    return write


def test_machines_are_held_out_by_default(plant, result):
    assert result.by == "machine"
    assert result.predictions["group"].tolist() == [recording.machine for recording in plant[0]]
    assert (result.predictions.groupby("group")["fold"].nunique() == 1).all()
    assert "never seen" in words(result)


@pytest.mark.parametrize("settings", [{}, {"columns": ["wavelet", "defects"], "vsf": True}])
def test_a_fold_equals_fit_and_diagnose(plant, settings):
    recordings, labels = plant
    rows = cfdiag.evaluate(recordings, labels, model=quick(**settings)).predictions
    held = rows[rows["fold"] == 1]
    rest = [at for at in range(len(labels)) if at not in held.index]
    model = quick(**settings).fit([recordings[at] for at in rest], [labels[at] for at in rest])
    direct = model.diagnose([recordings[at] for at in held.index])
    assert held["verdict"].tolist() == direct["verdict"].tolist()
    assert held["condition"].tolist() == direct["condition"].tolist()
    np.testing.assert_allclose(held["novelty"], direct["novelty"], rtol=1e-3)


def test_figures_follow_from_the_predictions(result):
    rows = result.predictions
    for scores, column in (result, "condition"), (result.baseline, "baseline"):
        named = rows[column].where(rows[column].isin(CONDITIONS), "normal+")
        hits = (named == rows["label"]).groupby(rows["label"]).mean()
        assert scores.recall.to_dict() == pytest.approx(hits.to_dict())
        assert scores.interval[0] < scores.balanced_accuracy <= scores.interval[1]
        assert scores.confusion.sum(axis=1).tolist() == [6, 6, 6]
    doubted = (rows["verdict"] == "unknown")[rows["label"] == "normal"]
    assert result.healthy_unknown == (doubted.sum(), 6)
    expected = balanced_accuracy_score(rows["label"].tolist(), rows["baseline"].tolist())
    assert result.baseline.balanced_accuracy == pytest.approx(expected)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["groups"] == 3


def test_missed_faults_and_false_alarms_are_counted():
    recordings, labels = simulated(machines=1, per_condition=10, conditions=["normal", "outer"])
    labels[0], labels[-1] = "outer", "normal"
    plain = cfdiag.evaluate(recordings, labels, model=quick()).baseline
    assert plain.faults_called_normal.found >= 1 and plain.faults_called_normal.of == 10
    assert plain.false_alarms.found >= 1 and plain.false_alarms.of == 10


def test_labels_that_mean_nothing_score_chance():
    recordings, _ = simulated(machines=1, per_condition=40, conditions="normal", duration=2)
    result = cfdiag.evaluate(recordings, ["a", "b"] * 20, model=quick())
    assert result.by == "recording"
    for scores in result, result.baseline:
        assert scores.interval[0] < 0.5 < scores.interval[1]


def test_columns_are_computed_once_and_learners_never_see_the_test(plant):
    rated, lessons = [], []

    class Counted(Spectrum):
        name = "counted spectrum"

        def transform(self, windows):
            rated.append(len(windows))
            return super().transform(windows)

    class Spy(Family):
        name = "evaluation spy"

        def columns(self, rate, top):
            return [Column("first sample")]

        def fit(self, batches, labels):
            lessons.append(
                {round(hz * 60, 1) for batch in batches for hz in batch.shaft_hz.tolist()}
            )

        def transform(self, windows):
            return windows.samples[:, 1000:1001]

    recordings, labels = plant
    cfdiag.evaluate(*plant, model=quick(columns=[Counted()], n_jobs=1))
    assert sum(rated[:-1]) == 3 * len(labels)  # the last are of noise, for the columns' spreads
    rows = cfdiag.evaluate(*plant, model=quick(columns=["floor", Spy()], n_jobs=1)).predictions
    speeds = [round(rpm, 1) for rpm in cfdiag.pretrained().diagnose(recordings)["rpm"].tolist()]
    for lesson, (_, held) in zip(lessons, rows.groupby("fold"), strict=True):
        assert lesson == {rpm for at, rpm in enumerate(speeds) if at not in held.index}


def test_a_condition_on_one_machine_is_reported_as_untaught(plant):
    lone, _ = simulated(machines=["fan"], conditions="ball")
    result = cfdiag.evaluate(plant[0] + lone, plant[1] + ["ball"] * 2, model=quick())
    assert result.untaught.sum(axis=1).to_dict() == {"ball": 2}
    assert np.isnan(result.recall["ball"]) and "ball" not in result.confusion.index
    assert result.faults_called_normal.of == 14
    assert "ball (machine fan)" in words(result)


def test_one_recording_a_condition_gives_no_accuracy_unless_stretches_are_asked_for():
    given = simulated(machines=1, per_condition=1, duration=8)
    result = cfdiag.evaluate(*given, model=quick())
    assert result.to_dict()["balanced_accuracy"] is None
    assert "No accuracy can be measured" in words(result)
    leaky = cfdiag.evaluate(*given, by="stretch", model=quick())
    assert leaky.balanced_accuracy == 1 and leaky.interval[0] < 0.6
    assert "likely to flatter" in words(leaky)


def test_a_stretch_keeps_its_part_of_the_tachometer():
    given = simulated(machines=1, per_condition=1, duration=8, tacho=True, ramp=0.05)
    result = cfdiag.evaluate(*given, by="stretch", model=quick())
    assert len(result.predictions) == 12 and result.left_out.empty


def test_a_fold_gives_what_fit_and_diagnose_give():
    recordings, labels = simulated(machines=1, per_condition=6, duration=2)
    recordings = [replace(recording, point="AB"[at % 2]) for at, recording in enumerate(recordings)]
    days = [at % 6 // 2 for at in range(len(labels))]
    rows = cfdiag.evaluate(recordings, labels, by=days, model=quick()).predictions
    held = rows[rows["fold"] == 1]
    rest = rows.index.difference(held.index)
    model = quick().fit([recordings[at] for at in rest], [labels[at] for at in rest])
    direct = model.diagnose([recordings[at] for at in held.index])
    for column in "verdict", "condition":
        assert held[column].tolist() == direct[column].tolist()
    assert held["novelty"].tolist() == pytest.approx(direct["novelty"].tolist(), rel=0.05)


def test_one_condition_gives_false_alarms_but_no_accuracy():
    result = cfdiag.evaluate(*simulated(machines=1, conditions="normal", per_condition=8))
    assert np.isnan(result.balanced_accuracy) and result.false_alarms == (0, 8)


def test_a_manifest_by_column_with_a_copy_a_bad_file_and_a_blank(manifest, tmp_path):
    np.save(tmp_path / "copy.npy", np.load(tmp_path / "0.npy"))
    np.save(tmp_path / "blank.npy", np.load(tmp_path / "1.npy")[::-1])
    known = {"rate": 6000, "label": "NORMAL", "Load": 1}
    path = manifest(
        known | {"file": "copy.npy"},
        known | {"file": "gone.npy"},
        known | {"file": "blank.npy", "Load": None},
    )
    steps = []
    result = cfdiag.evaluate(path, by="load", model=quick(), progress=lambda *at: steps.append(at))
    assert result.predictions["group"].tolist() == ["0", "1"] * 6
    causes = dict(result.left_out.itertuples(index=False))
    assert causes.keys() == {"copy.npy", "gone.npy", "blank.npy"}
    assert causes["copy.npy"] == "the same samples as 0.npy"
    assert steps == sorted(steps) and steps[-1][0] == steps[-1][1]


def test_channels_of_one_file_stay_together(tmp_path):
    recordings, labels = simulated(machines=1, per_condition=3, channels=2)
    rows = []
    for at, (recording, label) in enumerate(zip(recordings, labels, strict=True)):
        np.savez(tmp_path / f"{at}.npz", de=recording.signal[:, 0], fe=recording.signal[:, 1])
        rows += [(f"{at}.npz", channel, 6000, label) for channel in ("de", "fe")]
    table = pd.DataFrame(rows, columns=["file", "channel", "rate", "label"])
    table.to_csv(tmp_path / "manifest.csv", index=False)
    folds = cfdiag.evaluate(tmp_path, model=quick()).predictions["fold"].tolist()
    assert folds[::2] == folds[1::2] and len(set(folds)) == 5


def test_speeds_that_differ_by_slip_are_one_group():
    given = simulated(machines=1, per_condition=4, rpm=[1797, 1796, 1750, 1748] * 3)
    result = cfdiag.evaluate(*given, by="speed", model=quick())
    assert set(result.predictions["group"]) == {"1796 to 1797", "1748 to 1750"}


def test_numbers_as_labels_and_control_characters(plant):
    recordings = [
        replace(recording, machine=f"\x1b[2J{recording.machine}") for recording in plant[0]
    ]
    labels = [*(CONDITIONS.index(label) for label in plant[1][:-1]), "\x1b[31m"]
    result = cfdiag.evaluate(recordings, labels, model=quick(healthy=0))
    assert result.false_alarms.of == 6 and "\x1b" not in str(result)
    assert list(result.to_dict()["recall"]) == ["0", "\x1b[31m", "1", "2"]


def test_a_cluster_gives_the_same_result(manifest):
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "dashboard_address": None, "n_workers": 1}
    with distributed.Client(**options) as client:
        remote = cfdiag.evaluate(manifest(), model=quick(), client=client)
    assert remote.to_dict() == cfdiag.evaluate(manifest(), model=quick(n_jobs=1)).to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "lode"}, "'lode'; choose from machine.*Load"),
        ({"by": "machine"}, "have no machine"),
        ({"by": [1, 2]}, "12 values"),
        ({"by": [1] * 12}, r"one group \(1\)"),
        ({"labels": [None] * 12}, "no recording has a label"),
        ({"model": "plant.cfdiag"}, "give a cfdiag.Diagnoser"),
    ],
)
def test_errors_name_the_remedy(manifest, options, message):
    with pytest.raises(cfdiag.Error, match=message):
        cfdiag.evaluate(manifest(), **options)


def test_real_machines_that_each_have_one_condition(data):
    result = cfdiag.evaluate(data / "mfpt" / "manifest.csv")
    assert result.by == "recording" and result.balanced_accuracy > 0.9
    assert "recognising the machine is enough" in words(result)
