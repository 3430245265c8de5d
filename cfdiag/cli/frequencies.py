"""Lists the forcing frequencies of each machine in a register, for a person to check."""

from typing import Any

from cfdiag.cli.output import Output
from cfdiag.labels import label_key, printable
from cfdiag.machine import Machine
from cfdiag.register import Facts, Register, Row
from cfdiag.train import bearings_of

_COLUMNS = "machine", "source", "hz", "order", "shaft_rpm", "part", "note"


def show_frequencies(register: Register, output: Output) -> None:
    machines: dict[str, list[Row]] = {}
    for row in register.rows:
        machines.setdefault(label_key(row.machine), []).append(row)
    table = [line for rows in machines.values() for line in _frequencies(register, rows)]
    notes = dict.fromkeys(
        bearing.note for row in register.rows for bearing in bearings_of(row.facts)
    )
    text = output.table(table) + "".join(f"Note: {printable(note)}\n" for note in notes if note)
    output.write(table, text=text)


def _frequencies(register: Register, rows: list[Row]) -> list[dict[str, Any]]:
    """List a machine's frequencies at the speed in the register.

    Any point that has a speed will do, because each point's facts include the whole train.
    """
    blank = dict.fromkeys(_COLUMNS) | {"machine": rows[0].machine}
    facts_by_point: list[Facts] = [
        register.facts(row.machine, row.point) | {"point": row.point} for row in rows
    ]
    facts = next((point for point in facts_by_point if point.get("rpm")), None)
    if facts is None:
        return [blank | {"note": "it has no rpm, so its frequencies are not known"}]
    return [
        blank
        | {
            "source": forcing.source,
            "hz": round(forcing.hz, 3),
            "order": round(forcing.hz / forcing.shaft_hz, 3),
            "shaft_rpm": round(60 * forcing.shaft_hz, 1),
            "part": forcing.part,
        }
        for forcing in Machine.of(facts).forcing(facts["rpm"])
    ]
