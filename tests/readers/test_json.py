"""JSON, in the shapes that wireless sensors send."""

import json

import numpy as np
import pytest

from cfdiag.errors import FileError, InputWarning
from cfdiag.readers import gather, read

SHAPES = {
    "flat": lambda x, y, z: {"odr": 3200, "unit": "g", "x": x, "y": y, "z": z},
    "nested": lambda x, y, z: {
        "meta": {"sampleRate": 3200, "units": "g", "battery": 3.1},
        "payload": {"acc": {"x": x, "y": y, "z": z}},
    },
    "named channels": lambda x, y, z: {
        "sampling_rate": {"value": 3.2, "unit": "kHz"},
        "channels": [
            {"axis": axis, "unit": "g", "values": values}
            for axis, values in zip("xyz", (x, y, z), strict=True)
        ],
    },
    "samples": lambda x, y, z: {
        "fs": 3200,
        "unit": "g",
        "samples": [dict(zip("xyz", row, strict=True)) for row in zip(x, y, z, strict=True)],
    },
    "rows": lambda x, y, z: {"fs": 3200, "unit": "g", "data": list(zip(x, y, z, strict=True))},
    "quoted": lambda x, y, z: {"fs": "3200", "unit": "g", "x": [*map(str, x)], "y": y, "z": z},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_recording(write, signal, shape):
    recording = read(write([json.dumps(SHAPES[shape](*signal.T.tolist()))], "node.json"))
    assert np.allclose(recording.signal, signal)
    assert (recording.rate, recording.unit) == (3200, "g")


def test_a_line_for_each_sample_with_its_time(write, signal):
    lines = [json.dumps({"time_ms": at / 2, "ax": row[0]}) for at, row in enumerate(signal)]
    recording = read(write(lines, "node.jsonl"))
    assert np.allclose(recording.signal, signal[:, :1]) and recording.rate == pytest.approx(2000)


def test_the_rate_is_never_guessed(write, signal):
    with pytest.raises(FileError, match="rate"):
        read(write([json.dumps({"x": signal[:, 0].tolist()})], "node.json"))


def test_a_unit_is_not_believed_beside_a_scale_that_may_not_be_applied(write, signal):
    message = {"fs": 3200, "unit": "g", "scale": 0.004, "x": signal[:, 0].tolist()}
    recording = read(write([json.dumps(message)], "node.json"))
    assert recording.unit is None and "scale" in recording.notes[0]


def test_json_that_is_cut_short_is_refused(write, signal):
    with pytest.raises(FileError, match=r"node\.json.*cut short"):
        read(write([json.dumps({"fs": 3200, "x": signal[:, 0].tolist()})[:-40]], "node.json"))


def test_a_folder_says_what_it_passed_over_and_why(tmp_path, write, signal):
    write([json.dumps(SHAPES["flat"](*signal.T.tolist()))], "node.json")
    write(['{"interval": 600}'], "settings.json"), write(["a"], "a.png"), write(["b"], "b.png")
    with pytest.warns(InputWarning, match=r"passed over 3 files: 2 .*\.png.*1 of JSON"):
        [recording] = gather(tmp_path).recordings
    assert recording.signal.shape == (600, 3)
