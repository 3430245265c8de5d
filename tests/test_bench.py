"""Checks that the benchmarks run without the real data sets, and say that they did."""

import importlib
import os
import pkgutil
import subprocess
import sys

import pytest

import bench
from bench import ablation
from cfdiag.fitted import FITTED_FILE

pytestmark = pytest.mark.slow


@pytest.fixture
def run_without_data(pytestconfig):
    def run(*words):
        environment = {name: value for name, value in os.environ.items() if name != "CFDIAG_DATA"}
        return subprocess.run(
            [sys.executable, "-m", *words],
            cwd=pytestconfig.rootpath,
            env=environment,
            capture_output=True,
            text=True,
        )

    return run


@pytest.mark.parametrize(
    "words", [("bench.plant", "field", "--rigs"), ("bench.accuracy", "peers", "gearbox")]
)
def test_without_data_every_row_says_that_it_is_simulated(run_without_data, words):
    ran = run_without_data(*words)
    assert ran.returncode == 0, ran.stderr
    assert "CFDIAG_DATA" in ran.stderr
    _, _, *rows = (line for line in ran.stdout.splitlines() if line.startswith("|"))
    assert rows and all(row.startswith("| Simulated: ") and "nan" not in row for row in rows)


def test_numbers_fitted_to_simulated_input_are_never_shipped(run_without_data):
    shipped = FITTED_FILE.read_bytes()
    ran = run_without_data("bench.fit", "--write")
    assert ran.returncode == 2 and "needs the real data" in ran.stderr
    assert FITTED_FILE.read_bytes() == shipped


def test_every_benchmark_imports():
    for module in pkgutil.walk_packages(bench.__path__, "bench."):
        if module.name != "bench.engine.__main__":  # it runs when it is imported
            importlib.import_module(module.name)


@pytest.mark.parametrize("title", ablation.MODEL_SWITCHES | ablation.PLANT_SWITCHES)
def test_each_switch_of_the_ablation_replaces_something_that_exists(title):
    with ablation.switched_off(*(ablation.MODEL_SWITCHES | ablation.PLANT_SWITCHES)[title]):
        pass
