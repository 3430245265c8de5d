import io
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import pytest

from cfdiag.cli.app import run


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def in_this_process(*arguments):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        code = run([str(argument) for argument in arguments])
    return Ran(code, out.getvalue(), err.getvalue())


@pytest.fixture(scope="session")
def cli():
    return in_this_process


@pytest.fixture(scope="session")
def start():
    """Starts the command line as a process of its own."""

    def start(*arguments, env=None, interruptible=False, **options):
        if interruptible:
            # A background job ignores interrupts, and its children inherit that.
            options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        return subprocess.Popen(
            [sys.executable, "-m", "cfdiag", *map(str, arguments)],
            env=os.environ | (env or {}),
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options},
        )

    return start


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """The demo's folder, with a model trained on it. Tests leave it as it is."""
    folder = tmp_path_factory.mktemp("simulated")
    assert in_this_process("demo", "--write", folder).code == 0
    assert in_this_process("train", folder / "train", "-o", folder / "model.cfdiag").code == 0
    return folder


@pytest.fixture
def model(simulated, tmp_path):
    """A copy of the model, alone in its folder."""
    (tmp_path / "models").mkdir()
    return shutil.copy(simulated / "model.cfdiag", tmp_path / "models" / "plant.cfdiag")


@pytest.fixture(scope="session")
def new(simulated):
    """Untaught files of a pump: normal, inner, outer, ball, gear, imbalance and misalignment."""
    return sorted((simulated / "new").glob("*.wav"))
