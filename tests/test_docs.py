"""Each page's links resolve, and its Python runs in an empty folder without real data."""

import re
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import pytest

from cfdiag.columns import Family

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
FENCED = re.compile(r"```.*?```", re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES_WITH_CODE = [page for page in PAGES if "```python" in page.read_text("utf-8")]


@pytest.mark.parametrize("page", PAGES_WITH_CODE, ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    script = ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", script)
    monkeypatch.setattr(Family, "_by_name", dict(Family._by_name))  # a page may define its own
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CFDIAG_DATA", raising=False)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    text = page.read_text("utf-8")
    blocks = list(BLOCK.finditer(text))
    assert len(blocks) == text.count("```python")
    for block in blocks:
        above = "\n" * text.count("\n", 0, block.start(2))  # so that errors give the page's line
        exec(compile(above + textwrap.dedent(block[2]), page, "exec"), vars(script))


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """The file and the anchor of each link within the project."""
    links = LINK.findall(FENCED.sub("", page.read_text("utf-8")))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_resolve(page):
    for target, anchor in links_of(page):
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_every_page_and_picture_is_linked():
    linked = {target for page in PAGES for target, _ in links_of(page)}
    assert set(PAGES[1:]) <= {target for target, _ in links_of(PAGES[0])}
    assert set(ROOT.glob("docs/figures/*")) <= linked
