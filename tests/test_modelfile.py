import hashlib
import json
import pickle
import struct
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cfdiag
from cfdiag import modelfile
from cfdiag.datasets import simulate
from cfdiag.errors import FileError, InputError
from tests.saved import make

SAVED = Path(make.__file__).parent
PREFIX = struct.Struct("<8sIQQ")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "plant.cfdiag"


@pytest.fixture(scope="module")
def model():
    return cfdiag.Diagnoser().fit(*simulate(conditions=["normal", "outer"], random_state=0))


@pytest.fixture
def content(path):
    modelfile.write(path, "Toy", {"values": np.arange(5.0)})
    return path.read_bytes()


def read(path):
    return modelfile.read(path, {"Toy": dict})


def assemble(path, header, arrays=b"", version=1):
    """A file with a valid checksum, laid out by hand as docs/model-file.md says."""
    body = PREFIX.pack(b"\x89CFDIAG\n", version, len(header), len(arrays)) + header + arrays
    path.write_bytes(body + hashlib.sha256(body).digest())


def toy_header(**entry):
    array = {"$array": {"dtype": "<i2", "shape": [2, 2], "offset": 0} | entry}
    return json.dumps({"kind": "Toy", "state": {"values": array}}).encode()


def test_values_and_arrays_come_back(path):
    plain = {"text": "Lüfter\n\ud800", "list": [1, 2.5, None, True], "nested": {"big": 2**70}}
    arrays = [
        np.array([np.nan, 1], np.float16),
        np.arange(6, dtype=">i4").reshape(2, 3).T,
        np.empty((0, 3)),
        np.array(True),
    ]
    modelfile.write(path, "Toy", plain | {"arrays": arrays, "scalar": np.float32(0.5)})
    state = read(path)
    for back, array in zip(state.pop("arrays"), arrays, strict=True):
        assert_array_equal(back, array.astype(array.dtype.newbyteorder("<")), strict=True)
    assert state == plain | {"scalar": 0.5}


@pytest.mark.parametrize("value", [print, np.array(["text"]), np.array([None]), {1}])
def test_what_is_not_plain_is_not_saved_and_the_old_file_stays(path, content, value):
    with pytest.raises(InputError, match="cannot be saved"):
        modelfile.write(path, "Toy", {"value": value})
    assert path.read_bytes() == content


def test_the_documented_layout_is_read(path):
    assemble(path, toy_header(), struct.pack("<4h", 1, 2, 3, 4))
    assert read(path)["values"].tolist() == [[1, 2], [3, 4]]


def test_any_changed_byte_is_noticed(path, content):
    for at in range(len(content)):
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x10]) + content[at + 1 :])
        with pytest.raises(FileError, match="corrupt" if at >= PREFIX.size else path.name):
            read(path)


