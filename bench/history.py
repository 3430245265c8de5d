"""Times a large simulated history, and checks that kills and several writers lose nothing.

Each `watch` is a fork of this warm process, so that the kills fall in its work and not its imports.
"""

import io
import itertools
import json
import os
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, redirect_stderr, redirect_stdout
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

import cfdiag
from bench.common import Row, run_sections
from cfdiag.cli.app import run
from cfdiag.datasets import simulate
from cfdiag.history.database import DAY, ticks
from cfdiag.history.keeping import diagnosed_and_kept
from cfdiag.history.tracking import settle
from cfdiag.history.writing import put

POINTS, EACH, KILLS, WRITERS = 5000, 200, 100, 4
WIRELESS_POINTS = 50
START = datetime(2024, 1, 1)


def scale() -> Iterator[Row]:
    """The rows are made up and have no spectra, which lie in a table that `status` never reads."""
    with tempfile.TemporaryDirectory() as folder:
        for what, share in ("a tenth", 0.1), ("all", 1.0):
            history = _plant(Path(folder, f"{share}.db"), share)
            assert len(history) == POINTS * EACH and len(history.status()) == POINTS // 4
            yield (
                f"`status()`, {what} of the points rising",
                f"{_cpu(partial(history.status, as_of='newest')):.2f} s",
            )
            command = sys.executable, "-m", "cfdiag", "status", str(history.path)
            whole = min(_cpu_of(command) for _ in range(3))
            yield f"`cfdiag status`, {what} of the points rising", f"{whole:.2f} s"
        yield from _adding(history, cfdiag.History(Path(folder, "empty.db")))


def _plant(path: Path, share: float) -> cfdiag.History:
    """Make daily readings. A rising point was never ok, so finding its onset reads all its rows."""
    history, chance = cfdiag.History(path), np.random.default_rng(0)
    rising = chance.random(POINTS) < share

    def readings() -> Iterator[tuple]:
        for day in range(EACH):
            rises = chance.normal(1, 0.5, POINTS) + rising * (3 + 8 * day / EACH)
            for at, rise in enumerate(rises.tolist()):
                priority = "plan" if rise > 10 else "watch" if rising[at] else "ok"
                found = "unknown" if rising[at] else "normal", priority, "No action.", rise
                if at % 100 == 0 and day >= EACH - 10:  # a dead sensor
                    found = "bad data", None, "No valid data: check the sensor.", None
                yield at, chance.bytes(8).hex(), ticks(START) + day * DAY, f"{day}-{at}.wav", *found

    with history.transaction(write=True) as db:
        db.execute("PRAGMA cache_size = -400000")
        names = ((at, f"m{at // 4}", f"p{at % 4}") for at in range(POINTS))
        db.executemany("INSERT INTO points VALUES (?1, ?2, ?3, ?2, ?3, NULL)", names)
        db.executemany(
            "INSERT INTO readings (place, digest, time, name, verdict, priority, action, rise, "
            "dated) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1)",
            readings(),
        )
        db.execute("INSERT INTO unsettled SELECT DISTINCT machine_key FROM points")
        settle(db)
    return history


def _adding(full: cfdiag.History, empty: cfdiag.History) -> Iterator[Row]:
    model, new = cfdiag.pretrained(), _recordings(300)
    table, kept = diagnosed_and_kept(model.knowledge_, new)
    times: dict[tuple, list[float]] = {}
    for at, reading in enumerate(kept):
        result = {name: values[at] for name, values in table.items()}
        for what, history in ("an empty history", empty), ("1,000,000 rows", full):
            clocks = time.process_time(), time.perf_counter()
            with history.transaction(write=True) as db:
                put(db, result, **reading.per_reading)
            times.setdefault((what, "CPU"), []).append(time.process_time() - clocks[0])
            times.setdefault((what, "elapsed"), []).append(time.perf_counter() - clocks[1])
    for (what, clock), taken in times.items():
        yield f"Adding a row and its spectra to {what}, {clock}", f"{1e3 * np.median(taken):.2f} ms"
    yield (
        "A reading of one channel, on disk",
        f"{empty.path.stat().st_size / len(new) / 1e3:.1f} kB",
    )
    model.set_params(n_jobs=1)
    ways = {"with no history": model.diagnose, "into a history": partial(empty.diagnose, model)}
    for what, work in ways.items():
        each = _cpu(lambda work=work: work(new)) / len(new)
        yield f"Diagnosing one second at 12 kHz, {what}", f"{1e3 * each:.1f} ms"


