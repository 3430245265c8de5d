"""Text is whole, readable and inert, at any width."""

from dataclasses import replace

import pytest

import cfdiag
from cfdiag.report import write_report
from tests.report.browser.using import Plot, drawn, open_machine
from tests.report.pages import PUMP

pytestmark = pytest.mark.slow

PERSIAN = "پمپ\u200cخانه"
MARKUP = '<a href="x">%{x}</a><img src=x onerror="document.title=1">' + "W" * 40

# Each piece of text that is shown: whether it is inside the window, its size and its contrast.
TEXTS = """() => {
  for (const node of document.querySelectorAll("details")) node.open = true;
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(v => v / 255)
    .map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, at) => sum + v * [0.2126, 0.7152, 0.0722][at], 0.05);
  const ground = node => !node ? "rgb(255, 255, 255)"
    : getComputedStyle(node).backgroundColor.replace("rgba(0, 0, 0, 0)", "")
      || ground(node.parentElement);
  const found = [], range = new Range();
  const nodes = document.createTreeWalker(document.querySelector("main"), 4);
  while (nodes.nextNode()) {
    const node = nodes.currentNode.parentElement, style = getComputedStyle(node);
    range.selectNode(nodes.currentNode);
    const {left, right, width} = range.getBoundingClientRect();
    if (!width || !nodes.currentNode.data.trim()) continue;
    const ratio = light(node instanceof SVGElement ? style.fill : style.color)
      / light(ground(node));
    found.push({
      text: nodes.currentNode.data, inside: left >= 0 && right <= innerWidth,
      size: parseFloat(style.fontSize), contrast: Math.max(ratio, 1 / ratio),
    });
  }
  return found;
}"""


def assert_readable(page, width):
    texts = page.evaluate(TEXTS)
    assert len(texts) > 50 and page.evaluate("document.documentElement.scrollWidth") <= width
    assert [
        text for text in texts if not text["inside"] or text["size"] < 11 or text["contrast"] < 4.5
    ] == []


@pytest.mark.parametrize("width", [320, 900, 1280])
def test_all_text_is_whole_and_readable(tab, addresses, width):
    page = tab(addresses["served"], viewport={"width": width, "height": 800})
    assert_readable(page, width)
    assert_readable(open_machine(page, PUMP), width)


def test_plots_follow_a_narrower_window(tab, addresses):
    page = open_machine(tab(addresses["mailed"]), PUMP)
    page.set_viewport_size({"width": 400, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 400")
    assert 300 < Plot(drawn(page), "Trend").width < 400


def test_users_text_stays_text_in_lists_and_plots(tab, measured, tmp_path):
    odd = {"machine": MARKUP, "point": MARKUP, "name": MARKUP, "channels": (MARKUP,)}
    recordings = [replace(measured("outer", day=day, **odd), unit=MARKUP) for day in (0, 1)]
    recordings.append(measured(machine=PERSIAN))
    write_report(cfdiag.pretrained(), recordings, path := tmp_path / "a.html", title="Plant")
    page = tab(path.as_uri(), "phone")
    page.get_by_label("Find").fill("پمپ خانه")
    assert page.locator("#summary a:visible").all_text_contents() == [PERSIAN]
    page.get_by_label("Find").fill("<img")
    plot = Plot(open_machine(page, MARKUP), "Low orders")
    assert plot.area.locator(".ytitle").text_content() == f"Level RMS ({MARKUP})"
    assert page.title() == "Plant" and not page.locator("img, svg a").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
