import hashlib
import json
import pickle
import struct
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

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
        lambda array: array.astype(np.uint8),
        lambda array: None,
    ],
    ids=["a row short", "another dimension", "out of range", "another type", "absent"],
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
    # Any 16-bit number is a level.
    assert len(arrays) > 20 and {*accepted} <= {"cases.measurements.levels"}
    assert not accepted or spoil(np.zeros(1, np.int16)).tolist() == [-1]


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        ("signatures", None, "'signatures' is missing"),
        ("rows", None, "'rows' is missing"),
        ("cases.measurements", None, "'measurements' is missing"),
        ("cases.direction", [], "lacks a field"),
        ("cases.measurements.setups", [[None, None, None, [False]]], "no channel"),
        ("cases.measurements.setups", [[None, None, ["x", "y"], [True]]], "misnames"),
        ("labels", ["normal"], "labels are not those of its cases"),
    ],
)
def test_a_valid_checksum_does_not_excuse_a_part_that_is_missing_or_wrong(
    model, path, place, value, cause
):
    state = container = deepcopy(model.state())
    *parents, key = place.split(".")
    for parent in parents:
        container = container[parent]
    del container[key]
    container |= {} if value is None else {key: value}
    modelfile.write(path, "Diagnoser", state)
    with pytest.raises(FileError, match=rf"plant\.cfdiag: not a usable model: .*{cause}"):
        cfdiag.load(path)


def test_a_loaded_model_has_each_measurement_as_it_was(model, path):
    model.save(path)
    pairs = list(zip(model.snapshot()[1], cfdiag.load(path).snapshot()[1], strict=True))
    assert any(case.measurement.combs for case, _ in pairs)
    for before, after in pairs:
        for name in {*before.measurement.__slots__} - {"overall", "envelopes", "comb_envelopes"}:
            assert_equal(getattr(after.measurement, name), getattr(before.measurement, name), name)


def test_a_loaded_model_is_saved_to_the_same_bytes(model, path):
    model.save(path)
    first = path.read_bytes()
    cfdiag.load(path).save(path)
    assert path.read_bytes() == first
    assert cfdiag.load(path).get_params() == model.get_params()


@pytest.mark.parametrize(
    ("version", "kind"),
    [
        (version, kind)
        for kind in make.KINDS
        for version in range(3 if kind == "TableDiagnoser" else 1, modelfile.VERSION + 1)
    ],
)
def test_a_saved_model_of_each_format_gives_its_recorded_output(version, kind):
    folder = SAVED / f"format-{version}"
    model = cfdiag.load(folder / f"{kind}.cfdiag")
    assert type(model) is getattr(cfdiag, kind)
    with np.load(folder / f"{kind}.npz") as recorded:
        outputs = make.KINDS[kind].outputs(model, recorded["inputs"])
        if kind == "Diagnoser" and version == 1:  # it is fitted again
            del outputs["novelty"]
        for name, values in outputs.items():
            expected = recorded[name][: len(values)]
            if values.dtype.kind == "f":
                assert_allclose(values, expected, rtol=0.01, atol=1e-3, err_msg=name)
            else:
                assert_array_equal(values, expected, err_msg=name)
