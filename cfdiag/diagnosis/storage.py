"""Converts a fitted model to and from the state that a model file stores."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from cfdiag.cases import Case, cases_from_state, cases_state, condition_key, spellings_of
from cfdiag.columns import Layout
from cfdiag.diagnosis.knowledge import Knowledge, columns_of
from cfdiag.diagnosis.learning import Learner
from cfdiag.diagnosis.migration import in_format_3
from cfdiag.errors import InputError
from cfdiag.faults import Row, Signatures
from cfdiag.model import Factors, LayoutModel, PseudoLabels, Settings
from cfdiag.modelfile import State, checked
from cfdiag.symptoms import SYMPTOMS
from cfdiag.threads import serial_blas


def state_of(learner: Learner) -> State:
    knowledge, cases = learner.snapshot()
    rows = [(key, row) for key in sorted(knowledge.points) for row in knowledge.points[key].rows]
    return {
        "layouts": [layout.state() for layout in knowledge.layouts],
        "blocks": [
            {
                "factors": model.factors.state(),
                "guide": model.pseudo_labels and model.pseudo_labels.state(),
            }
            for model in knowledge.layout_models
        ],
        "signatures": knowledge.signatures.state(),
        "rows": {
            "points": [key for key, _ in rows],
            "conditions": [row.condition for _, row in rows],
            "symptoms": np.array([row.symptoms for _, row in rows], np.float16).reshape(
                -1, len(SYMPTOMS)
            ),
        },
        "labels": [knowledge.spellings[key] for key in sorted(knowledge.spellings)],
        "healthy": knowledge.healthy_label,
        "noise": knowledge.allow_noise,
        "pretrained": knowledge.pretrained,
        "windows_kept": learner.windows_kept,
        "cases": cases_state(cases, [layout.width for layout in knowledge.layouts]),
    }


def learner_of(state: State, settings: Settings) -> Learner:
    """Restore a model. What an older format lacks is fitted from the cases, with `settings`."""
    is_older = "signatures" not in state and "measurements" not in state["cases"]
    state = in_format_3(state) if is_older else state
    layouts = tuple(map(Layout.from_state, state["layouts"]))
    cases = cases_from_state(state["cases"], [layout.width for layout in layouts])
    flags = bool(state["noise"]), bool(state["pretrained"])
    knowledge = Knowledge(layouts, (), _spellings(state, cases), state["healthy"], *flags)
    if is_older and state["blocks"] is None:
        knowledge, _ = knowledge.fit(cases, settings)
    else:
        pairs = zip(layouts, state["blocks"], strict=True)
        knowledge = replace(
            knowledge,
            layout_models=tuple(
                _layout_model(layout, stored, state["healthy"]) for layout, stored in pairs
            ),
        )
        if is_older:
            knowledge = _with_signatures(knowledge.taught(cases), settings)
        else:
            signatures = Signatures.from_state(state["signatures"])
            knowledge = replace(knowledge, signatures=signatures).taught(
                cases, rows=_symptom_rows(state)
            )
    return Learner(knowledge.with_facts_of(cases), cases, max(int(state["windows_kept"]), 1))


def _with_signatures(knowledge: Knowledge, settings: Settings) -> Knowledge:
    rows = [row for point in knowledge.points.values() for row in point.rows]
    with serial_blas():
        signatures = Signatures.fit(knowledge.signatures.table, rows, settings.seed)
    return replace(knowledge, signatures=signatures)


def _layout_model(layout: Layout, state: State, healthy: object) -> LayoutModel:
    factors = Factors.from_state(state["factors"], layout.width)
    pseudo_labels = state["guide"] and PseudoLabels.from_state(state["guide"], layout.width)
    return LayoutModel(columns_of(layout), condition_key(healthy), factors, pseudo_labels)


def _symptom_rows(state: State) -> dict[str, list[Row]] | None:
    """Return the stored symptom rows, or None to recompute them if the symptoms have changed."""
    if tuple(state["signatures"]["symptoms"]) != SYMPTOMS:
        return None
    points, conditions = state["rows"]["points"], state["rows"]["conditions"]
    symptoms = checked(
        state["rows"]["symptoms"], np.float16, len(points), len(SYMPTOMS), missing=True
    )
    if not {*conditions} <= {condition_key(label) for label in state["labels"]}:
        raise InputError("its signatures are not those of its labels")
    rows = defaultdict(list)
    for point, condition, row in zip(points, conditions, symptoms.astype(float), strict=True):
        rows[point].append(Row(condition, row))
    return rows


def _spellings(state: State, cases: list[Case]) -> State:
    spellings = {condition_key(label): label for label in state["labels"]}
    if not (spellings or state["pretrained"]) or spellings.keys() != spellings_of(cases).keys():
        raise InputError("its labels are not those of its cases")
    return spellings
