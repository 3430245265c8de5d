"""Kills `cfdiag ingest` at random moments, and checks that a whole model is left.

Each ingest is a fork of this warm process, so that the kills fall in its work and not its imports.
"""

import argparse
import io
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

from bench.common import markdown_table
from cfdiag.cli.app import run

WHOLE = "old", "new"


def kill_ingests(model: Path, manifest: Path, kills: int) -> Counter[tuple]:
    """Count each (moment aimed at, model left, partial files left). Half aim at the write."""
    chance, outcomes = random.Random(0), Counter[tuple]()
    old = model.read_bytes()
    with redirect_stdout(io.StringIO()):
        run(["ingest", str(model), str(manifest)])
    states = dict(zip((old, model.read_bytes()), WHOLE, strict=True))
    model.write_bytes(old)
    spans = _spans(model, manifest)
    while outcomes.total() < kills:
        aim = "the write" if outcomes.total() % 2 else "anywhere"
        model.write_bytes(old)
        earlier = _drafts(model)
        child = _ingesting(model, manifest)
        if aim == "the write":
            _await_draft(model, earlier, child)
        time.sleep(chance.uniform(0, spans[aim]))
        os.kill(child, signal.SIGKILL)
        _, status = os.waitpid(child, 0)
        if os.WIFSIGNALED(status):
            outcomes[aim, states.get(model.read_bytes(), "broken"), len(_drafts(model))] += 1
        elif status:
            raise RuntimeError("an ingest failed by itself")
    return outcomes


def _spans(model: Path, manifest: Path) -> dict[str, float]:
    """Return the seconds that an undisturbed ingest takes in all, and from its write on."""
    start, child = time.perf_counter(), _ingesting(model, manifest)
    _await_draft(model, set(), child)
    writing = time.perf_counter()
    os.waitpid(child, 0)
    end = time.perf_counter()
    return {"anywhere": end - start, "the write": end - writing}


def _ingesting(model: Path, manifest: Path) -> int:
    if child := os.fork():
        return child
    code = 1
    try:
        with redirect_stdout(io.StringIO()):
            code = run(["ingest", str(model), str(manifest)])
    finally:
        os._exit(code)


def _await_draft(model: Path, earlier: set[Path], child: int) -> None:
    ended = os.WEXITED | os.WNOHANG | os.WNOWAIT
    while _drafts(model) <= earlier and not os.waitid(os.P_PID, child, ended):
        time.sleep(5e-5)


def _drafts(model: Path) -> set[Path]:
    return set(model.parent.glob(".*.part"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--model", type=Path, help="with --manifest, in place of simulated data")
    parser.add_argument("--manifest", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        model, manifest = Path(name, "model.cfdiag"), given.manifest or Path(name, "new")
        if given.model:
            shutil.copy(given.model, model)
        else:
            with redirect_stdout(io.StringIO()):
                run(["demo", "--write", name])
                run(["train", f"{name}/train", "-o", str(model)])
        outcomes = kill_ingests(model, manifest, given.kills)
    rows = [(*outcome, count) for outcome, count in sorted(outcomes.items())]
    print(markdown_table(["Moment aimed at", "Model left", "Partial files left", "Kills"], rows))
    sys.exit(any(left not in WHOLE or drafts > 1 for _, left, drafts in outcomes))


if __name__ == "__main__":
    main()
