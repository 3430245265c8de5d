"""Renders the templates that the mailed and the served page share."""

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
    """The settings that every template of a page needs.

    Attributes:
        subject: `machine`, or `recording` if no recording names a machine.
        is_live: whether the page is served, in which case each machine has a separate address.
        has_history: whether the findings are stored, and so have lasting numbers.
        with_cards: the keys of the machines that fit on a mailed page.
        with_panels: the ids of the readings whose spectra fit on a mailed page.
    """

    title: str
    subject: str = "machine"
    is_live: bool = False
    has_history: bool = True
    with_cards: Container[str] = field(default_factory=set)
    with_panels: Container[int] = field(default_factory=set)

    def anchor(self, machine: Machine, point: Point | None = None) -> str:
        """Build an anchor from names, so that links survive a change in the machines' order."""
        names = [machine.key, *([key_of(point.name)] if point else [])]
        return "m-" + "/".join(quote(name, safe="") for name in names)

    def link(
        self, machine: Machine, point: Point | None = None, reading: int | None = None
    ) -> str | None:
        """Return the address of a machine, point or reading, or None if it did not fit on the page.

        A served page's links are relative, so that a proxy may put the page at any address.
        """
        if self.is_live:
            query = {"name": machine.state["machine"] or ""}
            query |= {"point": point.name} if point and len(machine.points) > 1 else {}
            return "machine?" + urlencode(query | ({"reading": reading} if reading else {}))
        if reading is not None:
            return f"#r{reading}" if reading in self.with_panels else None
        return f"#{self.anchor(machine, point)}" if machine.key in self.with_cards else None

    def render(self, template: str, **values: Any) -> Markup:
        return Markup(_environment().get_template(template).render(page=self, **values))

    def overview(self, machines: Sequence[Machine], download: str) -> Markup:
        """Render the planner's lists. `download` is the address of the work list as CSV."""
        findings, again = worklist.findings_of(machines), worklist.to_measure_again(machines)
        counts = Counter(machine.shown_priority for machine in machines)
        return self.render(
            "overview.html",
            machines=machines,
            totals={priority: counts[priority] for priority in (ACT, PLAN, WATCH, NO_DATA, OK)},
            changed=[
                machine
                for change in _CHANGES
                for machine in machines
                if machine.state["change"] == change
            ],
            missed=[machine for machine in machines if machine.state["change"] == "missed"],
            findings=findings,
            again=again,
            faults=sorted(
                {_filter_value(task.finding["condition"]) for task in findings if task.finding}
            ),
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
    """Write a content security policy that allows these scripts and no other requests."""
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
    environment.filters |= {function.__name__: function for function in (*numbers, *words)}
    environment.filters |= {"call": _diagnosis_label, "fault": _filter_value}
    return environment


def _diagnosis_label(reading: Reading) -> str:
    """Leave out the best guess for an unknown reading, since a guess of `normal` would reassure."""
    if reading.verdict == UNKNOWN:
        return "nothing found" if reading.priority == OK else "unexplained"
    return str(reading.condition) if reading.verdict == FAULT else reading.verdict


def _filter_value(condition: object) -> str:
    return wording.plain(key_of(condition)).replace("|", " ")
