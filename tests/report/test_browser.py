import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from cfdiag.report import write_report
from tests.report.browser import chromium

pytestmark = pytest.mark.skipif(
    os.name != "posix" or not shutil.which("chromium"), reason="it needs chromium on PATH, and sh"
)

PERSIAN, HINDI = "پمپ\u200cخانه", "क्\u200dष पंप"
MARKUP = '<img src=x onerror="document.title=1">' + "W" * 60
A4 = 718  # CSS pixels between the margins

# Each piece of text that is shown: its place, its size in pixels and its contrast.
TEXTS = """(() => {
  for (const one of document.querySelectorAll("details")) one.open = true;
  for (const one of document.querySelectorAll("article")) one.style.contentVisibility = "visible";
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(v => v / 255)
    .map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, at) => sum + v * [0.2126, 0.7152, 0.0722][at], 0.05);
  const ground = one => !one ? "rgb(255, 255, 255)"
    : getComputedStyle(one).backgroundColor.replace("rgba(0, 0, 0, 0)", "")
      || ground(one.parentElement);
  const found = [], range = new Range(), nodes = document.createTreeWalker(document.body, 4);
  while (nodes.nextNode()) {
    const one = nodes.currentNode.parentElement, style = getComputedStyle(one);
    range.selectNode(nodes.currentNode);
    const {left, right, top, bottom, width} = range.getBoundingClientRect();
    if (!width || !nodes.currentNode.data.trim()) continue;
    const drawn = one instanceof SVGElement;
    const ratio = light(drawn ? style.fill : style.color) / light(ground(one));
    const edge = one.closest("article, section, body").getBoundingClientRect();
    found.push({
      text: nodes.currentNode.data, left, right, top, bottom, drawn,
      inside: left >= edge.left - 1 && right <= Math.min(edge.right, innerWidth) + 1,
      size: parseFloat(style.fontSize) * (drawn ? one.getScreenCTM().a : 1),
      contrast: Math.max(ratio, 1 / ratio),
    });
  }
  return found;
})()"""
DRAWN = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
SHOWN = "[...document.querySelectorAll('%s')].filter(one => one.offsetHeight).map(x => x.innerText)"


@pytest.fixture(scope="module")
def page(model, measured, tmp_path_factory):
    facts = {"kw": 55, "mounting": "rigid", "point": "motor DE"}
    recordings = [measured(day=30 * n, **facts) for n in range(3)]
    recordings += [measured("outer", day=30 * n, **facts) for n in range(3, 6)]
    recordings += [measured("inner", day=150, machine=PERSIAN), measured(on="fan", day=120)]
    recordings += [measured(on="fan", day=150, signal=np.zeros(12000))]
    recordings += [measured(day=150, machine=HINDI), measured(day=150, machine=MARKUP, name=MARKUP)]
    recordings[-1] = replace(recordings[-1], signal=1e5 * recordings[-1].signal, unit="counts")
    path = tmp_path_factory.mktemp("page") / "report.html"
    write_report(model, recordings, path, title="Plant")
    return path


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.mark.parametrize(
    ("width", "media"), [(320, "screen"), (390, "screen"), (1280, "screen"), (A4, "print")]
)
def test_all_text_is_whole_and_readable(tab, page, width, media):
    tab.open(page, width, media=media)
    texts = tab.value(TEXTS)
    drawn = [one for one in texts if one["drawn"]]
    assert len(drawn) > 200 and tab.value("document.documentElement.scrollWidth") <= width
    assert [one for one in texts if not one["inside"]] == []
    assert [one for one in texts if one["size"] < 11 or one["contrast"] < 4.5] == []
    assert [
        (a["text"], b["text"])
        for at, a in enumerate(drawn)
        for b in drawn[:at]
        if min(a["right"], b["right"]) > max(a["left"], b["left"])
        and min(a["bottom"], b["bottom"]) > max(a["top"], b["top"]) + 3
    ] == []


def test_a_machine_is_found_by_name_in_any_script(tab, page):
    tab.open(page, 390)
    assert tab.value("[document.title, document.images.length]") == ["Plant", 0]
    for typed, name in ("FAN", "fan"), ("پمپ خانه", PERSIAN), (HINDI, HINDI), ("<img", MARKUP):
        tab.value("document.getElementById('find').select()")
        tab.send("Input.insertText", text=typed)
        assert tab.value(SHOWN % "#summary a") == [name]
        assert len(tab.value(SHOWN % "article")) == 1


def test_the_pointer_reads_hz_and_orders(tab, page):
    tab.open(page, 1280, height=4000)
    tab.value(DRAWN)  # a card takes its place only once it is seen
    x, y = tab.value(
        "(({x, bottom}) => [x, bottom - 30])"
        "(document.querySelector('[aria-label^=Velocity] line').getBoundingClientRect())"
    )
    tab.send("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
    tab.value(DRAWN)
    [text] = tab.value(SHOWN % "#readout")
    hz, order = map(float, re.fullmatch(r"([\d.]+) Hz, ([\d.]+)×; [\d.]+ mm/s", text).groups())
    assert (hz, order) == pytest.approx((25, 1), rel=0.03)


def test_it_reads_and_prints_without_its_script(tab, page, tmp_path):
    tab.open(page, 1280, scripts=False)
    assert len(tab.value(SHOWN % "#summary a")) == 5 and tab.value(SHOWN % "input") == []
    (path := tmp_path / "report.pdf").write_bytes(tab.pdf())
    count = len(re.findall(rb"/Type /Page\b", path.read_bytes()))
    assert 3 <= count <= 12
    if not shutil.which("pdftotext"):
        pytest.skip("reading the page numbers needs pdftotext")
    text = subprocess.run(["pdftotext", path, "-"], capture_output=True, check=True).stdout.decode()
    assert re.findall(r"Page (\d+) of", text) == [str(n + 1) for n in range(count)]
    assert text.count("Envelope spectrum") == 5 and text.count("pump, motor DE") == 7
