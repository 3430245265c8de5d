"""The Diagnoser among scikit-learn's tools, and the package's lazy names."""

import ast
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

import cfdiag
from cfdiag import Diagnoser
from cfdiag.datasets import simulate

ANY_LENGTH = "a row is a signal, which may have any length, so there is no count of features"
OWN_WORDS = "it is refused with a ValueError, but in words about signals, not scikit-learn's"
CANNOT_APPLY = {
    "check_n_features_in": ANY_LENGTH,
    "check_n_features_in_after_fitting": ANY_LENGTH,
    "check_estimators_partial_fit_n_features": ANY_LENGTH,
    "check_classifiers_train": ANY_LENGTH,
    "check_transformer_general": ANY_LENGTH,
    "check_transformer_data_not_an_array": ANY_LENGTH,
    "check_complex_data": OWN_WORDS,
    "check_estimators_empty_data_messages": OWN_WORDS,
    "check_estimators_nan_inf": OWN_WORDS,
    "check_estimator_sparse_tag": OWN_WORDS,
    "check_estimator_sparse_array": OWN_WORDS,
    "check_estimator_sparse_matrix": OWN_WORDS,
    "check_fit2d_predict1d": OWN_WORDS,
    "check_requires_y_none": OWN_WORDS,
    "check_supervised_y_2d": "a column of labels is taken without scikit-learn's own warning",
    "check_classifiers_regression_target": "any number may name a condition, such as 0.007",
}


class Sounded(Diagnoser):
    """scikit-learn's checks pass rows of a few numbers, far too short to be signals.

    This plays each row as a signal, in which each number sets the loudness of one band.
    """

    def fit(self, X, y, severity=None, **options):
        return super().fit(sounded(X), y, severity, **options)

    def partial_fit(self, X, y, classes=None):
        return super().partial_fit(sounded(X), y, classes=classes)

    def predict(self, X):
        return super().predict(sounded(X))

    def predict_proba(self, X):
        return super().predict_proba(sounded(X))

    def transform(self, X):
        return super().transform(sounded(X))

    def score(self, X, y):
        return super().score(X, y)


def sounded(table):
    rows = np.asarray(table)
    if rows.ndim != 2 or not 0 < rows.shape[1] < 256 or rows.dtype.kind not in "iufO":
        return table
    noise = np.fft.rfft(np.random.default_rng(0).standard_normal(512))
    levels = np.column_stack([np.arcsinh(rows.astype(float)), np.zeros(len(rows))])
    return np.fft.irfft(noise * np.exp(levels[:, np.arange(257) * levels.shape[1] // 257]))


@pytest.mark.filterwarnings("ignore")
def test_check_estimator():
    results = check_estimator(Sounded(rate=512, noise_regimes=False, n_jobs=1), on_fail=None)
    failed = {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"}
    assert {name: error for name, error in failed.items() if name not in CANNOT_APPLY} == {}
    for name in failed:
        if CANNOT_APPLY[name] == OWN_WORDS:
            error = failed[name]  # scikit-learn 1.6 raises some again as they are
            assert isinstance(error.__cause__ or error.__context__ or error, cfdiag.Error), name
    assert sum(one["status"] == "passed" for one in results) >= 30


EVEN, ODD = np.arange(24).reshape(-1, 2).T
ALTERNATE = [(EVEN, ODD), (ODD, EVEN)]  # so that both machines are on both sides


@pytest.fixture(scope="module")
def plant():
    return simulate(conditions=["normal", "outer", "gear"], machines=2, random_state=0)


def test_a_clone_has_the_settings_and_not_the_fit(plant):
    model = Diagnoser(rank=5, columns=["floor", cfdiag.columns.Spectrum(64)]).fit(*plant)
    twin = clone(model)
    assert repr(twin) == repr(model) == "Diagnoser(columns=['floor', Spectrum()], rank=5)"
    assert is_classifier(twin)
    check_is_fitted(model)
    with pytest.raises(NotFittedError):
        check_is_fitted(twin)


def test_settings_take_effect_at_the_next_fit(plant):
    model = Diagnoser(rank=5).fit(*plant)
    before = model.diagnose(plant[0])
    assert model.set_params(rank=3, healthy="gear", window=0.5).diagnose(plant[0]).equals(before)
    assert model.fit(*plant).rank_ == 3
    with pytest.raises(cfdiag.Error, match="no setting 'rnak'"):
        model.set_params(rnak=3)


@pytest.mark.parametrize("scoring", [None, "balanced_accuracy", "roc_auc_ovr"])
def test_cross_val_score(plant, scoring):
    assert cross_val_score(Diagnoser(), *plant, cv=ALTERNATE, scoring=scoring).min() > 0.9


def test_cross_val_predict_by_machine(plant):
    folds = {"cv": GroupKFold(2), "groups": [one.machine for one in plant[0]]}
    chances = cross_val_predict(Diagnoser(), *plant, method="predict_proba", **folds)
    assert (chances.argmax(axis=1) == 2).tolist() == [label == "outer" for label in plant[1]]


def test_a_grid_search_over_a_pipeline_of_arrays(plant):
    signals, labels = np.array([one.signal[:, 0] for one in plant[0]]), np.array(plant[1])
    pipeline = make_pipeline(FunctionTransformer(np.diff), Diagnoser(rate=12000))
    search = GridSearchCV(pipeline, {"diagnoser__rank": [2, 6]}, cv=ALTERNATE, error_score="raise")
    search.fit(signals, labels)
    assert search.best_estimator_[-1].rank_ == search.best_params_["diagnoser__rank"]
    assert search.best_score_ > 0.9
    assert search.predict(signals).tolist() == plant[1]


def test_the_stub_names_what_the_package_loads():
    stub = ast.parse(Path(cfdiag.__file__).with_suffix(".pyi").read_text())
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    stubbed = {}
    exec(compile(ast.Module(imports, []), "stub", "exec"), {}, stubbed)
    assert stubbed == {name: getattr(cfdiag, name) for name in cfdiag.__all__}


def test_the_joint_matrix_comes_sparse_and_samples_have_factors(plant):
    model = Diagnoser(rank=5).fit(*plant)
    dense, (matrix, rows, columns) = model.joint_matrix(), model.joint_matrix(sparse=True)
    assert (rows.tolist(), columns.tolist()) == (dense.index.tolist(), dense.columns.tolist())
    assert matrix.nnz == dense.count().sum() < dense.size
    np.testing.assert_array_equal(matrix.toarray(), dense.fillna(0))
    factors = model.transform(plant[0])
    assert factors.shape == (24, 5)
    np.testing.assert_allclose(model.transform(plant[0][3]), factors[3:4], atol=1e-4)
    block = model.knowledge_.layout_models[0]
    row = dense.iloc[:, : len(block.centre)].loc[[rows[0]]].mean() - block.centre
    loadings = block.factors.loadings
    gram = loadings.T @ loadings + model.regularization_ * np.eye(5)
    ridge = np.linalg.solve(gram, (row * block.factors.scale).fillna(0) @ loadings)
    np.testing.assert_allclose(factors[0], ridge, atol=0.02)
