"""Warnings about cases that were taught as healthy and may not be."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from cfdiag.cases import Case, condition_key
from cfdiag.columns import IMPACTS
from cfdiag.diagnosis.knowledge import Knowledge, shared_names
from cfdiag.errors import BaselineWarning
from cfdiag.priors import PLAIN_IMPACTS

_MOST_LISTED = 10
_KNOCKING = (
    "labelled healthy, but a bearing's impacts are plain:",
    "Each is kept, and is diagnosed as a fault for as long as they show. After the repair, reset "
    "the baseline",
)
_ODD = (
    "labelled healthy, but it contradicts its machine's baseline:",
    "Each is kept, but one case alone does not widen a baseline. If it is another load, add a "
    "second recording of it; if it is a fault, relabel it; after a repair, reset the baseline",
)


def warn_of(knowledge: Knowledge, cases: Sequence[Case], odd: Mapping[str, str]) -> None:
    """`odd` says, by id, why the rest of a baseline contradicts a case."""
    for (heading, advice), reasons in (_KNOCKING, _knocking(knowledge, cases)), (_ODD, odd):
        if lines := [
            f"{_called(case)}: {reasons[case.id]}" for case in cases if case.id in reasons
        ]:
            more = [f"and {len(lines) - _MOST_LISTED} more"] * (len(lines) > _MOST_LISTED)
            message = "\n  ".join([heading, *lines[:_MOST_LISTED], *more, advice])
            warnings.warn(message, BaselineWarning, stacklevel=3)


def _knocking(knowledge: Knowledge, cases: Sequence[Case]) -> dict[str, str]:
    healthy, found = condition_key(knowledge.healthy_label), {}
    names = np.array(shared_names(knowledge.layouts[0]))
    of_impacts = np.isin(names, IMPACTS)
    for case in cases:
        if case.condition == healthy:
            [evidence] = knowledge.blocks[case.layout].columns.evidence(case.ratings[:1])
            if (plain := of_impacts & (evidence >= PLAIN_IMPACTS)).any():
                found[case.id] = ", ".join(names[plain])
    return found


def _called(case: Case) -> str:
    place = ", ".join(filter(None, [case.machine, case.point]))
    return (case.name or f"case {case.id}") + f" ({place})" * bool(place)
