"""A fitted model as the state of a model file, in today's format and from earlier ones."""

import numpy as np

from cfdiag.cases import Case, cases_from_state, cases_state, condition_key, spellings_of
from cfdiag.columns import Impacts, Layout, Shaft
from cfdiag.diagnosis.knowledge import Knowledge, columns_of
from cfdiag.diagnosis.learning import Learner
from cfdiag.errors import InputError
from cfdiag.model import Block, Factors, Guide, Settings
from cfdiag.modelfile import State, checked


def state_of(learner: Learner) -> State:
    knowledge, cases = learner.snapshot()
    return {
        "layouts": [layout.state() for layout in knowledge.layouts],
        "blocks": [
            {"factors": block.factors.state(), "guide": block.guide and block.guide.state()}
            for block in knowledge.blocks
        ],
        "labels": [knowledge.spellings[key] for key in sorted(knowledge.spellings)],
        "healthy": knowledge.healthy_label,
        "noise": knowledge.noise,
        "pretrained": knowledge.pretrained,
        "windows_kept": learner.windows_kept,
        "cases": cases_state(cases, [layout.width for layout in knowledge.layouts]),
    }


def learner_of(state: State, settings: Settings) -> Learner:
    """The `settings` are for a file that must be fitted again."""
    if "layout" in state:
        return _from_format_1(state, settings)
    layouts = tuple(map(Layout.from_state, state["layouts"]))
    cases = cases_from_state(state["cases"], [layout.width for layout in layouts])
    blocks = tuple(
        Block(
            columns_of(layout, layouts[0]),
            condition_key(state["healthy"]),
            Factors.from_state(own["factors"], layout.width),
            own["guide"] and Guide.from_state(own["guide"], layout.width),
        )
        for layout, own in zip(layouts, state["blocks"], strict=True)
    )
    blank = Knowledge(
        layouts,
        blocks,
        _spellings(state, cases),
        state["healthy"],
        bool(state["noise"]),
        bool(state["pretrained"]),
    )
    return Learner(blank.taught(cases).noting(cases), cases, max(int(state["windows_kept"]), 1))


def _from_format_1(state: State, settings: Settings) -> Learner:
    """Its factors belong to another model, so today's is fitted from its cases' ratings."""
    layout, old = Layout.from_state(state["layout"]), state["cases"]
    count = len(old["id"])
    rig = np.full((count, 7), np.nan)
    rig[:, 0] = np.where((bpfo := checked(old["bearing"], float, count)) > 0, bpfo, np.nan)
    rig[:, -1] = checked(old["rpm"], float, count, missing=True)
    ratings = checked(old["ratings"], np.float16, None, layout.width, missing=True)
    if layout.span("defects").size:  # its cases have no ratings in the families that came since
        layout = layout.with_families([*layout.families, Impacts(), Shaft()])
        lacked = np.isin(layout.family_of, [Impacts.name, Shaft.name])
        ratings, kept = np.full((len(ratings), layout.width), np.nan, np.float16), ratings
        ratings[:, ~lacked] = kept
    added = {
        "rig": rig,
        "layout": np.zeros(count, np.int32),
        "ratings": ratings,
        "other_ratings": [],
        "facts": [{}],
        "facts_of": np.zeros(count, np.int32),
    }
    flags = {"fitted": [True] * count, "retired": [False] * count, "point": [None] * count}
    cases = cases_from_state(old | added | flags, [layout.width])
    spellings, noise = _spellings(state, cases), bool(state["settings"]["noise_regimes"])
    knowledge = Knowledge.fit([layout], cases, state["healthy"], settings, noise, spellings)
    return Learner(knowledge, cases, max(int(state["windows_kept"]), 1))


def _spellings(state: State, cases: list[Case]) -> State:
    spellings = {condition_key(label): label for label in state["labels"]}
    if not (spellings or state.get("pretrained")) or spellings.keys() != spellings_of(cases).keys():
        raise InputError("its labels are not those of its cases")
    return spellings
