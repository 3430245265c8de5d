"""What start-up loads, and where it keeps compiled kernels. bench/startup.py has the times."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cfdiag

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.name != "posix", reason="moves the home folder by HOME"),
]


def imported(start, *arguments):
    _, err = start(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).communicate()
    return {line.rpartition("|")[2].strip() for line in err.splitlines()}


def test_help_loads_no_numerics(start):
    modules = imported(start, "--help")
    assert "click" in modules and not modules & {"numpy", "numba", "pandas", "rich"}


def test_diagnose_loads_nothing_slow(start, model, new):
    modules = imported(start, "diagnose", model, new[0])
    slow = {"sklearn", "matplotlib", "scipy.signal", "scipy.optimize", "distributed", "rich"}
    assert "numba" in modules and not modules & slow


@pytest.fixture
def inspect_homeless(tmp_path, new):
    """Runs a copy of cfdiag where files stand in the way of every usual cache, even for root."""
    site, blocked = tmp_path / "site", tmp_path / "blocked"
    package = Path(cfdiag.__file__).parent
    shutil.copytree(package, site / "cfdiag", ignore=shutil.ignore_patterns("__pycache__"))
    for path in blocked, *(init.with_name("__pycache__") for init in site.rglob("__init__.py")):
        path.touch()
    usual = {k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    environment = usual | {"HOME": str(blocked / "home")}

    def inspect(**variables):
        command = sys.executable, "-m", "cfdiag", "inspect", new[0]
        env = environment | variables
        ran = subprocess.run(command, cwd=site, env=env, capture_output=True, text=True)
        assert ran.returncode == 0 and "good" in ran.stdout, ran.stderr
        return ran.stderr

    return inspect


def test_a_read_only_install_runs_and_names_the_remedy(inspect_homeless):
    assert "NUMBA_CACHE_DIR" in inspect_homeless()


def test_a_read_only_install_compiles_once_into_a_named_folder(inspect_homeless, tmp_path):
    named = {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    assert inspect_homeless(**named).count("Compiling") == 1
    assert inspect_homeless(**named) == ""
