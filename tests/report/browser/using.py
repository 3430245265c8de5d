"""What a user does with a plot, and sees in it."""

from itertools import product

import pytest

EACH_FORM_AND_SCREEN = pytest.mark.parametrize(
    ("form", "screen"), list(product(["served", "mailed"], ["desktop", "phone"]))
)
_PLACE = """(area, [x, y]) => {
  area.scrollIntoView({block: "center"});
  const box = area.querySelector(".nsewdrag").getBoundingClientRect(), {xaxis, yaxis} = area.layout;
  const share = (value, range) => {
    const [at, low, high] = [value, ...range].map(x => x.split ? Date.parse(`${x}Z`) : x);
    return (at - low) / (high - low);
  };
  const [across, up] = [share(x, xaxis.range), share(y, yaxis.range)];
  return [box.left + box.width * across, box.bottom - box.height * up];
}"""


def drawn(page):
    page.wait_for_selector("article.shown .card.shown[aria-busy=false]")
    return page


def open_machine(page, name, point=None):
    page.locator("#summary").get_by_role("link", name=name, exact=True).click()
    if point:
        drawn(page).locator("article.shown .tabs").get_by_role("link", name=point).click()
        page.locator("article.shown .card.shown h3", has_text=point).wait_for()
    return drawn(page)


def choose(page, **controls):
    for name, label in controls.items():
        page.locator(f"article.shown .card.shown select[name={name}]").select_option(label=label)
        drawn(page)


class Plot:
    """The first that is shown with this title."""

    def __init__(self, page, title, at=0):
        figures = page.locator("article.shown figure:visible")
        self.page, self.figure = (
            page,
            figures.filter(has=page.get_by_text(title, exact=True)).nth(at),
        )
        self.area = self.figure.locator(".area")

    def __getattr__(self, name):
        return self.area.evaluate(f"area => area.layout.{name} ?? area.{name}")

    @property
    def span(self):
        return self.xaxis["range"]

    @property
    def labels(self):
        return self.area.locator(".annotation-text").all_text_contents()

    @property
    def cursors(self):
        return [shape["x0"] for shape in self.shapes if shape.get("name") == "cursor"]

    @property
    def tallest(self):
        """The x and the y of the reading's own tallest line in view."""
        current, (low, high) = self.data[-1], self.span
        lines = [
            line
            for line in zip(current["x"], current["y"], strict=True)
            if low + high / 20 < line[0] < high
        ]
        return max(lines, key=lambda line: line[1])

    def place(self, x, y):
        return self.area.evaluate(_PLACE, [x, y])

    def press(self, button):
        self.figure.get_by_role("button", name=button).click()

    def point_at(self, x, y):
        place = self.place(x, y)
        if self.page.evaluate("navigator.maxTouchPoints"):
            self.page.touchscreen.tap(*place)
        else:
            self.page.mouse.move(*place)
            self.area.locator(".hovertext").wait_for()
            self.page.mouse.click(*place)
        self.page.wait_for_timeout(350)  # a second click any sooner would be a double one
        drawn(self.page)

    def drag(self, start, end):
        y = sum(self.yaxis["range"]) / 2
        places = self.place(start, y), self.place(end, y)
        self.page.mouse.move(*places[0])
        self.page.mouse.down()
        self.page.mouse.move(*places[1], steps=3)
        self.page.mouse.up()
        self.page.wait_for_timeout(350)
