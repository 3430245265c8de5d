"""Time and size of the report on 400 simulated recordings, and the README's picture of one."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import cfdiag
from bench.common import Row, run_sections
from cfdiag.datasets import simulate
from cfdiag.report import write_report

CONDITIONS = ["normal", "inner", "outer", "ball", "imbalance"]
START = datetime(2025, 3, 3, 9, 30)
PICTURE = Path("docs/figures/report.png")


def speed() -> Iterator[Row]:
    """From a manifest of 400 files, each 10 s at 25.6 kHz, to the finished page."""
    options = {"conditions": CONDITIONS, "rate": 25600, "machines": 4}
    model = cfdiag.Diagnoser().fit(*simulate(**options, duration=4, random_state=0))
    recordings, _ = simulate(**options, per_condition=20, duration=10, random_state=1)
    with tempfile.TemporaryDirectory() as folder:
        rows = []
        for at, one in enumerate(recordings):
            np.save(Path(folder, f"{at}.npy"), one.signal)
            facts = {"rate": one.rate, "rpm": one.rpm, "time": START + timedelta(days=at % 100)}
            rows.append({"file": f"{at}.npy", **facts, **vars(one.bearing)})
        fleets = {
            "4 machines": [one.machine for one in recordings],
            "400 machines": [f"machine-{at + 1}" for at in range(len(rows))],
            "No machine names": None,
        }
        manifest, page = Path(folder, "manifest.csv"), Path(folder, "report.html")
        for name, machines in fleets.items():
            pd.DataFrame(rows).assign(machine=machines).to_csv(manifest, index=False)
            start = time.perf_counter()
            write_report(model, manifest, page)
            yield name, f"{time.perf_counter() - start:.1f}", f"{page.stat().st_size / 1e6:.2f}"


def picture() -> Iterator[Row]:
    """The top of a report on a simulated plant, as headless Chromium shows it."""
    with tempfile.TemporaryDirectory() as folder:
        page, shot = Path(folder, "report.html"), Path(folder, "shot.png")
        write_report(*simulated_plant(), page, title="Machine condition report (simulated data)")
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0
        flags = ["--headless", "--disable-gpu", "--disable-background-networking"]
        flags += ["--disable-component-update", "--disable-sync", "--disable-quic"]
        flags += ["--no-first-run", "--hide-scrollbars", "--disable-lcd-text"]
        flags += [f"--user-data-dir={folder}/profile", *["--no-sandbox"] * as_root]
        flags += ["--window-size=1180,1400", "--force-device-scale-factor=1.5"]
        browser = shutil.which("chromium") or "chromium"
        command = [browser, *flags, f"--screenshot={shot}", page.as_uri()]
        subprocess.run(command, check=True, capture_output=True, timeout=60)
        with Image.open(shot) as image:
            top = image.convert("RGB").crop((0, 0, image.width, 1668))
        top.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(PICTURE, optimize=True)
    yield PICTURE, "", f"{PICTURE.stat().st_size / 1e6:.2f}"


def simulated_plant() -> tuple[cfdiag.Diagnoser, list[cfdiag.Recording]]:
    """A model, and weekly rounds of four machines in which two faults grow."""
    growing = {"feed-pump": "outer", "exhaust-fan": "imbalance", "mixer": "", "compressor": ""}
    grades = np.tile([0.3, 0.3, 0.6, 0.6, 1.0, 1.0], len(growing) * len(CONDITIONS))
    options = {"conditions": CONDITIONS, "machines": list(growing), "per_condition": 6}
    taught, labels = simulate(**options, duration=3, severity=grades, random_state=0)
    graded = np.where(np.array(labels) == "normal", np.nan, grades).tolist()
    options |= {"conditions": "normal", "per_condition": 20}
    healthy, more = simulate(**options, duration=3, random_state=2)
    model = cfdiag.Diagnoser().fit(taught + healthy, labels + more, graded + [None] * len(more))
    rounds = []
    for name, fault in growing.items():
        worst = {"outer": 1.0, "imbalance": 0.6}.get(fault, 0)
        severity = np.r_[np.zeros(9), np.linspace(min(worst, 0.3), worst, 7)]
        options = {"conditions": fault or "normal", "machines": [name], "per_condition": 16}
        weekly, _ = simulate(**options, duration=3, severity=severity, random_state=1)
        rounds += [replace(one, time=START + timedelta(weeks=n)) for n, one in enumerate(weekly)]
    return model, rounds


if __name__ == "__main__":
    run_sections(__doc__, ["400 recordings of", "Seconds", "MB"], [speed, picture])
