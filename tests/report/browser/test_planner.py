"""Finding, filtering, printing and deciding."""

import csv
import re
import shutil
import subprocess

import pytest

from cfdiag.report.served import application
from tests.report.browser.using import EACH_FORM_AND_SCREEN, drawn, open_machine
from tests.report.pages import GEARBOX, PUMP, serving

pytestmark = pytest.mark.slow


def listed(page, section="work"):
    return page.locator(f"#{section} tbody tr:visible th a").all_text_contents()


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_text("Download as CSV").click()
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))


def printed(page, path):
    if not shutil.which("pdftotext"):
        pytest.skip("reading what is printed needs pdftotext")
    page.pdf(path=path, prefer_css_page_size=True)
    text = subprocess.run(["pdftotext", path, "-"], capture_output=True, check=True).stdout
    return " ".join(text.decode().split())


@EACH_FORM_AND_SCREEN
def test_the_list_is_searched_filtered_and_taken_away(tab, addresses, form, screen):
    page = tab(addresses[form], screen)
    assert page.locator("section").first.get_attribute("id") == "changed"
    assert {*listed(page, "changed")} == {GEARBOX, PUMP} and listed(page).count(PUMP) == 2
    assert [row["machine"] for row in downloaded(page)] == [*listed(page), "mill"]
    page.get_by_role("link", name="To measure again (1)").click()
    assert page.evaluate(
        "document.getElementById('again').getBoundingClientRect().top < innerHeight"
    )
    for typed, name in ("gearbox LODZ", GEARBOX), ("lodz-gear", GEARBOX), ("p—101 feed", PUMP):
        page.get_by_label("Find").fill(typed)
        assert listed(page, "summary") == [name]
    page.get_by_label("Fault").select_option("looseness")
    page.reload()
    assert listed(page) == [PUMP] and [row["condition"] for row in downloaded(page)] == [
        "looseness"
    ]
    assert "Filtered by “p—101 feed”, fault looseness: 1 of 3" in page.inner_text("#filtered")
    page.get_by_role("button", name="Show all").click()
    page.get_by_label("Priority").select_option("no data")
    assert listed(page) == [] and listed(page, "summary") == listed(page, "again") == ["mill"]


@EACH_FORM_AND_SCREEN
def test_a_link_or_a_reload_lands_on_its_point(tab, addresses, form, screen):
    page = open_machine(tab(addresses[form], screen), PUMP, "pump-DE")
    page.reload()
    for opened in page, tab(page.url, screen):
        assert drawn(opened).locator("h2:visible, h3:visible").locator(
            "bdi"
        ).all_text_contents() == [
            PUMP,
            "pump-DE",
        ]
        assert opened.locator(".finding:visible").count() == 2 and opened.evaluate("scrollY") == 0
    page.go_back()
    page.locator("h3:visible", has_text="motor-NDE").wait_for()
    page.get_by_role("link", name="Back to the list").click()
    page.locator("#work").wait_for()


@pytest.mark.parametrize("form", ["served", "mailed"])
def test_the_work_list_prints_alone_and_says_that_it_is_filtered(tab, addresses, form, tmp_path):
    page = tab(addresses[form])
    text = printed(page, tmp_path / "all.pdf")
    assert re.findall(r"Page \d+ of \d+", text) == ["Page 1 of 1"] and "Gear damage" in text
    assert "mill" in text and not re.search("fan 2|spectrum|Filtered", text)
    page.get_by_label("Find").fill("feed")
    text = printed(page, tmp_path / "some.pdf")
    assert "Filtered by “feed”" in text and "Gear damage" not in text
    text = printed(open_machine(page, PUMP), tmp_path / "point.pdf")
    assert "Velocity spectrum" in text and "Frequency (Hz)" in text and "Work list" not in text


@pytest.mark.parametrize("screen", ["desktop", "phone"])
def test_the_mailed_tables_are_read_without_scripts(tab, addresses, screen, tmp_path):
    page = tab(addresses["mailed"], screen, java_script_enabled=False)
    assert len(listed(page, "summary")) == 4 and not page.locator("input:visible").count()
    assert [row["machine"] for row in downloaded(page)] == [*listed(page), "mill"]
    page.locator("#summary").get_by_role("link", name=GEARBOX).click()
    assert "gear mesh +2×" in page.locator(":target .peaks:visible").first.inner_text()
    assert "Page 1 of 1" in printed(page, tmp_path / "list.pdf")


@pytest.mark.parametrize("screen", ["desktop", "phone"])
def test_a_finding_goes_from_open_to_closed(tab, plant, screen):
    with serving(application(plant, as_of="newest")) as address:
        page = open_machine(tab(address, screen), GEARBOX)
        page.get_by_label("Work order").fill("WO-4411")
        page.keyboard.press("Enter")
        assert plant.findings()["work_order"].isna().all()
        for button, state in {
            "Acknowledge": "acknowledged",
            "Reject": "rejected",
            "Confirm": "confirmed",
            "Close": "closed",
        }.items():
            if button != "Acknowledge":
                page.get_by_text("Decide", exact=True).click()
            page.get_by_role("button", name=button).click()
            page.locator(".finding b", has_text=state).wait_for()
        page.get_by_role("link", name="Back to the list").click()
        page.get_by_label("Find").fill("wo4411")
        assert listed(page) == []
        page.get_by_label("State").select_option("closed")
        assert listed(page) == [GEARBOX]
