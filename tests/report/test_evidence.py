"""What the page shows of one reading: its reasons, its peaks and its trends."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import cfdiag
from cfdiag.history.symptom_trends import TRENDED
from cfdiag.report import write_report
from cfdiag.report.served import application
from cfdiag.symptoms import SYMPTOMS
from tests.report.pages import GEARBOX, PUMP, Parsed

TIME = np.arange(48000) / 12000


def point_of(history, **asked):
    client = application(history, as_of="newest").test_client()
    return Parsed(client.get("/machine", query_string=asked).text)


def tone(hz, mm_s):
    """In m/s²."""
    return mm_s * 2**0.5 * 2 * np.pi * hz * np.sin(2 * np.pi * hz * TIME) / 1000


def running(*tones, seed=0, **facts):
    signal = sum(tones) + np.random.default_rng(seed).normal(0, 0.02, len(TIME))
    return cfdiag.Recording(signal, 12000, **{"unit": "m/s2", "machine": "fan"} | facts)


def test_a_gear_call_names_its_mesh_and_its_sidebands(plant):
    page = point_of(plant, name=GEARBOX)
    said = re.match(
        r"Gear-mesh sidebands of the (\d+)-tooth.* ([\d.]+) Hz apart around ([\d.]+) Hz",
        page.reasons[0],
    )
    teeth, spacing, mesh = map(float, said.groups())
    assert mesh == pytest.approx(teeth * spacing, rel=0.01)
    close_up, velocity, *_ = page.unpacked("data-plot")
    assert 0 < close_up["span"][0] < mesh - 3 * spacing and velocity["span"][1] > mesh
    names = {row[-1] for row in page.peaks("Gear-mesh sidebands, close up")}
    assert names >= {"gear mesh", "gear mesh -1×", "gear mesh +2×"}


def test_a_looseness_call_gives_its_own_reasons(plant):
    page = point_of(plant, name=PUMP, point="pump-DE")
    assert "Call looseness" in page.text and page.reasons[0].startswith(
        "Shaft harmonics, 4× to 10×"
    )
    assert page.reasons[1].startswith("Half orders")
    red = [name for _, name, _, rank in page.unpacked("data-plot")[0]["markers"] if rank == 0]
    assert {"0.5×", "4×", "5×"} <= {*red}


def test_a_bearing_call_shows_the_band_that_decided(plant):
    page = point_of(plant, name=PUMP, point="motor-NDE")
    hz, band = re.match(r"Clear outer.* at ([\d.]+) Hz.* from (.*?) Hz", page.reasons[0]).groups()
    assert f"band {band} Hz, whitened" in page.text
    [found] = [
        row for row in page.peaks("Envelope in which the impacts were found") if row[-1] == "BPFO"
    ]
    assert float(found[0]) == pytest.approx(float(hz), rel=0.005)
    [plain] = [row for row in page.peaks("Envelope spectrum") if row[-1] == "BPFO"]
    assert float(plain[2]) > 5 * float(plain[3])  # in the point's first ok reading


def test_peaks_have_their_size_now_and_in_the_baseline_at_another_speed(report):
    healthy = [running(tone(24.1, 1), tone(48.2, 0.5), seed=n, rpm=1446) for n in range(3)]
    model = cfdiag.Diagnoser().fit(healthy, ["normal"] * 3)
    _, page = report([running(tone(25.13, 4), tone(50.26, 0.5), rpm=1500)], model)
    first, second = page.peaks("Velocity spectrum")
    assert [first[at] for at in (0, 1, 4, 5)] == ["25.1", "1.00×", "+12 dB", "1×"]
    amplitudes = [float(row[at]) for row in (first, second) for at in (2, 3)]
    assert amplitudes == pytest.approx([4, 1, 0.5, 0.5], rel=0.01)


def test_noise_is_not_listed_as_peaks(report):
    _, page = report([running(seed=n, rpm=1500, machine=str(n)) for n in range(5)], None)
    assert page.text.count("No peak stands out") == page.tags.count("figure") == 15


def test_every_symptom_has_a_trend(plant):
    [trends] = point_of(plant, name=PUMP, point="motor-NDE").unpacked("data-trends")
    assert {*SYMPTOMS} <= {*TRENDED} and trends["shown"] == ["rise", "outer-race impacts (BPFO)"]
    assert {"1x", "harmonics", "high noise", "kurtosis", "velocity"} <= trends["series"].keys()
    impacts = trends["series"]["outer-race impacts (BPFO)"]
    assert (
        min(impacts["values"][4:]) > 5 * max(impacts["values"][:4]) and impacts["unit"] == "g RMS"
    )


def test_a_lines_trend_is_its_velocity_with_no_baseline(report):
    sizes = [1.0, 2.0, 4.0]
    _, page = report(
        [running(tone(25, n), rpm=1500, time=f"2025-01-0{n:.0f}") for n in sizes], None
    )
    [trends] = page.unpacked("data-trends")
    assert trends["series"]["1x"]["values"] == pytest.approx(sizes, rel=0.03)


def test_a_thinned_reading_keeps_its_trend_and_loses_its_spectra(model, measured, tmp_path):
    history = cfdiag.History(tmp_path / "plant.db")
    history.diagnose(model, [measured(day=day) for day in range(20)])
    before = point_of(history, name="pump")
    assert history.thin(keep_days=2) > 10
    after = point_of(history, name="pump", reading=5)
    assert after.unpacked("data-trends") == before.unpacked("data-trends")
    assert after.values("data-id") == ["20"] and after.unpacked("data-plot")[0]["baseline"]
    answer = application(history).test_client().get("/reading?id=5")
    assert answer.status_code == 404 and "thinned" in answer.text
    history.forget("pump")
    with history.transaction() as db:
        assert db.execute("SELECT count(*) FROM baselines").fetchone() == (0,)


def test_the_ims_defect_grows_in_one_band(data, tmp_path):
    recordings = cfdiag.read_manifest(data / "ims" / "manifest.csv").recordings
    history = cfdiag.History(tmp_path / "ims.db")
    bearing = cfdiag.Bearing(bpfo=6.92, bpfi=9.08)
    run = [replace(recordings[at], bearing=bearing) for at in (10, 60, 100, 115, 150)]
    history.diagnose(cfdiag.pretrained(), run)
    envelopes = [next(s for s in history.spectra(n + 1) if s.kind == "envelope") for n in range(5)]
    heights = [envelope.amplitudes[abs(envelope.hz - 231) < 4].max() for envelope in envelopes]
    assert len({envelope.band for envelope in envelopes}) == 1
    assert all(a < b for a, b in pairwise(heights[1:])) and heights[-1] > 10 * heights[0]
    write_report(history, tmp_path / "page.html", as_of="newest")
    [trends] = Parsed((tmp_path / "page.html").read_text("utf-8")).unpacked("data-trends")
    values = trends["series"]["outer-race impacts (BPFO)"]["values"]
    assert values[2] > 3 * values[1] and min(values[3:]) > values[2]
