"""Examining a point's plots."""

import re

import numpy as np
import pytest

from tests.report.browser.using import EACH_FORM_AND_SCREEN, Plot, choose, drawn, open_machine
from tests.report.pages import GEARBOX, PUMP


@pytest.mark.slow
@EACH_FORM_AND_SCREEN
def test_zoom_axes_markers_and_cursors(tab, addresses, form, screen):
    page = open_machine(tab(addresses[form], screen), GEARBOX)
    plot = Plot(page, "Velocity spectrum")
    top, markers = plot.span[1], len(plot.shapes)
    assert any("gear mesh" in label for label in plot.labels) and len(plot.data) == 2
    plot.press("Zoom in")
    assert plot.span == pytest.approx([top / 4, 3 * top / 4])
    plot.press("Pan left")
    assert plot.span[0] == pytest.approx(top / 20)
    plot.press("All")
    assert plot.span[1] > 1.8 * top and len(plot.data[-1]["x"]) > 2500
    choose(page, markers="whole train")
    assert len(plot.shapes) > markers

    plot = Plot(page, "Gear-mesh sidebands, close up")
    spacing, mesh = map(
        float,
        re.search(r"([\d.]+) Hz apart around ([\d.]+)", page.inner_text("article.shown")).groups(),
    )
    hz, height = plot.tallest
    choose(page, cursor="sidebands")
    plot.point_at(hz + 0.3, 0.9 * height)
    assert plot.cursors == pytest.approx([mesh + k * spacing for k in range(-5, 6)], rel=0.003)
    assert (
        f": {height:.3g} mm/s; at gear mesh of the" in plot.figure.locator(".readout").inner_text()
    )
    current = plot.data[-1]
    second = max(
        y for x, y in zip(current["x"], current["y"], strict=True) if abs(x - hz - 2 * spacing) < 1
    )
    plot.point_at(hz + 2 * spacing, second)
    assert np.diff(plot.cursors) == pytest.approx(2 * spacing, rel=0.01)

    choose(page, axis="orders", scale="dB", cursor="harmonics")
    assert plot.tallest == pytest.approx((mesh / spacing, 20 * np.log10(height)), rel=0.003)
    assert Plot(page, "Velocity spectrum").cursors[:2] == pytest.approx(
        plot.tallest[0] * np.array([1, 2])
    )


def test_a_drag_zooms_or_pans_and_the_readout_is_the_datas(tab, addresses):
    page = open_machine(tab(addresses["served"]), PUMP, "pump-DE")
    plot = Plot(page, "Velocity spectrum")
    plot.drag(100, 200)
    assert plot.span == pytest.approx([100, 200], abs=1)
    page.keyboard.down("Shift")
    plot.drag(170, 150)
    page.keyboard.up("Shift")
    assert plot.span == pytest.approx([120, 220], abs=2)
    hz, height = plot.tallest
    assert plot.yaxis["range"][1] < 3 * height
    page.mouse.move(*plot.place(hz + 1, 1.1 * height))
    readout = plot.area.locator(".hovertext").text_content()
    assert readout.startswith(f"{hz:.2f} Hz") and readout.endswith(f"×{height:#.3g} mm/s")


@pytest.mark.slow
@pytest.mark.parametrize("screen", ["desktop", "phone"])
def test_any_reading_opens_and_lies_over_any_other(tab, addresses, screen):
    page = open_machine(tab(addresses["served"], screen), PUMP, "pump-DE")
    loose, trend = Plot(page, "Velocity spectrum").data[-1]["y"], Plot(page, "Trend", 1)
    [latest] = page.locator("select[name=reading] option:checked").all_text_contents()
    trend.figure.locator("select").select_option(label="Half orders")
    x, y = max(((trace["x"][0], trace["y"][0]) for trace in trend.data), key=lambda dot: dot[1])
    assert trend.data[0]["y"][-1] > 10 * y and trend.area.locator("path.point:visible").count() == 8
    trend.point_at(x, y)
    assert "Reading of 2025-01-22 ok" in page.inner_text(".reading.shown")
    choose(page, over=latest)
    assert Plot(page, "Velocity spectrum").data[0]["y"] == loose
    choose(page, over="a waterfall of dates")
    dates = Plot(page, "Envelope spectrum").yaxis["ticktext"]
    assert dates == ["2025-01-22", "2025-01-29", "2025-02-05", "2025-02-12"]
    page.reload()
    assert "Reading of 2025-01-22 ok" in drawn(page).inner_text(".reading.shown")


def test_the_mailed_form_has_the_last_visit_and_says_where_the_rest_is(tab, addresses):
    page = open_machine(tab(addresses["mailed"]), "fan 2")
    choices = page.locator("article.shown select[name=reading] option").all_text_contents()
    assert sorted(choices) == ["2025-02-12, H, ok", "2025-02-12, V, ok"]
    choose(page, reading=choices[1], over=choices[0])
    assert (
        Plot(page, "Whole spectrum").figure.locator(".key span").all_text_contents()
        == choices[::-1]
    )
    trend = Plot(page, "Trend")
    trend.point_at(trend.data[0]["x"][0], trend.data[0]["y"][0])
    assert "cfdiag serve" in page.inner_text("article.shown output[name=problem]")
