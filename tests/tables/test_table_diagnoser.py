import pickle

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import cfdiag
from cfdiag import TableDiagnoser
from cfdiag.errors import InputError, InputWarning
from cfdiag.tables.centroids import Scatter
from tests.tables.fans import GAINS, TAUGHT, fans


@pytest.fixture(scope="module")
def model():
    return TableDiagnoser().fit(*fans())


@given(width=st.integers(1, 40), rank=st.integers(1, 12), missing=st.sampled_from([0, 0.5, 1]))
def test_the_fold_in_matches_its_twin(width, rank, missing):
    rng = np.random.default_rng(width)
    scatter = Scatter(rng.normal(size=(width, rank)), rng.uniform(0.1, 1, width))
    rows, means = rng.normal(size=(4, width)), rng.normal(size=(3, width))
    rows[rng.random(rows.shape) < missing] = np.nan
    covariance = scatter.loadings @ scatter.loadings.T + np.diag(scatter.noise**2)
    for row, losses in zip(rows, scatter.losses(rows, means), strict=True):
        known = ~np.isnan(row)
        for mean, loss in zip(means, losses, strict=True):
            apart = (row - mean)[known]
            expected = apart @ np.linalg.solve(covariance[np.ix_(known, known)], apart)
            assert loss == pytest.approx(expected, rel=2e-3, abs=2e-3)
            assert scatter.terms(row, mean).sum() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("missing", "labelled", "least"), [(0, 12, 0.98), (0.3, 120, 0.92)])
def test_raw_features_with_gaps_and_few_labels_are_named(missing, labelled, least):
    table, labels = fans(missing=missing)
    labels[labelled:] = None
    assert TableDiagnoser().fit(table, labels).score(*fans(seed=1, missing=missing)) >= least


def test_a_columns_unit_and_order_and_spelling_change_nothing(model):
    (table, labels), (new, _) = fans(), fans(seed=1)
    units = [1e-3, 9.81, 1, 1e6, 1, 1, 1 / 60, 1.8]
    other = TableDiagnoser().fit(table * units, labels)
    assert_allclose(other.predict_proba(new * units), model.predict_proba(new), atol=1e-3)
    retyped = new.iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()}")
    for form in retyped, new.to_numpy(), polars.DataFrame(new.to_dict("list")), pyarrow.table(new):
        assert_array_equal(model.predict_proba(form), model.predict_proba(new))


def test_a_novel_row_is_unknown_but_is_still_given_a_taught_label(model):
    new, labels = fans(seed=1)
    verdicts = model.diagnose(new)
    assert (verdicts.verdict == np.where(labels == "normal", "normal", "fault")).mean() > 0.95
    assert 0.5 < verdicts.novelty.median() < 2
    strangers = pd.concat([fans(["misalignment"])[0], 0 * new[:1], -new[:1]])
    assert set(model.diagnose(strangers).verdict) == {"unknown"}
    assert set(model.predict(strangers)) <= set(TAUGHT)


def test_health_alone_is_a_baseline():
    model = TableDiagnoser().fit(*fans(["normal"], 100))
    new, labels = fans(list(GAINS), seed=1)
    is_normal = model.diagnose(new).verdict == "normal"
    assert is_normal[labels == "normal"].mean() > 0.9
    assert not is_normal[labels != "normal"].any()


def test_nothing_is_normal_for_want_of_cells(model):
    rows = fans(["normal"], 4, seed=1)[0].set_axis(list("abcd"))
    rows.loc["a"], rows.iloc[1, 1:], rows.iloc[2, 0] = np.nan, np.nan, np.inf
    assert model.diagnose(rows).verdict.to_dict() == {
        "a": "bad data", "b": "unknown", "c": "bad data", "d": "normal",
    }  # fmt: skip
    assert set(model.predict(rows)) <= set(TAUGHT)
    assert model.diagnose(rows[:0]).empty


def test_a_category_can_decide_and_ids_are_left_out():
    table, _ = fans(["normal"], 80)
    table["oil"] = np.tile(["clear", "Dark "], 40)
    table["id"], table["time"] = [f"r{n}" for n in range(80)], pd.date_range("2024", periods=80)
    with pytest.warns(InputWarning, match="left out the columns 'id', 'time'"):
        model = TableDiagnoser().fit(table, np.tile(["normal", "wear"], 40))
    verdicts = model.diagnose(table[:4].assign(oil=["dark", "CLEAR", None, "milky"]))
    assert verdicts.verdict.tolist()[:2] == ["fault", "normal"]
    new = table.assign(**fans(["normal"], 80, seed=1)[0], oil=None)
    assert (model.diagnose(new).verdict == "unknown").mean() > 0.9
    assert "oil 'milky' was not taught" in verdicts.note[3]
    assert model.explain(table.iloc[1]).contributions.column[0] == "oil"


