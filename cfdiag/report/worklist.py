"""The planner's work list: the findings, and the points that must be measured again."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cfdiag.history.decisions import worst_finding_first
from cfdiag.history.tracking import ACTIVE, Stored
from cfdiag.report.fleet import NO_DATA, Machine, Point
from cfdiag.report.wording import day
from cfdiag.spreadsheet import csv_lines

COLUMNS = (
    "id", "machine", "point", "priority", "condition", "state", "change", "action", "opened",
    "measured", "rise", "velocity", "days_left_min", "days_left_max", "criticality", "work_order",
    "notes",
)  # fmt: skip
MOST_ENDED = 500  # findings that are off the list, and that the filter by state can still show
_DECIMALS = {"rise": 1, "velocity": 2, "days_left_min": 1, "days_left_max": 1}


class Task(NamedTuple):
    """With no `finding`, it is to measure its point again."""

    machine: Machine
    point: Point
    finding: Stored | None

    @property
    def is_due(self) -> bool:
        return self.finding is None or self.finding["state"] in ACTIVE

    @property
    def change(self) -> str | None:
        """Since the round before."""
        state = self.point.state
        is_new = self.finding and self.finding["opened"] == state["measured"]
        return ("new" if is_new else state["change"]) if self.is_due else None

    @property
    def csv(self) -> str:
        """Its line of the file."""
        point, state = self.point, self.point.state
        cells: dict[str, Any] = {"priority": NO_DATA, "action": f"Measure again: {point.cause}"}
        if self.finding:
            cells = state | self.finding | {"opened": day(self.finding["opened"])}
        cells |= {"machine": self.machine.name, "point": point.name, "change": self.change}
        cells |= {"measured": point.measured, "criticality": state["criticality"]}
        cells |= {name: round(cells[name], n) for name, n in _DECIMALS.items() if cells.get(name)}
        return csv_lines([[cells.get(name) for name in COLUMNS]])


def findings_of(machines: Sequence[Machine]) -> list[Task]:
    """The worst first, and then the latest of those that have ended."""
    tasks = [
        (one, Task(machine, machine.point(one["point"]) or machine.lead, one))
        for machine in machines
        for one in machine.findings
    ]
    due = sorted(
        (one for one in tasks if one[1].is_due), key=lambda one: worst_finding_first(one[0])
    )
    ended = sorted((one for one in tasks if not one[1].is_due), key=lambda one: -one[0]["id"])
    return [task for _, task in due + ended[:MOST_ENDED]]


def to_measure_again(machines: Sequence[Machine]) -> list[Task]:
    return [
        Task(machine, point, None)
        for machine in machines
        for point in machine.points
        if point.is_unheard
    ]


def work_csv(machines: Sequence[Machine]) -> bytes:
    """With a byte-order mark, or Excel would take UTF-8 for the local code page."""
    tasks = findings_of(machines) + to_measure_again(machines)
    lines = [csv_lines([COLUMNS]), *(one.csv for one in tasks if one.is_due)]
    return "".join(lines).encode("utf-8-sig")
