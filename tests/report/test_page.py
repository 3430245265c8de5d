import os
import re
import shutil
import subprocess
from dataclasses import replace
from datetime import UTC, datetime
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import cfdiag
from cfdiag.datasets import simulate
from cfdiag.report import page, write_report

HOSTILE = '<img src=x onerror="document.title=1"></svg><script>x</script> $x^$ & {{ 7*7 }}'
DEAD = np.zeros(12000)


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text, self.size = [], [], "", len(html.encode())
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def report(model, tmp_path):
    def write(recordings, model=model, **options):
        table = write_report(model, recordings, tmp_path / "report.html", **options)
        return table, Parsed((tmp_path / "report.html").read_text("utf-8"))

    return write


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    recordings, labels = simulate(conditions=["normal", "outer"], machines=1, channels=2)
    text = {"machine": HOSTILE, "name": HOSTILE, "unit": HOSTILE, "notes": ["\x1b\udc80" + HOSTILE]}
    recordings = [replace(one, **text, channels=(HOSTILE, "b")) for one in recordings]
    model = cfdiag.Diagnoser().fit(recordings, [one.replace("outer", HOSTILE) for one in labels])
    recordings += [replace(recordings[0], machine="other"), cfdiag.Recording(DEAD, 12000, **text)]
    path = tmp_path_factory.mktemp("hostile") / "report.html"
    write_report(model, recordings, path, title=HOSTILE)
    return path


def test_machines_come_worst_first_with_every_part(report, measured):
    recordings = [
        measured(on="fan"),
        measured("outer", day=30),
        measured(day=0),
        measured(machine="mill", signal=DEAD, name="flat.wav"),
    ]
    steps = []
    table, parsed = report(recordings, progress=lambda *step: steps.append(step))
    assert table["machine"].tolist() == ["pump", "mill", "fan"]
    assert table["verdict"].tolist() == ["fault", "bad data", "normal"]
    assert table.loc[0, ["condition", "severity"]].tolist() == ["outer", pytest.approx(1)]
    parts = "flat.wav", "Waveform", "Spectrum", "Envelope spectrum", "BPFO", "Trend"
    parts += "Condition ratings", "Why outer, not normal", "Nearest past cases"
    assert [parsed.text.rindex(one) > 0 for one in parts] == [True] * len(parts)
    assert parsed.tags.count("svg") == 4 + 3 and "nan" not in parsed.text.split()
    assert steps == sorted(steps) and steps[-1] == (8, 8)


@pytest.mark.parametrize(
    ("history", "verdict", "note"),
    [
        ([("outer", 0), ("normal", 9)], "normal", "it had a fault earlier"),
        ([("outer", 0), ("normal", 0.01)], "fault", ""),
        ([("outer", None), ("normal", None)], "fault", ""),
        ([("outer", None), ("normal", 9)], "fault", ""),
        ([("outer", 0), ("dead", 9)], "fault", "newer recordings are bad data"),
        ([("normal", 0), ("dead", 9)], "bad data", "dead or stuck"),
        ([("dead", 0), ("normal", 0)], "bad data", "its last sound recording was normal"),
        ([("dead", 0), ("outer", 0)], "fault", "some of its latest recordings are bad data"),
        ([("dead", 0), ("normal", 9)], "normal", ""),
    ],
)
def test_a_machine_has_the_worst_verdict_of_its_latest_round(
    report, measured, history, verdict, note
):
    table, parsed = report(
        [
            measured(day=day, signal=DEAD) if what == "dead" else measured(what, day=day)
            for what, day in history
        ]
    )
    assert table["verdict"].tolist() == [verdict] and note in table["note"][0]
    assert parsed.tags.count("article") == 1


def test_the_built_in_model_gives_priorities_and_plots(report, measured):
    loud = measured("imbalance", machine="blower", kw=55, mounting="rigid")
    table, parsed = report([measured(on="fan"), measured("outer"), loud], cfdiag.pretrained())
    assert table["machine"].tolist() == ["blower", "pump", "fan"]
    assert table["priority"].tolist() == ["act", "plan", "ok"] and table["zone"][0] == "D"
    assert all(action in parsed.text for action in table["action"])
    assert "Bearing impacts" in parsed.text and "The built-in model answered" in parsed.text
    assert parsed.tags.count("svg") == 9 and "nan" not in parsed.text.split()


def test_of_one_priority_the_larger_rise_comes_first(report, measured):
    quiet = [measured(on=name) for name in ("pump", "fan")]
    for gains in (1, 2), (2, 1):
        pairs = zip(quiet, gains, strict=True)
        table, parsed = report([replace(one, signal=20 * n * one.signal) for one, n in pairs])
        assert table["priority"].tolist() == ["act", "act"]
        assert table["machine"][0] == quiet[gains.index(2)].machine
        assert f"{table['rise'][0]:+.0f} dB" in parsed.text


