from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone

import cfdiag
from cfdiag import Error
from cfdiag.datasets import simulate
from cfdiag.papers.collaborative import PaperDiagnoser

CONDITIONS = ["imbalance", "normal", "outer"]


def simulated(seed, **options):
    options = {"machines": ["fan"], "per_condition": 8, "duration": 0.25, **options}
    return simulate(conditions=CONDITIONS, random_state=seed, **options)


def small(**settings):
    return PaperDiagnoser(**{"ranks": [1, 6], "regularizations": [0.01], "epochs": 200, **settings})


@pytest.fixture(scope="module")
def model():
    return small().fit(*simulated(0))


@pytest.mark.parametrize("joint", [True, False])
@pytest.mark.parametrize("channels", [1, 2])
def test_it_names_new_recordings(joint, channels):
    model = clone(small(joint=joint)).fit(*simulated(0, channels=channels))
    assert model.score(*simulated(1, channels=channels)) >= 0.95


def test_the_matrix_holds_shares_and_condition_ratings():
    recordings, labels = simulated(0)
    labels[1], labels[2] = None, " Imbalance"
    ratings = small(absent=0.05).fit(recordings, labels).ratings_
    assert ratings.shape == (24, 32 + 3)
    np.testing.assert_allclose(ratings.iloc[:, :32].sum(axis=1), 1, rtol=1e-5)
    expected = [[1, 0.05, 0.05], [np.nan] * 3, [1, 0.05, 0.05]]
    np.testing.assert_allclose(ratings[CONDITIONS][:3], expected, rtol=1e-6)


def test_validation_chooses_the_rank(model):
    assert model.rank_ == 6
    assert model.grid_.loc[1, 0.01] < model.grid_.loc[6, 0.01]


def test_given_validation_labels_are_scored_and_never_learned():
    recordings, labels = simulated(1)
    model = small(ranks=[6]).fit(*simulated(0), validation=(recordings, np.roll(labels, 8)))
    assert model.grid_.loc[6, 0.01] < 0.1
    assert len(model.ratings_) == 24
    assert model.score(recordings, labels) >= 0.95


def test_only_the_joint_method_depends_on_the_batch(model):
    def change(model):
        recordings, _ = simulated(1)
        alone, together = model.predict_ratings(recordings[0]), model.predict_ratings(recordings)
        return np.abs(alone - together[:1]).to_numpy().max()

    assert change(model) > 1e-4 > change(small(joint=False).fit(*simulated(0)))


def test_arrays_gain_and_offset_change_nothing(model):
    def signals(recordings):
        return np.array([5 + 1e3 * rec.signal[:, 0] for rec in recordings])

    (train, labels), (test, _) = simulated(0), simulated(1)
    found = small().fit(signals(train), labels).predict_ratings(signals(test))
    np.testing.assert_allclose(found, model.predict_ratings(test), atol=0.01)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rate": 48000}, "48000 Hz"),
        ({"signal": np.ones(500)}, "constant"),
        ({"signal": np.r_[np.arange(500), np.nan]}, "NaN"),
        ({"signal": np.arange(8)}, "fewer than"),
        ({"signal": []}, "empty"),
    ],
)
def test_a_bad_recording_gets_no_answer(model, change, cause):
    with pytest.raises(Error, match=f"simulated fan #1.*{cause}"):
        model.predict([replace(simulated(1)[0][0], **change)])


def test_misuse_is_named():
    recordings, labels = simulated(0)
    for cause, misuse in {
        "not fitted": lambda: small().predict(recordings),
        "23 labels for 24": lambda: small().fit(recordings, labels[1:]),
        "at least two": lambda: small().fit(recordings[:8], labels[:8]),
        "two recordings a condition": lambda: small().fit(recordings[::8], labels[::8]),
        "no recordings": lambda: small().fit([], []),
        "is empty": lambda: small(ranks=[]).fit(recordings, labels),
        "absent": lambda: small(absent=1).fit(recordings, labels),
    }.items():
        with pytest.raises(Error, match=cause):
            misuse()


def test_whole_numbers_stay_labels_and_it_can_be_evaluated():
    recordings, names = simulate(conditions=["normal", "outer"], machines=1, per_condition=10)
    labels = [10 if name == "normal" else 2 for name in names]
    model = PaperDiagnoser(ranks=[4], regularizations=[0.001], epochs=50)
    assert set(model.fit(recordings, labels).predict(recordings).tolist()) == {2, 10}
    assert model.classes_.tolist() == [2, 10]
    result = cfdiag.evaluate(recordings, names, model=model)
    assert result.confusion.to_numpy().sum() == 20
    assert result.predictions["novelty"].isna().all()