def kills() -> Iterator[Row]:
    """Files keep arriving. Every other kill is aimed at a transaction."""
    with tempfile.TemporaryDirectory() as name:
        folder, chance, new = Path(name), random.Random(0), _recordings(4 * KILLS + 8)
        journal, torn = folder / "plant.db-journal", 0
        _write(folder, new[:4])
        _watch(folder, "--once")  # here, so that the forks find all loaded
        _write(folder, new[4:8])
        start = time.perf_counter()
        os.waitpid(_forked(lambda: _watch(folder, "--once")), 0)
        span = time.perf_counter() - start
        for at in range(KILLS):
            _write(folder, new[8 + 4 * at :][:4])
            earlier, child = _written(journal), _forked(lambda: _watch(folder))
            time.sleep(chance.uniform(0, 1.5 * span))
            deadline = time.perf_counter() + span
            while at % 2 and _written(journal) <= earlier and time.perf_counter() < deadline:
                time.sleep(5e-5)
            os.kill(child, signal.SIGKILL)
            if not os.WIFSIGNALED(os.waitpid(child, 0)[1]):
                raise RuntimeError("a watch ended by itself")
            torn += _written(journal) > earlier
        _watch(folder, "--once")
        yield f"{KILLS} kills of `watch`, {torn} of them within a transaction", _audit(folder, new)
        lines = map(json.loads, (folder / "told.jsonl").read_text().splitlines())
        told = {line["machine"]: line["priority"] for line in lines}
        final = (
            cfdiag.History(folder / "plant.db")
            .status(as_of="newest")
            .set_index("machine")["priority"]
        )
        yield (
            "Machines whose last printed priority is out of date",
            sum(told[m] != final[m] for m in told),
        )


def _written(journal: Path) -> int:
    """Return when the journal was written, or 0. A kill can leave it until the next write."""
    try:
        return journal.stat().st_mtime_ns
    except FileNotFoundError:
        return 0


def writers() -> Iterator[Row]:
    """The writers start on a history that does not exist, and two of them get each file."""
    with tempfile.TemporaryDirectory() as name:
        folder, new, model = Path(name), _recordings(400), cfdiag.pretrained()
        model.diagnose(new[0])

        def write(turn: int) -> int:
            for at, recording in enumerate(new):
                if (at - turn) % WRITERS < 2:
                    cfdiag.History(folder / "plant.db").diagnose(model, recording)
            return 0

        children = [_forked(lambda turn=turn: write(turn)) for turn in range(WRITERS)]
        failed = sum(os.waitpid(child, 0)[1] != 0 for child in children)
        yield f"{WRITERS} writers at once, of which {failed} failed", _audit(folder, new)


def decisions(kills: int = KILLS) -> Iterator[Row]:
    """Writers diagnose and annotate by turns, and one is killed and replaced again and again.
    Each writes down what a call has done once that call returns."""
    with tempfile.TemporaryDirectory() as name:
        history, receipts = cfdiag.History(Path(name, "plant.db")), Path(name, "receipts")
        model, new, chance = cfdiag.pretrained(), _recordings(64), random.Random(0)
        history.diagnose(model, new)
        ids = history.findings(all=True)["id"].tolist()

        def write(writer: int) -> int:
            with receipts.open("a", buffering=1) as file:
                for turn in itertools.count():
                    recording, tag = new[(writer + turn) % len(new)], f"{writer}-{turn}"
                    samples = recording.signal * (1 + (1000 * writer + turn + 1) * 1e-6)
                    history.diagnose(model, replace(recording, signal=samples, name=tag))
                    file.write(f"reading {tag}\n")
                    history.annotate(ids[turn % len(ids)], tag)
                    file.write(f"note {tag}\n")
            return 0

        children = [_forked(partial(write, writer)) for writer in range(WRITERS)]
        for turn in range(kills + WRITERS):
            time.sleep(chance.uniform(0, 0.2))
            os.kill(child := children.pop(0), signal.SIGKILL)
            if not os.WIFSIGNALED(os.waitpid(child, 0)[1]):
                raise RuntimeError("a writer failed by itself")
            children += [_forked(partial(write, WRITERS + turn))] if turn < kills else []
        kept = {f"reading {tag}" for tag in history.readings()["name"]}
        kept |= {f"note {tag}" for tag in history.log()["note"]}
        done = set(receipts.read_text().splitlines())
        outcome = f"{len(done)} readings and changes to findings: {len(done - kept)} lost"
        if done - kept or not done:
            sys.exit(outcome)
        yield f"{WRITERS} writers under {kills} kills", outcome


