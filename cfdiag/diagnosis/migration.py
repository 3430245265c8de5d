"""Converts the state of a model file of format 1 or 2 to format 3."""

from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace
from typing import NamedTuple, Self

import numpy as np

from cfdiag.cases import RIG_WIDTH, case_fields, condition_key, measurements_state
from cfdiag.columns import Layout
from cfdiag.diagnosis.rebuilding import race_combs, rebuilt, scale_stated
from cfdiag.labels import place_key
from cfdiag.modelfile import State, checked
from cfdiag.signals import Measurement

_REMOVED_FAMILY_WIDTHS = {"defects": 6, "impacts": 1, "shaft": 12}
"""Symptoms replaced these families. They had no weight in the fold-in, so matches do not change."""
_PER_COLUMN_ARRAYS = "hiss", "scale", "trend", "loadings"


class _OldLayout(NamedTuple):
    """A layout from an older file.

    Attributes:
        layout: the layout without the removed families.
        families: (channels, columns), the family of every column that the file has.
    """

    layout: Layout
    families: np.ndarray

    @classmethod
    def of(cls, state: State) -> Self:
        kept = [family for family in state["families"] if family[0] not in _REMOVED_FAMILY_WIDTHS]
        layout = Layout.from_state(state | {"families": kept})
        names = [name for name, _ in state["families"]] + ["level"]
        widths = [_REMOVED_FAMILY_WIDTHS.get(name) or len(layout.span(name)[0]) for name in names]
        return cls(layout, np.tile(np.repeat(names, widths), (layout.channel_count, 1)))

    @property
    def kept(self) -> np.ndarray:
        return ~np.isin(self.families.ravel(), list(_REMOVED_FAMILY_WIDTHS))

    def races(self, ratings: np.ndarray) -> np.ndarray:
        """Return a case's strongest evidence, 0 to 1, of outer-race and of inner-race impacts."""
        defects = ratings[0, self.families.ravel() == "defects"].reshape(
            -1, _REMOVED_FAMILY_WIDTHS["defects"]
        )
        return np.fmax.reduce(defects[:, :2].astype(float), initial=0)


def in_format_3(state: State) -> State:
    """Convert a state. The caller must fit `signatures`, and for format 1 also `blocks`."""
    is_format_1 = "layout" in state
    state = _in_format_2(state) if is_format_1 else state
    layouts = [_OldLayout.of(layout) for layout in state["layouts"]]
    cases = state["cases"] | {"direction": [None] * len(state["cases"]["id"])}
    fields = case_fields(cases, [old.families.size for old in layouts])
    measurements = _measurements(
        [SimpleNamespace(**stored) for stored in fields], layouts, is_format_1
    )
    by_layout = zip([cases["ratings"], *cases["other_ratings"]], layouts, strict=True)
    cases["ratings"], *cases["other_ratings"] = (rows[:, old.kept] for rows, old in by_layout)
    return state | {
        "layouts": [old.layout.state() for old in layouts],
        "blocks": state["blocks"]
        and [
            _without_removed_columns(stored, old.kept)
            for stored, old in zip(state["blocks"], layouts, strict=True)
        ],
        "cases": cases | {"measurements": measurements_state(measurements)},
    }


def _measurements(
    cases: list[SimpleNamespace], layouts: list[_OldLayout], is_format_1: bool
) -> list[Measurement]:
    races = defaultdict(list)
    for case in cases:
        races[_group(case)].append(layouts[case.layout].races(case.ratings))
    # The older search had false alarms, so impacts count only if most of the group had them.
    usual = {group: np.median(evidence, axis=0).tolist() for group, evidence in races.items()}
    measurements = []
    for case in cases:
        old, (*orders, stated_rpm) = layouts[case.layout], case.rig
        # Format 1 stored a single unit for the whole model.
        unit = old.layout.unit if is_format_1 else case.facts.get("unit")
        scale = scale_stated(unit, case.facts.get("sensitivity"))
        is_measured = case.rpm > 0 and case.rpm != stated_rpm
        measurement = rebuilt(
            old.layout, case.ratings[:, old.kept], case.rate, case.rpm, is_measured, scale
        )
        if "bearing" in case.facts:
            hz = [order * case.rpm / 60 for order in orders[:2]]
            measurement = replace(
                measurement, combs=race_combs(usual[_group(case)], hz, old.layout.top)
            )
        measurements.append(measurement)
    return measurements


def _group(case: SimpleNamespace) -> tuple[str, str]:
    """Return a case's point and condition. An unlabelled case is a group by itself."""
    condition = case.id if case.label is None else condition_key(case.label)
    return place_key(case.machine, case.point), condition


def _in_format_2(state: State) -> State:
    """Convert format 1 to format 2. Its factors were for a different model, and are dropped."""
    old, count = state["cases"], len(state["cases"]["id"])
    rig = np.full((count, RIG_WIDTH), np.nan)
    rig[:, 0] = np.where((bpfo := checked(old["bearing"], float, count)) > 0, bpfo, np.nan)
    rig[:, -1] = checked(old["rpm"], float, count, missing=True)
    added = {
        "rig": rig,
        "layout": np.zeros(count, np.int32),
        "other_ratings": [],
        "facts": [{}],
        "facts_of": np.zeros(count, np.int32),
        "fitted": [True] * count,
        "retired": [False] * count,
        "point": [None] * count,
    }
    return state | {
        "layouts": [state["layout"]],
        "blocks": None,
        "noise": state["settings"]["noise_regimes"],
        "pretrained": False,
        "cases": old | added,
    }


def _without_removed_columns(state: State, kept: np.ndarray) -> State:
    def stripped(factors: State) -> State:
        return factors | {name: factors[name][kept] for name in _PER_COLUMN_ARRAYS}

    if guide := state["guide"]:
        with_severity = np.append(kept, True)
        guide = guide | {name: guide[name][:, with_severity] for name in ("counts", "totals")}
        guide["factors"] = stripped(guide["factors"])
        guide["places"] = [[*key, "", step] for *key, step in guide["places"]]  # no direction
    return {"factors": stripped(state["factors"]), "guide": guide}
