"""Each page's Python runs, top to bottom, in an empty folder and without real data."""

import re
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import pytest

from cfdiag.columns import Family

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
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
