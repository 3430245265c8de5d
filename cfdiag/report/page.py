"""The page's templates, which the mailed and the served form share."""

import base64
import hashlib
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cfdiag import __version__
from cfdiag.diagnosis import ACT, FAULT, OK, PLAN, UNKNOWN, WATCH
from cfdiag.errors import importing
from cfdiag.fitted import FITTED
from cfdiag.history.tracking import ACTIVE, CLEARED, CLOSED, REJECTED
from cfdiag.history.writing import key_of
from cfdiag.report import wording, worklist
from cfdiag.report.colours import EVIDENCE, HEALTHY, PRIORITY_COLOURS, QUIET, SIGNAL
from cfdiag.report.fleet import NO_DATA, Machine, Point
from cfdiag.report.readings import Reading
from cfdiag.spreadsheet import csv_lines

TITLE = "Machine condition report"
_SCRIPTS = "plots.js", "point.js", "list.js"
_CHANGES = "new", "worse", "better", "cleared"


@dataclass
class Page:
    """What every part of one page knows.

    Attributes:
        subject: `machine`, or `recording` where none names a machine.
        is_live: whether it is served. Each machine then has a page of its own.
        has_history: whether its findings are kept, and so have lasting numbers.
        with_cards: the keys of the machines that a mailed page has room for.
        with_panels: the numbers of the readings whose spectra it has room for.
    """

    title: str
    subject: str = "machine"
    is_live: bool = False
    has_history: bool = True
    with_cards: Container[str] = field(default_factory=set)
    with_panels: Container[int] = field(default_factory=set)

    def anchor(self, machine: Machine, point: Point | None = None) -> str:
        """It is made of names, so that a link holds when the machines change their order."""
        names = [machine.key, *([key_of(point.name)] if point else [])]
        return "m-" + "/".join(quote(name, safe="") for name in names)

    def link(
        self, machine: Machine, point: Point | None = None, reading: int | None = None
    ) -> str | None:
        """None if a mailed page had no room for it. A served page's links are relative, so that
        a proxy may give it any address."""
        if self.is_live:
            asked = {"name": machine.state["machine"] or ""}
            asked |= {"point": point.name} if point and len(machine.points) > 1 else {}
            return "machine?" + urlencode(asked | ({"reading": reading} if reading else {}))
        if reading is not None:
            return f"#r{reading}" if reading in self.with_panels else None
        return f"#{self.anchor(machine, point)}" if machine.key in self.with_cards else None

    def render(self, template: str, **values: Any) -> Markup:
        return Markup(_environment().get_template(template).render(page=self, **values))

    def overview(self, machines: Sequence[Machine], download: str) -> Markup:
        """The planner's lists. `download` is the address of the work list as CSV."""
        findings, again = worklist.findings_of(machines), worklist.to_measure_again(machines)
        standings = Counter(one.standing for one in machines)
        return self.render(
            "overview.html",
            machines=machines,
            totals={one: standings[one] for one in (ACT, PLAN, WATCH, NO_DATA, OK)},
            changed=[one for how in _CHANGES for one in machines if one.state["change"] == how],
            missed=[one for one in machines if one.state["change"] == "missed"],
            findings=findings,
            again=again,
            faults=sorted({_fault(one.finding["condition"]) for one in findings if one.finding}),
            states=(*ACTIVE, REJECTED, CLOSED, CLEARED),
            download=download,
            heading=csv_lines([worklist.COLUMNS]),
        )

    def whole(self, parts: Sequence[Markup], **values: Any) -> str:
        return self.render("page.html", parts=parts, written=datetime.now(), **values)


@cache
def script() -> str:
    folder = files("cfdiag.report") / "templates"
    return "\n".join((folder / name).read_text("utf-8") for name in _SCRIPTS)


@cache
def plotting_script() -> str:
    with importing("the report's plots", "plotly"):
        from plotly.offline import get_plotlyjs
    return get_plotlyjs()


def policy(scripts: str) -> str:
    """A content security policy, under which only these scripts run and nothing else is fetched."""
    return f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src {scripts}"


def hash_of(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("cfdiag.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: value if isinstance(value, Markup) else wording.plain(value),
    )
    named = {"signal": SIGNAL, "healthy": HEALTHY, "evidence": EVIDENCE, "no": QUIET}
    environment.globals |= {
        "colours": PRIORITY_COLOURS | named,
        "version": __version__,
        "rises": (FITTED.plan_rise, FITTED.act_rise),
        "active": ACTIVE,
    }
    numbers = wording.percent, wording.digits, wording.hertz, wording.decibels, wording.velocity
    words = wording.many, wording.day, wording.when, wording.without_folders
    environment.filters |= {one.__name__: one for one in (*numbers, *words)}
    environment.filters |= {"call": _call, "fault": _fault}
    return environment


def _call(reading: Reading) -> str:
    """The best guess of an unknown one is left out: a guess of health would read as comfort."""
    if reading.verdict == UNKNOWN:
        return "nothing found" if reading.priority == OK else "unexplained"
    return str(reading.condition) if reading.verdict == FAULT else reading.verdict


def _fault(condition: object) -> str:
    """As the filter spells it."""
    return wording.plain(key_of(condition)).replace("|", " ")
