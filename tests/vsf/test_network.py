import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from cfdiag import VSFBP, Error, modelfile
from cfdiag.datasets import simulate

SKLEARN_EXCEPTIONS = {
    "check_estimators_unfitted": "the error is cfdiag's, which does not import scikit-learn",
    "check_estimators_dtypes": "its integers hold an all-zero spectrum, which predict refuses",
    "check_dtype_object": "a dict among the numbers is a ValueError here, not a TypeError",
    "check_estimators_empty_data_messages": "empty spectra are refused in other words",
    "check_supervised_y_no_nan": "a NaN label marks an unlabelled spectrum",
    "check_supervised_y_2d": "a column of labels is taken without scikit-learn's warning",
}


def simulated_spectra(seed, per_condition):
    recordings, labels = simulate(
        conditions=["normal", "outer", "imbalance", "misalignment"],
        per_condition=per_condition,
        machines=["fan"],
        rate=4000,
        duration=0.1,
        random_state=seed,
    )
    return np.abs(np.fft.rfft([rec.signal[:, 0] for rec in recordings])), labels


@pytest.fixture(scope="module")
def train():
    return simulated_spectra(0, 10)


@pytest.fixture(scope="module")
def test():
    return simulated_spectra(1, 25)


@pytest.fixture(scope="module")
def net(train):
    return small().fit(*train)


def small(**settings):
    return VSFBP(**{"n_features": 40, "random_state": 0, **settings})


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    results = check_estimator(VSFBP(16, random_state=0), on_fail=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    assert len(results) > 40
    assert failed <= SKLEARN_EXCEPTIONS.keys()


def test_grid_search(train):
    search = GridSearchCV(small(), {"n_features": [1, 30]}, cv=2).fit(*train)
    assert search.best_params_ == {"n_features": 30}


@pytest.mark.parametrize(
    "settings", [{}, {"variant": False}, {"fine_tune": False}, {"power": 1, "normalize": False}]
)
def test_every_setting_learns(train, test, settings):
    assert small(**settings).fit(*train).score(*test) >= 0.95


def test_the_first_stage_makes_features_sparse(train):
    def density(iterations):
        features = small(iterations=iterations).fit(train[0]).transform(train[0])
        return (features.sum(axis=1) / np.linalg.norm(features, axis=1)).mean()

    assert density(50) < 0.9 * density(0)


def test_fine_tuning_moves_weights_and_biases_to_a_better_fit(net, train):
    before = small(fine_tune=False).fit(*train)
    assert not before.filters_[:, -1].any() and net.filters_[:, -1].all()
    assert 0.5 < np.corrcoef(before.filters_.ravel(), net.filters_.ravel())[0, 1] < 1
    assert net.predict_proba(train[0]).max(1).mean() > before.predict_proba(train[0]).max(1).mean()


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA, " "])
def test_unlabelled_spectra_teach_the_first_stage(train, test, blank):
    spectra, labels = train
    few = [label if at % 10 < 4 else blank for at, label in enumerate(labels)]
    net = small(fine_tune=False).fit(spectra, few)
    np.testing.assert_array_equal(net.filters_, small().fit(spectra).filters_)
    assert net.classes_.tolist() == sorted(set(labels))
    assert net.score(*test) > 0.9


def test_a_spectrum_depends_on_neither_its_batch_nor_its_gain(net, test):
    together = net.transform(test[0])
    np.testing.assert_allclose(net.transform(test[0][7:8]), together[7:8], rtol=1e-6)
    for gain in 1e-200, 1e200:
        np.testing.assert_allclose(net.transform(gain * test[0].astype(float)), together, atol=1e-5)
    assert net.transform(test[0][:0]).shape == (0, 40)


def test_labels_keep_their_type_and_first_spelling():
    assert small().fit(np.eye(3), [7, None, 2]).predict(np.eye(3)[[0, 2]]).tolist() == [7, 2]
    net = small().fit(np.eye(3), ["Inner", " inner", "ball"])
    assert net.classes_.tolist() == ["Inner", "ball"]
    assert net.score(np.eye(3), ["INNER", None, "inner"]) == 0.5


def test_one_class_and_one_spectrum_a_class(train):
    spectra, labels = train
    assert (small().fit(spectra[:1], labels[:1]).predict_proba(spectra) == 1).all()
    assert small().fit(spectra[::10], labels[::10]).score(spectra[::10], labels[::10]) == 1
    alike = small().fit(np.ones((2, 5)), ["a", "b"])
    np.testing.assert_allclose(alike.predict_proba(np.ones((1, 5))), 0.5, atol=1e-3)


def test_all_zero_spectra_teach_nothing_and_get_no_class(net, train):
    spectra, labels = train
    padded = np.vstack([spectra, 0 * spectra[:1]])
    np.testing.assert_array_equal(small().fit(padded, [*labels, "dead"]).filters_, net.filters_)
    assert np.isfinite(net.transform(padded)).all()
    with pytest.raises(Error, match="spectrum 40 is all zeros"):
        net.predict(padded)


@pytest.mark.parametrize("settings", [{}, {"power": 1, "normalize": False}])
def test_a_saved_network_is_the_same(train, test, tmp_path, settings):
    net = small(**settings).fit(*train)
    net.save(tmp_path / "net.cfdiag")
    loaded = modelfile.read(tmp_path / "net.cfdiag", {"VSFBP": VSFBP.from_state})
    assert loaded.get_params() == net.get_params()
    np.testing.assert_array_equal(loaded.predict_proba(test[0]), net.predict_proba(test[0]))
    np.testing.assert_array_equal(loaded.predict(test[0]), net.predict(test[0]))


def test_a_state_that_does_not_fit_together_is_refused(net):
    with pytest.raises(Error, match="shape"):
        VSFBP.from_state({**net.state(), "classes": ["a"]})


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda: small().predict(np.eye(2)), "not fitted"),
        (lambda: small().fit(np.zeros((4, 3)), list("abab")), "above zero"),
        (lambda: small().fit([[1, 2], [1, np.nan]]), "spectrum 1"),
        (lambda: small().fit(np.eye(2) * 1j), "magnitudes"),
        (lambda: small().fit(np.eye(2), ["a"]), "each of 2"),
        (lambda: small().fit(np.eye(2), ["a", 1]), "mixed"),
        (lambda: small().fit(np.eye(2)).predict(np.eye(2)), "without labels"),
        (lambda: small().fit(np.eye(2)).transform(np.eye(3)), "as many lines"),
        (lambda: small(normalize=False).fit(np.eye(2)).transform([[1e200, 1]]), "its unit"),
        (lambda: small(n_features=0).fit(np.eye(2)), "n_features"),
        (lambda: small(n_features=10**9).fit(np.eye(2)), "weights"),
        (lambda: small(weight_decay=-1).fit(np.eye(2)), "weight_decay"),
        (lambda: small(power=0).fit(np.eye(2)), "power"),
        (lambda: small(random_state=-1).fit(np.eye(2)), "random_state"),
    ],
)
def test_misuse_is_named(misuse, cause):
    with pytest.raises(Error, match=cause):
        misuse()


def test_the_papers_accuracy_on_real_bearings(data):
    from bench.protocols import vsf_paper

    def spectra(clips):
        return np.abs(np.fft.rfft([clip.signal[:, 0] for clip in clips]))[:, :600]

    train, test = next(vsf_paper())
    net = VSFBP(random_state=0).fit(spectra(train), [clip.label for clip in train])
    assert net.score(spectra(test), [clip.label for clip in test]) >= 0.9987
