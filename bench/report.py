"""Times the report on 500 simulated points. The section `picture` redraws the README's picture."""

import io
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

import cfdiag
from bench.common import Row, peer, run_sections, say_left_out
from cfdiag.datasets import simulate
from cfdiag.history.database import DAY
from cfdiag.report import write_report

CONDITIONS = ["normal", "inner", "outer", "ball", "imbalance"]
START = datetime(2025, 3, 3, 9, 30)
MACHINES = 500
PICTURE = Path("docs/figures/report.png")
_DRAWN = ".card.shown[aria-busy=false]"
_CLICK = "selector => (document.querySelector(selector).click(), performance.now() / 1000)"
_SECONDS_UNTIL = """selector => new Promise(function look(done) {
  const painted = () => setTimeout(() => done(performance.now() / 1000));
  requestAnimationFrame(() => document.querySelector(selector) ? painted() : look(done));
})"""


def speed() -> Iterator[Row]:
    """Report on 500 files of 4 s at 25.6 kHz, of which four in five are faulty."""
    options = {"rate": 25600, "machines": MACHINES // 5, "duration": 4, "per_condition": 1}
    recordings, _ = simulate(**options, conditions=CONDITIONS, random_state=1)
    healthy, _ = simulate(**options, conditions="normal", random_state=0)
    names = [f"{recording.machine}-{at % 5}" for at, recording in enumerate(recordings)]
    baselines = [replace(healthy[at // 5], machine=name) for at, name in enumerate(names)]
    model = cfdiag.Diagnoser().fit(baselines, ["normal"] * MACHINES)
    with tempfile.TemporaryDirectory() as folder:
        rows = []
        for at, recording in enumerate(recordings):
            np.save(Path(folder, f"{at}.npy"), recording.signal)
            facts = {
                "rate": recording.rate,
                "rpm": recording.rpm,
                "time": START,
                "unit": recording.unit,
            }
            rows.append(
                {"file": f"{at}.npy", "machine": names[at], **facts, **vars(recording.bearing)}
            )
        manifest, page = Path(folder, "manifest.csv"), Path(folder, "report.html")
        pd.DataFrame(rows).to_csv(manifest, index=False)
        yield _mailed("500 files, built-in model", None, manifest, page)
        yield _mailed("500 files, a baseline each", model, manifest, page)
        for days in 7, 1:
            history = cfdiag.History(Path(folder, f"every-{days}-days.db"))
            history.diagnose(model, cfdiag.read_manifest(manifest).recordings)
            _repeat(history, days)
            yield _mailed(f"a year of {len(history):,} readings", history, page)
            yield from _served(history.path) if _has_browser() else ()


def _mailed(name: str, *arguments: Any) -> Row:
    start = time.perf_counter()
    write_report(*arguments, as_of="newest")
    seconds, page = time.perf_counter() - start, arguments[-1].read_bytes()
    plotted = page.count(b'class="reading"')
    about = f"{len(page) / 1e6:.1f} MB, with the spectra of {plotted} readings"
    return f"Writing the report on {name}", f"{seconds:.1f}", about


def _served(history: Path) -> Iterator[Row]:
    """Time how long the list takes to appear, and how long a point's plots take after a click."""
    command = [sys.executable, "-m", "cfdiag", "serve", str(history), "--port=0", "--as-of=newest"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, _browser() as tab:
        try:
            address, times = server.stdout.readline().split()[1], defaultdict(list)
            for n in range(7):
                history.touch()  # empties the server's cache, as a new reading would
                tab.goto(address, wait_until="commit")
                times["the list"].append(tab.evaluate(_SECONDS_UNTIL, "#filters:not([hidden])"))
                tab.wait_for_timeout(2000)  # a user reads the list
                history.touch()
                start = tab.evaluate(_CLICK, f"#work a[href$='machine-{n + 1}-2']")
                times["a point's plots"].append(tab.evaluate(_SECONDS_UNTIL, _DRAWN) - start)
        finally:
            server.terminate()
    for name, seconds in times.items():
        yield (
            f"Serving the report: showing {name}",
            f"{np.median(seconds):.2f}",
            f"the first time, {seconds[0]:.2f} s",
        )


def _repeat(history: cfdiag.History, days: int) -> None:
    """Fill a year with copies of each reading, since diagnosing as many would take minutes."""
    tables = {"readings": "id", "spectra": "reading", "evidence": "reading"}
    with history.transaction(write=True) as db:
        for table, number in tables.items():
            db.execute(f"CREATE TEMP TABLE copied AS SELECT * FROM {table}")
            for _ in range(364 // days):
                db.execute(f"UPDATE copied SET {number} = {number} + {MACHINES}")
                if table == "readings":
                    db.execute(f"UPDATE copied SET time = time - {days * DAY}")
                db.execute(f"INSERT INTO {table} SELECT * FROM copied")
            db.execute("DROP TABLE copied")


def _has_browser() -> bool:
    if not shutil.which("chromium"):
        say_left_out("The work in a browser is left out: install Chromium, as `chromium`.")
        return False
    return peer("playwright", "test") is not None


@contextmanager
def _browser(**options: Any) -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-lcd-text"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser.new_page(**options)


def picture() -> Iterator[Row]:
    """Save the top of one point's page on a simulated plant, as Chromium shows it."""
    if not _has_browser():
        return
    screen = {"viewport": {"width": 1240, "height": 1180}, "device_scale_factor": 1.5}
    with tempfile.TemporaryDirectory() as folder, _browser(**screen) as tab:
        page = Path(folder, "report.html")
        write_report(*simulated_plant(), page, title="Machine condition report (simulated data)")
        tab.goto(f"{page.as_uri()}#m-feed-pump")
        tab.wait_for_selector(_DRAWN)
        shot = Image.open(io.BytesIO(tab.screenshot())).convert("RGB")
    shot.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(PICTURE, optimize=True)
    yield PICTURE, "", f"{PICTURE.stat().st_size / 1e6:.2f} MB"


def simulated_plant() -> tuple[cfdiag.Diagnoser, list[cfdiag.Recording]]:
    """Return a model of health, and weekly rounds in which two faults grow and one sensor dies."""
    growing = {"feed-pump": "outer", "exhaust-fan": "imbalance", "mixer": "", "compressor": ""}
    options = {"conditions": "normal", "machines": list(growing), "per_condition": 12}
    facts = {"point": "motor DE", "kw": 400, "mounting": "flexible"}
    healthy, labels = simulate(**options, duration=3, rpm=1500, random_state=2)
    model = cfdiag.Diagnoser().fit([replace(recording, **facts) for recording in healthy], labels)
    rounds = []
    for name, fault in growing.items():
        worst = {"outer": 2.5, "imbalance": 0.7}.get(fault, 0)
        severity = np.r_[np.zeros(9), np.geomspace(0.12, 1, 7) * worst]
        options = {"conditions": fault or "normal", "machines": [name], "per_condition": 16}
        weekly, _ = simulate(**options, duration=3, rpm=1500, severity=severity, random_state=1)
        if name == "mixer":
            weekly[-2:] = [
                replace(recording, signal=0 * recording.signal) for recording in weekly[-2:]
            ]
        for n, recording in enumerate(weekly):
            about = {"time": START + timedelta(weeks=n), "name": f"week-{n + 1}/{name}.wav"}
            rounds.append(replace(recording, **facts, **about))
    return model, rounds


if __name__ == "__main__":
    run_sections(__doc__, ["Work", "Seconds", "Note"], [speed], only_if_named=[picture])
