import shutil

import pytest
from playwright.sync_api import sync_playwright

from cfdiag import History
from cfdiag.report import write_report
from cfdiag.report.served import application
from tests.report.pages import serving

FLAGS = ["--disable-gpu", "--disable-quic"]
SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 900}},
    "phone": {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True},
}


@pytest.fixture(scope="session")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("it needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def tab(browser):
    """Opens a page on a screen. The test fails if a script does, or if it asks another host."""
    contexts, problems = [], []

    def note_request(request):
        if not request.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")):
            problems.append(request.url)

    def open_page(address, screen="desktop", **options):
        contexts.append(browser.new_context(**SCREENS[screen] | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "console", lambda line: "Content Security" in line.text and problems.append(line.text)
        )
        page.on("request", note_request)
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture(scope="session")
def addresses(saved_plant, tmp_path_factory):
    """Of the simulated plant's page, in each of its forms."""
    history, path = History(saved_plant / "plant.db"), tmp_path_factory.mktemp("mail") / "a.html"
    write_report(history, path, as_of="newest")
    with serving(application(history, as_of="newest")) as address:
        yield {"mailed": path.as_uri(), "served": address}
