import datetime
import pickle
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cfdiag import modelfile
from cfdiag.errors import FileError, InputError
from cfdiag.factor import Factorization


def load(path):
    return modelfile.read(path, {"Factorization": Factorization.from_state})


def fitted_on(users):
    return Factorization(2).fit(pd.DataFrame({"user": users, "item": ["x", "y"], "rating": [1, 4]}))


def test_a_loaded_model_is_whole(ratings, solver, tmp_path):
    weights = np.random.default_rng(0).random(ratings.array.shape)
    model = Factorization(4, 3, solver=solver, validation_fraction=0.1).fit(
        ratings.array, weights=weights
    )
    model.save(tmp_path / "model")
    copies = load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    batch = pd.DataFrame({"user": 200, "item": [1, 120], "rating": [2, 5]})
    for other in copies:
        np.testing.assert_equal(other.state(), model.state())
        np.testing.assert_array_equal(other.complete(ratings.array), model.complete(ratings.array))
    expected = model.partial_fit(batch).recommend([0, 200])
    for other in copies:
        pd.testing.assert_frame_equal(other.partial_fit(batch).recommend([0, 200]), expected)


def test_a_model_of_format_1_takes_further_ratings():
    model = load(Path(__file__).parents[1] / "saved" / "format-1" / "Factorization.cfdiag")
    newcomer = pd.DataFrame({"user": 30, "item": [0, 4, 7], "rating": [1.0, -1.0, 0.5]})
    model.partial_fit(newcomer)
    np.testing.assert_allclose(model.user_factors_[30:], model.fold_in(newcomer), atol=1e-3)


@pytest.mark.parametrize(
    "users",
    [
        [0, 1],
        [7, 2**62],
        [7, 2**70],
        [0.5, 2.0],
        [False, True],
        ["Ω", "1"],
        [1, "1"],
        [("a", 1), ("a", (2.5, None))],
        [b"\xff", b""],
        [uuid.UUID(int=1), uuid.UUID(int=2)],
        [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)],
        pd.to_datetime([1, 2], unit="ns"),
        pd.date_range("2024-01-01", periods=2, freq="200D", tz="Europe/Berlin", unit="s"),
        [
            ("pump", pd.Timestamp("2024-01-01", tz="UTC")),
            ("fan", pd.Timestamp("2024-01-02", tz="UTC")),
        ],
        pd.Categorical(["b", "a"]),
    ],
)
def test_ids_come_back_as_they_were(users, tmp_path):
    model = fitted_on(users)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    pd.testing.assert_index_equal(loaded.users_, model.users_)
    assert list(map(type, loaded.users_)) == list(map(type, model.users_))
    np.testing.assert_array_equal(loaded.predict(users, "x"), model.predict(users, "x"))


def test_ids_that_cannot_be_saved_are_refused_and_leave_no_file(tmp_path):
    with pytest.raises(InputError, match="frozenset, which cannot be saved"):
        fitted_on([frozenset("a"), frozenset("b")]).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("part", "name", "spoil"),
    [
        ("items", "factors", lambda factors: factors[:, :1]),
        ("users", "biases", lambda biases: biases[:-1]),
        ("users", "factors", lambda factors: factors * np.float32("nan")),
        ("users", "ids", lambda _: {"values": [1] * 200}),
        ("ratings", "items", lambda items: items + np.int32(1)),
        ("ratings", "starts", lambda starts: starts[::-1]),
        ("objective", "scale", lambda _: 0),
        ("objective", "typical_item", lambda _: -1),
        ("changes", "users", lambda changes: changes[1:]),
        ("changes", "total", lambda _: -1),
        ("settings", "rank", lambda _: "many"),
    ],
)
def test_an_inconsistent_file_is_refused(ratings, tmp_path, part, name, spoil):
    state = Factorization(4, 0, solver="tiles").fit(ratings.array).partial_fit([[3.0]]).state()
    state[part][name] = spoil(state[part][name])
    modelfile.write(tmp_path / "model", "Factorization", state)
    with pytest.raises(FileError, match="not a usable model"):
        load(tmp_path / "model")