def test_a_new_condition_is_ingested_without_a_refit():
    model, (new, labels) = TableDiagnoser().fit(*fans()), fans(list(GAINS), seed=1)
    factors = model.transform(new)
    model.partial_fit(fans(seed=3)[0])
    assert model.refit_due_
    model.partial_fit(*fans(["misalignment"], 10, seed=2))
    assert_array_equal(model.transform(new), factors)
    assert model.score(new, labels) > 0.98
    assert (model.diagnose(new).verdict != "unknown").mean() > 0.9
    assert model.refit().score(new, labels) > 0.98
    assert not model.refit_due_


def test_labels_come_back_as_given_and_a_compound_rates_its_parts():
    table, labels = fans()
    numbers = pd.factorize(labels)[0]
    assert_array_equal(TableDiagnoser(healthy=0).fit(table, numbers).predict(table), numbers)
    labels[labels == "bearing"] = "Imbalance+wear"
    ratings = TableDiagnoser().fit(table, labels).predict_ratings(table[:3])
    assert_allclose(ratings, [[0, 1, 0], [1, 0, 0], [1, 0, 1]], atol=0.01)
    assert ratings.columns.tolist() == ["imbalance", "normal", "wear"]


def test_a_call_is_explained_by_its_columns(model):
    row = fans(["imbalance"], 1, seed=1)[0].iloc[0]
    found = model.explain(row)
    assert (found.condition, found.against) == ("imbalance", "normal")
    assert set(found.contributions.column[:2]) == {"1x", "velocity"}
    first = found.contributions.iloc[0]
    assert first.value == pytest.approx(first.usual, rel=0.4)
    assert f"{first.column} is {first.value:.4g}" in str(found)
    assert model.explain(row.to_dict() | {"temperature": 90}).unusual.column[0] == "temperature"


def test_the_joint_matrix_stores_only_the_rated_cells():
    table, labels = fans(missing=0.3)
    labels[6:] = None
    model = TableDiagnoser().fit(table, labels)
    matrix, rows, columns = model.joint_matrix(sparse=True)
    assert matrix.nnz == table.count().sum() + 6 * 3
    assert (len(rows), columns[0], columns[-1]) == (120, "velocity", "condition: normal")


def test_it_is_saved_whole(tmp_path):
    table, labels = fans(missing=0.2)
    table["oil"] = np.tile(["clear", "dark", None, "dark"], 30)
    model = TableDiagnoser().fit(table[:60], labels[:60]).partial_fit(table[60:], labels[60:])
    model.save(tmp_path / "fans.cfdiag")
    for other in cfdiag.load(tmp_path / "fans.cfdiag"), pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(other.diagnose(table), model.diagnose(table))
    assert_array_equal(
        cfdiag.load(tmp_path / "fans.cfdiag").refit().transform(table),
        model.refit().transform(table),
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.drop(columns="2x"), "lacks the column '2x'"),
        (lambda table: table.to_numpy()[:, :5], "has 5 features"),
        (lambda table: table.assign(rpm="fast"), "'rpm' holds numbers, but row 0 has 'fast'"),
        (lambda table: table.assign(RPM=1), "2 columns named 'rpm'"),
        (lambda table: table.assign(rpm=np.inf), "row 0 has an infinite 'rpm'"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_and_changes_nothing(model, change, cause):
    table, labels = fans(seed=1)
    with pytest.raises(InputError, match=cause):
        model.partial_fit(change(table), labels)
    assert len(model.labels_) == 120


def test_a_further_column_is_not_passed_over_in_silence(model):
    with pytest.warns(InputWarning, match="not fitted on the column 'noise'"):
        model.predict(fans()[0].assign(noise=1))


@pytest.mark.filterwarnings("ignore")
def test_it_is_a_scikit_learn_classifier():
    results = check_estimator(TableDiagnoser(n_jobs=1), on_fail=None)
    failed = {
        result["check_name"]: result["exception"]
        for result in results
        if result["status"] == "failed"
    }
    # These want scikit-learn's own words for an error, or its warning about a column of labels.
    wording = {
        "check_estimators_empty_data_messages",
        "check_requires_y_none",
        "check_supervised_y_2d",
    }
    assert failed.keys() <= wording
    assert GridSearchCV(TableDiagnoser(), {"rank": [1, 8]}, cv=2).fit(*fans()).best_score_ > 0.95


def test_it_is_evaluated_on_held_out_machines():
    table, labels = fans()
    result = cfdiag.evaluate(table, labels, by=np.arange(120) // 30, model=TableDiagnoser())
    assert min(result.balanced_accuracy, result.baseline.balanced_accuracy) > 0.95
    assert "120 rows in 4 groups" in str(result)
    assert cfdiag.evaluate(table, labels, by="rpm", model=TableDiagnoser()).unknown.found > 100