def year() -> Iterator[Row]:
    """Thin a year of three-axis sensors that are read four times a day. A tenth have a fault. The
    rows repeat those of a few simulated recordings."""
    how = {"machines": 1, "channels": 3, "rate": 12800, "per_condition": 8}
    healthy, faulty = (
        simulate(conditions=label, random_state=1, **how)[0] for label in ("normal", "outer")
    )
    model = cfdiag.Diagnoser().fit(*simulate(conditions="normal", random_state=0, **how))
    kinds = [diagnosed_and_kept(model.knowledge_, recordings) for recordings in (healthy, faulty)]
    with tempfile.TemporaryDirectory() as name:
        history = cfdiag.History(Path(name, "plant.db"))
        with history.transaction(write=True) as db:
            for turn, point in itertools.product(range(4 * 365), range(WIRELESS_POINTS)):
                table, kept = kinds[point % 10 == 0 and turn > 2 * 365]
                when, at = START + timedelta(hours=6 * turn), turn % len(kept)
                file = f"/data/incoming/machine {point}/{when:%Y-%m-%d_%H%M}.wav"
                result = {column: values[at] for column, values in table.items()}
                result |= {"machine": f"machine {point}", "time": when, "name": file}
                put(
                    db,
                    result,
                    file=file,
                    **kept[at]._replace(digest=f"{turn:08}{point:08}").per_reading,
                )
        before, start = history.path.stat().st_size, time.perf_counter()
        history.thin()
        sizes = f"{before / 1e6:,.0f} to {history.path.stat().st_size / 1e6:,.0f} MB"
        yield (
            f"Thinning a year of {WIRELESS_POINTS} points",
            f"{sizes}, in {time.perf_counter() - start:.0f} s",
        )


def _recordings(count: int) -> list[cfdiag.Recording]:
    made, _ = simulate(
        conditions=["normal", "outer"], machines=4, per_condition=count // 8 + 1, random_state=0
    )
    random.Random(0).shuffle(made)
    times = (START + timedelta(days=EACH, hours=at) for at in range(count))
    return [
        replace(
            recording, time=time, name=f"{time:%Y-%m-%d_%H%M}.wav", machine=f"m{at % 8}", point="p0"
        )
        for at, (recording, time) in enumerate(zip(made, times, strict=False))
    ]


def _write(folder: Path, recordings: list[cfdiag.Recording]) -> None:
    for recording in recordings:
        (home := folder / "in" / str(recording.machine)).mkdir(parents=True, exist_ok=True)
        soundfile.write(home / str(recording.name), recording.signal, int(recording.rate), "FLOAT")


def _watch(folder: Path, *options: str) -> int:
    arguments = f"{folder}/in", "--history", f"{folder}/plant.db", "--settle", "0", "--rpm", "1500"
    told = (folder / "told.jsonl").open("a")
    with told, redirect_stdout(told), redirect_stderr(io.StringIO()):
        return run(["watch", *arguments, "--format", "json", *options])


def _forked(work: Callable[[], int]) -> int:
    if child := os.fork():
        return child
    code = 1
    try:
        code = work()
    finally:
        os._exit(code)


def _audit(folder: Path, recordings: list[cfdiag.Recording]) -> str:
    readings = cfdiag.History(folder / "plant.db").readings()
    counts = Counter(Path(name).name for name in readings["name"])
    lost = sum(recording.name not in counts for recording in recordings)
    with closing(sqlite3.connect(folder / "plant.db")) as db:
        (check,) = db.execute("PRAGMA integrity_check").fetchone()
        # Each reading has three spectra, or more if it shows impacts.
        query = "SELECT reading FROM spectra GROUP BY reading HAVING count(*) >= 3"
        complete = len(db.execute(query).fetchall())
    repeated = counts.total() - len(counts)
    outcome = f"{len(recordings)} recordings: {lost} lost, {repeated} repeated"
    if lost or repeated or check != "ok" or complete != len(recordings):
        sys.exit(f"{outcome}, {complete} with their spectra, integrity {check}")
    return outcome


def _cpu(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def _cpu_of(command: tuple[str, ...]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


if __name__ == "__main__":
    run_sections(
        __doc__, ["On a simulated history", "Measured"], [scale, kills, writers, decisions, year]
    )