def test_a_fault_stands_until_its_own_point_is_measured_again(report, measured):
    fault = measured("outer", day=0, point="DE")
    table, _ = report([fault, measured(day=9, point="NDE")])
    assert table.loc[0, ["verdict", "point"]].tolist() == ["fault", "DE"]
    table, _ = report([fault, measured(day=9, point="de")])
    assert table["priority"].tolist() == ["ok"]


def test_the_plots_use_the_bearing_that_the_model_remembers(report, measured):
    _, parsed = report([measured("outer", bearing=None, rpm=None)])
    assert "defect markers need" not in parsed.text and "1× is 25.0 Hz" in parsed.text


def test_a_missing_file_is_listed_under_its_machine(report, measured, tmp_path):
    np.save(tmp_path / "a.npy", measured("inner").signal)
    manifest = tmp_path / "manifest.csv"
    manifest.write_text("file,rate,machine,rpm\na.npy,12000,pump,1500\ngone.npy,12000,Fan,1500\n")
    table, parsed = report(manifest)
    assert table["machine"].tolist() == ["pump", "Fan"] and "gone.npy" in parsed.text


def test_bare_signals_and_odd_recordings_each_get_their_plots(report, measured):
    one = measured("outer", machine=None)
    odd = [
        cfdiag.Recording(one.signal, 12000),
        replace(one, signal=one.signal[::4], rate=3000),
        replace(one, signal=one.signal[:800]),
        replace(one, signal=one.signal.astype(float) * 1e-9 + 1e-3, gaps=(5000,)),
        replace(one, rpm=30),
        replace(one, rpm=90000),
        replace(one, bearing=cfdiag.Bearing(bpfo=3.1), time=datetime(2025, 1, 1, tzinfo=UTC)),
    ]
    table, parsed = report(odd)
    assert len(table) == len(odd) and "Recordings, worst first" in parsed.text
    assert parsed.tags.count("svg") == 3 * (table["verdict"] != "bad data").sum() >= 18


def test_a_model_of_health_alone_does_not_guess_normal(report, measured):
    healthy = simulate(conditions="normal", machines=["pump"], rpm=1500, random_state=0)
    model = cfdiag.Diagnoser(columns=["wavelet", "floor"]).fit(*healthy)
    table, parsed = report([measured("outer")], model)
    assert table["verdict"].tolist() == ["unknown"]
    assert "best guess" not in parsed.text and ">99%" not in parsed.text


def test_a_machine_takes_under_25_kB_and_their_number_is_limited(report, measured, monkeypatch):
    monkeypatch.setattr(page, "MOST_DETAILED", 2)
    table, parsed = report([measured("outer", machine=str(n)) for n in range(5)])
    assert len(table) == 5 and parsed.tags.count("article") == 2 and "other 3" in parsed.text
    assert parsed.size < 2 * 25_000


def test_text_stays_text_and_nothing_is_fetched(hostile):
    parsed = Parsed(hostile.read_text("utf-8"))
    assert not {"img", "script", "link", "iframe"} & set(parsed.tags)
    assert all(value.startswith("#") for name, value in parsed.attributes if name == "href")
    assert parsed.text.count(HOSTILE) > 20 and "\x1b" not in parsed.text
    assert not re.search(r"url\(|@import|https?:", parsed.text)


def test_a_failure_leaves_the_old_page(model, measured, tmp_path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_report(model, [measured()], path, progress=interrupt)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
    for arguments, message in [
        ((model, [], path), "no recordings"),
        ((cfdiag.Diagnoser(), [measured()], path), "not fitted"),
        (("plant.cfdiag", [measured()], path), "give a fitted"),
        ((model, [measured()], tmp_path / "nowhere" / "report.html"), "cannot be written"),
    ]:
        with pytest.raises(cfdiag.Error, match=message):
            write_report(*arguments)


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_chromium_shows_and_prints_it(hostile, tmp_path):
    def chromium(*options):
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]
        flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        flags += [f"--user-data-dir={tmp_path / 'profile'}", "--window-size=1200,1600"]
        command = ["chromium", *flags, *options, hostile.as_uri()]
        return subprocess.run(command, check=True, capture_output=True, timeout=100).stdout

    parsed = Parsed(chromium("--dump-dom").decode())
    assert parsed.tags.count("svg") == 7 and not {"img", "script"} & set(parsed.tags)
    chromium(f"--screenshot={tmp_path / 'shot.png'}")
    with Image.open(tmp_path / "shot.png") as image:
        pixels = np.asarray(image.convert("RGB"), int)
    assert (abs(pixels - [0x1F, 0x5F, 0xA8]).sum(axis=2) < 60).sum() > 5000  # the signals' blue
    chromium(f"--print-to-pdf={tmp_path / 'report.pdf'}")
    assert 1 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "report.pdf").read_bytes())) <= 3
