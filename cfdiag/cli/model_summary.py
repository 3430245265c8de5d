"""Summarises a waveform model for `cfdiag inspect`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cfdiag.cli import models
from cfdiag.cli.formatting import as_name_value_lines
from cfdiag.cli.output import Output
from cfdiag.cli.terminal import listed
from cfdiag.cli.verdicts import rows_of

if TYPE_CHECKING:
    from cfdiag.cases import Case
    from cfdiag.columns import Layout


def show_model(path: Path, output: Output) -> None:
    from cfdiag.cases import condition_key

    model = models.load(path)
    table, cases = model.cases_, model.snapshot()[1]
    machines = table["machine"].dropna().unique().tolist()
    facts = {
        "model": str(path),
        "cases": len(cases),
        "unlabelled": sum(case.label is None and not case.retired for case in cases),
        "retired": sum(case.retired for case in cases),
        "ingested_since_fit": sum(not case.fitted for case in cases),
        "drift": round(model.drift_, 2),
        "refit_due": model.refit_due_,
        "healthy_label": model.healthy,
        "machines": machines,
        "own_faults": [row["fault"] for row in model.faults or ()],
        "families": [family.name for family in model.layout_.families],
        "rank": model.rank_,
    }
    taught = table.groupby("label", sort=False).agg(
        cases=("id", "size"), machines=("machine", "nunique")
    )
    tables = {
        "conditions": rows_of(taught.reset_index(names="condition")),
        "layouts": [
            {"layout": at + 1, "cases": count, **_layout_facts(layout)}
            for at, layout in enumerate(model.layouts_)
            if (count := sum(case.layout == at for case in cases))
        ],
        "points": _point_rows(cases, condition_key(model.healthy)),
    }
    parts = [
        as_name_value_lines(facts | {"machines": listed(machines)}),
        *map(output.table, tables.values()),
    ]
    whole = facts | _layout_facts(model.layout_) | tables
    output.write(tables["conditions"], text="\n".join(filter(None, parts)), whole=whole)


def _layout_facts(layout: "Layout") -> dict[str, Any]:
    return {
        "channels": [layout.channel_name(at) for at in range(layout.channel_count)],
        "unit": layout.unit,
        "rate_hz": layout.rate,
        "band_hz": layout.top,
        "window_seconds": layout.seconds,
        "columns": layout.width,
    }


def _point_rows(cases: Sequence["Case"], healthy: str) -> list[dict[str, Any]]:
    """Make a row for each named machine and point, with its counts of cases and baseline cases."""
    by_place = defaultdict(list)
    for case in cases:
        if case.place:
            by_place[case.place].append(case)
    return [
        {
            "machine": point_cases[0].machine,
            "point": point_cases[0].point,
            "cases": len(point_cases),
            "baseline": sum(case.condition == healthy for case in point_cases),
            "layouts": sorted({case.layout + 1 for case in point_cases}),
        }
        for _, point_cases in sorted(by_place.items())
    ]
