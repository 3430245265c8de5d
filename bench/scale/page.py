"""The tables of docs/scale.md, and the chart that is drawn from them."""

import re
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

PAGE = Path(__file__).parents[2] / "docs" / "scale.md"
CHART = PAGE.parent / "figures" / "scale.png"
_CHARTED = {
    "recordings": ("Recordings of 2,048 samples", ("diagnose", "partial_fit", "fit", "evaluate")),
    "cases": ("Cases in the model", ("diagnose", "partial_fit", "refit", "explain", "load")),
}


def write_table(section: str, table: str) -> None:
    text = PAGE.read_text(encoding="utf-8")
    start, stop = _find(section, text).span(1)
    PAGE.write_text(f"{text[:start]}{table}\n{text[stop:]}", encoding="utf-8")


def draw_chart() -> None:
    figure = Figure((11, 3.8), layout="constrained")
    bars, *curves = figure.subplots(1, 3)
    _draw_pace(bars)
    for axes, (section, (label, names)) in zip(curves, _CHARTED.items(), strict=True):
        rows = {row["Call"]: row for row in _rows(section)}
        for name in filter(rows.__contains__, names):
            sizes, times = _numbers(rows[name]["Sizes"]), _numbers(rows[name]["Warm ms"])
            axes.loglog(sizes, times, "o-", label=name, color=f"C{names.index(name)}")
        axes.set(xlabel=label, ylabel="Milliseconds, warm")
        axes.legend(frameon=False, fontsize="small")
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(CHART, dpi=90)


def _draw_pace(axes: Axes) -> None:
    rows = [row for row in _rows("cores") if " --" in row["Work"]]
    rows.sort(key=lambda row: row["Work"], reverse=True)
    paces = [_numbers(row["Times real time"])[0] for row in rows]
    axes.bar_label(axes.barh([row["Work"] for row in rows], paces), fmt="{:,.0f}", padding=3)
    axes.set(xlabel="Times real time, 2 GB of WAV files", xticks=[])
    axes.margins(x=0.2)


def _find(section: str, text: str) -> re.Match[str]:
    """A section's table follows a comment with its name."""
    found = re.search(rf"<!-- {section} -->\n\n((?:\|.*\n)*)", text)
    if found is None:
        raise SystemExit(f"{PAGE} has no line <!-- {section} -->")
    return found


def _rows(section: str) -> list[dict[str, str]]:
    lines = _find(section, PAGE.read_text(encoding="utf-8"))[1].replace("`", "").splitlines()
    cells = [line[2:-2].split(" | ") for line in lines]
    return [dict(zip(cells[0], row, strict=True)) for row in cells[2:]]


def _numbers(cell: str) -> list[float]:
    return [float(one.replace(",", "")) for one in cell.split(" / ")]
