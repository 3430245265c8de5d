"""A user's own rows of the fault table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cfdiag
from cfdiag.datasets import simulate
from cfdiag.errors import InputError
from cfdiag.faults.table import table_with

CLEAN = "fault,needs,symptoms,remedy\nrub,,half orders 1; 1x 0.25,check the seals\n"


@pytest.fixture
def write(tmp_path):
    def written(text, encoding="utf-8"):
        (path := tmp_path / "faults.csv").write_text(text, encoding)
        return path

    return written


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Our faults\n\n" + CLEAN + "\n,,,\n", "utf-8-sig"),
        ('Fault;Symptoms;Action\nrub;"Half Orders 1; 1X 0,25";check the seals\n', "cp1252"),
        ("FAULT\tSYMPTOMS\tREMEDY\r\nrub\thalf orders, 1x: .25\tcheck the seals\r\n", "utf-16"),
    ],
    ids=["a title and empty rows", "semicolons", "tabs"],
)
def test_a_table_reads_alike_however_it_is_saved(write, text, encoding):
    assert table_with(write(text, encoding)) == table_with(write(CLEAN))


def test_a_data_frame_and_a_workbook_read_as_the_file_does(write, tmp_path):
    frame = pd.read_csv(write(CLEAN))
    frame.to_excel(tmp_path / "faults.xlsx", index=False)
    assert table_with(frame) == table_with(tmp_path / "faults.xlsx") == table_with(write(CLEAN))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("rub,,,", "has no symptoms"),
        ("rub,,half order,", "did you mean half orders"),
        ("rub,gear,1x,", "did you mean gears"),
        ("rub,,1x 0,", "the rise of 1x"),
        ("rub+wear,,1x,", "no \\+ in it"),
        ("rub,,1x,\nRub,,2x,", "two rows that differ"),
    ],
)
def test_a_bad_row_is_refused_with_its_cause(write, row, message):
    with pytest.raises(InputError, match=message):
        cfdiag.pretrained(faults=write(f"fault,needs,symptoms,remedy\n{row}\n"))


def test_it_is_named_with_its_own_remedy_and_is_saved_with_the_model(write, tmp_path):
    def fan(seed):
        how = {"machines": ["fan"], "rpm": 1480, "duration": 3, "random_state": seed}
        return simulate(conditions="normal", per_condition=3, **how)[0]

    recording = fan(1)[0]
    turns = np.arange(len(recording.signal))[:, None] / recording.rate * recording.rpm / 60
    halves = sum(np.sin(2 * np.pi * order * turns) for order in (0.5, 1.5, 2.5, 3.5))
    rubbing = replace(recording, signal=recording.signal + 0.5 * recording.signal.std() * halves)
    cfdiag.Diagnoser(faults=write(CLEAN)).fit(fan(0), ["normal"] * 3).save(tmp_path / "model")
    (tmp_path / "faults.csv").unlink()
    [row] = cfdiag.load(tmp_path / "model").diagnose(rubbing).itertuples()
    assert row.condition == "rub" and "check the seals" in row.action