def test_a_file_cut_anywhere_is_truncated(path, content):
    for length in range(len(modelfile.MAGIC), len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(FileError, match="truncated"):
            read(path)


def test_bytes_after_the_end_are_corrupt(path, content):
    path.write_bytes(content + b"\n")
    with pytest.raises(FileError, match="corrupt"):
        read(path)


@pytest.mark.parametrize("foreign", [b"", b"file,label\n", pickle.dumps({"kind": "Diagnoser"})])
def test_a_foreign_file(path, foreign):
    path.write_bytes(foreign)
    assert not modelfile.is_model(path)
    with pytest.raises(FileError, match=r"plant\.cfdiag: not a cfdiag model"):
        cfdiag.load(path)


def test_a_missing_file_or_a_folder(path):
    for wrong in path, path.parent:
        with pytest.raises(FileError, match="cannot be read"):
            cfdiag.load(wrong)


def test_a_newer_file_says_to_upgrade(path):
    assemble(path, b"{}", version=modelfile.VERSION + 1)
    with pytest.raises(FileError, match=r"newer.*upgrade"):
        cfdiag.load(path)


def test_another_kind_is_named(path, content):
    with pytest.raises(FileError, match="holds a Toy"):
        cfdiag.load(path)


@pytest.mark.parametrize(
    "header",
    [
        b"not JSON",
        b"[]",
        b'{"kind": "Toy"}',
        toy_header(dtype="O"),
        toy_header(dtype="nonsense"),
        toy_header(shape=[-1]),
        toy_header(shape=[10**12]),
        toy_header(offset=2),
        toy_header(offset=-8),
    ],
)
def test_a_valid_checksum_does_not_excuse_a_wrong_header(path, header):
    assemble(path, header, bytes(8))
    with pytest.raises(FileError, match="not a usable model"):
        read(path)


def arrays_in(state, trail=()):
    """(container, key, its place) for each array in a state."""
    for key, value in state.items() if isinstance(state, dict) else enumerate(state):
        if isinstance(value, np.ndarray):
            yield state, key, ".".join(map(str, (*trail, key)))
        elif isinstance(value, dict | list):
            yield from arrays_in(value, (*trail, key))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda array: array[:-1],
        lambda array: array[None],
        lambda array: np.full_like(array, np.inf if array.dtype.kind == "f" else -1),
        lambda array: None,
    ],
    ids=["a row short", "another dimension", "infinite", "absent"],
)
def test_a_valid_checksum_does_not_excuse_a_wrong_array(model, path, spoil):
    state, accepted = deepcopy(model.state()), []
    arrays = [one for one in arrays_in(state) if one[1] != "history"]  # it has any length
    for container, key, place in arrays:
        array = container[key]
        container[key] = spoil(array)
        modelfile.write(path, "Diagnoser", state)
        container[key] = array
        try:
            cfdiag.load(path)
            accepted.append(place)
        except FileError:
            pass
    assert len(arrays) > 10 and not accepted


def test_a_loaded_model_is_saved_to_the_same_bytes(model, path):
    model.save(path)
    first = path.read_bytes()
    cfdiag.load(path).save(path)
    assert path.read_bytes() == first
    assert cfdiag.load(path).get_params() == model.get_params()


@pytest.mark.parametrize("version", range(1, modelfile.VERSION + 1))
@pytest.mark.parametrize("kind", make.KINDS)
def test_a_saved_model_of_each_format_gives_its_recorded_output(version, kind):
    folder = SAVED / f"format-{version}"
    model = cfdiag.load(folder / f"{kind}.cfdiag")
    assert type(model) is getattr(cfdiag, kind)
    with np.load(folder / f"{kind}.npz") as recorded:
        outputs = make.KINDS[kind].outputs(model, recorded["inputs"])
        assert {"inputs", *outputs} == set(recorded)
        if kind == "Diagnoser" and version < modelfile.VERSION:
            # It is fitted again, so it keeps its cases and its answers, but not their decimals.
            outputs = {name: outputs[name][:3] for name in ("verdict", "condition", "severity")} | {
                "cases": outputs["cases"]
            }
        for name, values in outputs.items():
            expected = recorded[name][: len(values)] if name != "cases" else recorded[name]
            if values.dtype.kind == "f":
                assert_allclose(values, expected, rtol=0.01, atol=1e-3, err_msg=name)
            else:
                assert_array_equal(values, expected, err_msg=name)


def test_a_format_1_model_keeps_every_rating_and_goes_on_learning(path):
    saved = SAVED / "format-1" / "Diagnoser.cfdiag"
    before = modelfile.read(saved, {"Diagnoser": dict})["cases"]
    model = cfdiag.load(saved)
    kept = model.joint_matrix()
    assert kept.index.unique().tolist() == list(dict.fromkeys(before["name"]))
    assert_array_equal(kept.iloc[:, :100], before["ratings"][:, :100])
    assert_array_equal(kept["overall level"], before["ratings"][:, -1])
    options = {"machines": ["pump"], "rate": make.RATE, "rpm": make.RPM, "random_state": 9}
    model.partial_fit(*simulate(conditions="inner", **options)).save(path)
    assert len(cfdiag.load(path).cases_) == len(before["id"]) + 4
    recordings, labels = simulate(conditions=["normal", "inner"], **options | {"random_state": 8})
    assert cfdiag.load(path).predict(recordings).tolist() == labels
