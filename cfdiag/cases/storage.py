"""Converts cases to and from the lists and arrays of a model file."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cfdiag.cases.case import Case
from cfdiag.cases.conditions import Label
from cfdiag.cases.measurements import measurements_from_state, measurements_state
from cfdiag.errors import InputError
from cfdiag.modelfile import State, checked
from cfdiag.register import facts_from_state, facts_state

_LIST_FIELDS = "id", "name", "machine", "point", "direction", "time", "label", "fitted", "retired"
_NUMBER_FIELDS = "severity", "rpm", "rate"
RIG_WIDTH = 7


def cases_state(cases: Sequence[Case], widths: Sequence[int]) -> State:
    """Convert cases for saving. `widths` is the number of columns in each layout."""
    by_layout = [[np.empty((0, width), np.float16)] for width in widths]
    for case in cases:
        by_layout[case.layout].append(case.ratings)
    ratings, *other_ratings = map(np.concatenate, by_layout)
    distinct: dict[tuple, int] = {}
    facts_of = [distinct.setdefault(tuple(case.facts.items()), len(distinct)) for case in cases]
    return {
        "facts": [facts_state(dict(facts)) for facts in distinct],
        "facts_of": np.array(facts_of, np.int32),
        **{name: [getattr(case, name) for case in cases] for name in _LIST_FIELDS},
        **{
            name: np.array([getattr(case, name) for case in cases], float)
            for name in _NUMBER_FIELDS
        },
        "rig": np.array([case.rig for case in cases], float).reshape(-1, RIG_WIDTH),
        "layout": np.array([case.layout for case in cases], np.int32),
        "windows": np.array([len(case.ratings) for case in cases], np.int32),
        "ratings": ratings,
        "other_ratings": other_ratings,
        "measurements": measurements_state([case.measurement for case in cases]),
    }


def cases_from_state(state: State, widths: Sequence[int]) -> list[Case]:
    fields = case_fields(state, widths)
    measurements = measurements_from_state(state["measurements"], state["rate"], state["rpm"])
    return [
        Case(**values, measurement=measurement)
        for values, measurement in zip(fields, measurements, strict=True)
    ]


def case_fields(state: State, widths: Sequence[int]) -> list[dict[str, Any]]:
    """Read every field of each case except its measurement, which older formats lack."""
    windows = checked(state["windows"], np.int32, None)
    layouts = checked(state["layout"], np.int32, len(windows))
    rigs = checked(state["rig"], np.float64, len(windows), RIG_WIDTH, missing=True)
    numbers = {
        key: checked(state[key], np.float64, len(windows), missing=True) for key in _NUMBER_FIELDS
    }
    is_scalar = all(
        isinstance(value, Label | None) for name in _LIST_FIELDS for value in state[name]
    )
    has_layout = ((layouts >= 0) & (layouts < len(widths))).all()
    if (windows < 1).any() or (numbers["rpm"] <= 0).any() or not is_scalar or not has_layout:
        raise InputError(
            "a case has no ratings, layout or valid speed, or a field of the wrong type"
        )
    if not (numbers["rate"] > 0).all() or any(
        len(state[name]) != len(windows) for name in _LIST_FIELDS
    ):
        raise InputError("a case has no valid rate, or lacks a field")
    given = zip([state["ratings"], *state["other_ratings"]], widths, strict=True)
    by_layout = [
        checked(rows, np.float16, int(windows[layouts == index].sum()), width, missing=True)
        for index, (rows, width) in enumerate(given)
    ]
    ratings, taken = [], [0] * len(by_layout)
    for layout, count in zip(layouts.tolist(), windows.tolist(), strict=True):
        ratings.append(by_layout[layout][taken[layout] : taken[layout] + count])
        taken[layout] += count
    facts = [facts_from_state(stored) for stored in state["facts"]]
    facts_of = checked(state["facts_of"], np.int32, len(windows))
    if ((facts_of < 0) | (facts_of >= len(facts))).any():
        raise InputError("a case has facts that are not stored")
    fields = {
        "facts": [facts[at] for at in facts_of.tolist()],
        **{name: state[name] for name in _LIST_FIELDS},
        **{name: values.tolist() for name, values in numbers.items()},
        "rig": list(map(tuple, rigs.tolist())),
        "layout": layouts.tolist(),
        "ratings": ratings,
    }
    return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]
