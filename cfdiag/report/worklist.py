"""Builds the planner's work list from the findings and the points to measure again."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cfdiag.history.decisions import worst_finding_first
from cfdiag.history.tracking import ACTIVE, FindingRow
from cfdiag.report.fleet import NO_DATA, Machine, Point
from cfdiag.report.wording import day
from cfdiag.spreadsheet import csv_lines

COLUMNS = (
    "id", "machine", "point", "priority", "condition", "state", "change", "action", "opened",
    "measured", "rise", "velocity", "days_left_min", "days_left_max", "criticality", "work_order",
    "notes",
)  # fmt: skip
_MAX_ENDED = 500  # the filter by state can still show this many ended findings
_DECIMALS = {"rise": 1, "velocity": 2, "days_left_min": 1, "days_left_max": 1}


class Task(NamedTuple):
    """A row of the work list. With no `finding`, the task is to measure the point again."""

    machine: Machine
    point: Point
    finding: FindingRow | None

    @property
    def is_due(self) -> bool:
        return self.finding is None or self.finding["state"] in ACTIVE

    @property
    def change(self) -> str | None:
        """Name the change since the round before."""
        state = self.point.state
        is_new = self.finding and self.finding["opened"] == state["measured"]
        return ("new" if is_new else state["change"]) if self.is_due else None

    @property
    def csv(self) -> str:
        """Write the task's line of the CSV file."""
        point, state = self.point, self.point.state
        cells: dict[str, Any] = {"priority": NO_DATA, "action": f"Measure again: {point.cause}"}
        if self.finding:
            cells = state | self.finding | {"opened": day(self.finding["opened"])}
        cells |= {"machine": self.machine.name, "point": point.name, "change": self.change}
        cells |= {"measured": point.measured, "criticality": state["criticality"]}
        cells |= {name: round(cells[name], n) for name, n in _DECIMALS.items() if cells.get(name)}
        return csv_lines([[cells.get(name) for name in COLUMNS]])


def findings_of(machines: Sequence[Machine]) -> list[Task]:
    """List the active findings, worst first, and then the latest ones that have ended."""
    findings = [(finding, machine) for machine in machines for finding in machine.findings]
    active = [pair for pair in findings if pair[0]["state"] in ACTIVE]
    ended = [pair for pair in findings if pair[0]["state"] not in ACTIVE]
    active.sort(key=lambda pair: worst_finding_first(pair[0]))
    ended.sort(key=lambda pair: -pair[0]["id"])
    return [
        Task(machine, machine.point(finding["point"]) or machine.lead, finding)
        for finding, machine in active + ended[:_MAX_ENDED]
    ]


def to_measure_again(machines: Sequence[Machine]) -> list[Task]:
    return [
        Task(machine, point, None)
        for machine in machines
        for point in machine.points
        if point.lacks_data
    ]


def work_csv(machines: Sequence[Machine]) -> bytes:
    """Write the list with a byte-order mark, or Excel would read it in the local code page."""
    tasks = findings_of(machines) + to_measure_again(machines)
    lines = [csv_lines([COLUMNS]), *(task.csv for task in tasks if task.is_due)]
    return "".join(lines).encode("utf-8-sig")
