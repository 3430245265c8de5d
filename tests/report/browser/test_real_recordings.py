"""An analyst checks the calls on real machines."""

import re
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

import cfdiag
from cfdiag.report.served import application
from tests.report.browser.using import Plot, choose, open_machine
from tests.report.pages import serving

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("screen", ["desktop", "phone"])]


@pytest.fixture(scope="module")
def address(data, tmp_path_factory):
    def of(name, label, count=None, machine=None):
        manifest = cfdiag.read_manifest(data / name / "manifest.csv")
        chosen = [
            recording
            for recording, its in zip(manifest.recordings, manifest.labels, strict=True)
            if its == label
        ]
        chosen = [
            recording
            for recording in chosen
            if machine is None or recording.machine.endswith(machine)
        ]
        return [replace(recording, machine=name) for recording in chosen[:count]]

    ims = cfdiag.read_manifest(data / "ims" / "manifest.csv").recordings
    ims = [replace(ims[at], machine="ims") for at in (0, 10, 20, 30, 100, 115, 150)]
    loose = of("looseness", "looseness", machine="PTA5611")
    taught = {
        "normal": of("mfpt", "normal", 2)
        + ims[:3]
        + of("gearbox", "normal")
        + of("looseness", "normal", machine="PTA5611"),
        "looseness": loose[2:6],
    }
    labels = [label for label, chosen in taught.items() for _ in chosen]
    model = cfdiag.Diagnoser().fit(
        [recording for chosen in taught.values() for recording in chosen], labels
    )
    history = cfdiag.History(tmp_path_factory.mktemp("real") / "plant.db")
    gears = of("gearbox", "fault2") + of("gearbox", "fault1")
    for run in of("mfpt", "inner", 2), ims[3:], loose[:2], gears:
        days = (datetime(2025, 1, 9) - timedelta(days=n) for n in range(len(run), 0, -1))
        history.diagnose(
            model, [replace(recording, time=day) for recording, day in zip(run, days, strict=True)]
        )
    with serving(application(history, as_of="newest")) as address:
        yield address


def reasons(page):
    return page.locator(".reading.shown .why li").all_text_contents()


def test_mfpt_has_its_inner_race_line_with_sidebands_a_turn_apart(tab, address, screen):
    page = open_machine(tab(address, screen), "mfpt")
    choose(page, axis="orders", cursor="sidebands")
    plot = Plot(page, "Envelope in which the impacts were found")
    assert plot.tallest[0] == pytest.approx(4.755, rel=0.01) and "BPFI" in plot.labels
    plot.point_at(*plot.tallest)
    assert plot.cursors[3:6] == pytest.approx([3.755, 4.755, 5.755], rel=0.01)
    assert "BPFI -1×" in plot.figure.inner_text() and "inner-race impacts" in reasons(page)[0]


def test_the_ims_defect_grows_from_row_to_row_of_the_waterfall(tab, address, screen):
    page = open_machine(tab(address, screen), "ims")
    choose(page, over="a waterfall of dates")
    heights = {
        min(trace["y"]): max(rms for hz, _, rms, _ in trace["customdata"] if abs(hz - 231) < 4)
        for trace in Plot(page, "Envelope spectrum").data
    }
    assert len(heights) == 4 and [heights[row] for row in sorted(heights)] == sorted(
        heights.values()
    )


def test_looseness_is_shown_by_its_harmonics(tab, address, screen):
    page = open_machine(tab(address, screen), "looseness")
    assert "Call looseness" in page.inner_text(".values") and reasons(page)[0].startswith(
        "Shaft harmonics"
    )
    order = re.search(r"(\d+×) at", reasons(page)[0])[1]
    plot = Plot(page, "Velocity spectrum")
    row = plot.figure.locator("tr.evidence", has_text=re.compile(f"dB{order}")).locator("td")
    now, before = map(float, row.all_text_contents()[2:4])
    assert order in plot.labels and now > 2 * before


def test_each_channel_of_the_gearbox_lies_over_another_date(tab, address, screen):
    page = open_machine(tab(address, screen), "gearbox")
    earlier = page.locator("select[name=reading] option:not(:checked)").text_content()
    seen = []
    for channel in "a1", "a3":
        choose(page, channel=channel, over=earlier)
        plot = Plot(page, "Whole spectrum")
        seen += [tuple(trace["y"]) for trace in plot.data]
        assert (
            plot.span[1] == pytest.approx(3200, rel=0.01)
            and f"channel {channel}" in plot.figure.inner_text()
        )
    assert len({*seen}) == 4
