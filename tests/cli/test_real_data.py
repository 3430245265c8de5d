import numpy as np
import pandas as pd
import pytest
import scipy.signal

import cfdiag


@pytest.fixture(scope="module")
def without_105(cli, data, tmp_path_factory):
    """A model of the CWRU records, where normal is at 48 kHz and every fault at 12."""
    folder = tmp_path_factory.mktemp("cwru")
    table = pd.read_csv(data / "cwru" / "manifest.csv").query("file != '105.mat'")
    table["file"] = [data / "cwru" / name for name in table["file"]]
    table.to_csv(folder / "manifest.csv", index=False)
    assert cli("train", folder / "manifest.csv", "-o", folder / "m.cfdiag").code == 0
    return folder / "m.cfdiag"


def test_an_untaught_inner_race_record_is_named(cli, data, without_105):
    options = "--rate=12000", "--channel=X105_DE_time", "--format=json"
    [row] = cli("diagnose", without_105, data / "cwru" / "105.mat", *options).json
    assert (row["verdict"], row["condition"]) == ("fault", "inner")


@pytest.mark.parametrize("number", [97, 99])
def test_a_12_khz_copy_of_a_normal_record_is_normal(cli, data, without_105, tmp_path, number):
    normal = cfdiag.read(data / "cwru" / f"{number}.mat", rate=48000, channel=f"X0{number}_DE_time")
    np.save(tmp_path / "copy.npy", scipy.signal.resample_poly(normal.signal[:, 0], 1, 4))
    [row] = cli("diagnose", without_105, tmp_path / "copy.npy", "--rate=12k", "--format=json").json
    assert row["verdict"] == "normal"


def test_the_stopped_machine_of_a_run_to_failure_does_not_stop_training(cli, data, tmp_path):
    ran = cli("train", data / "ims", "-o", tmp_path / "m.cfdiag")
    assert ran.code == 0 and "left out 2004.02.19.06.22.39.npz: stopped machine" in ran.err
