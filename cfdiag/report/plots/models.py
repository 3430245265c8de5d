"""Plots a model and its evaluation. Each plot draws on `ax` or on new axes, and returns them."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cfdiag.cases import Case, balanced_sample, condition_key
from cfdiag.diagnosis import Diagnoser, Knowledge, fitted_model, joint_frame
from cfdiag.errors import InputError
from cfdiag.report.colours import QUIET, SIGNAL
from cfdiag.report.plots.drawing import add_legend, axes_for, literal
from cfdiag.symptoms import SYMPTOMS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_WINDOWS = 3000
_DEVIATIONS_SHOWN = 2.5
_CONDITIONS_SHARE = 0.15  # at their true width the conditions would be too thin to see
_MIN_LABELLED_SHARE = 0.02  # a narrower family of columns has no room for its name
_SHAPES = "o^sDv"


def plot_joint_matrix(model: Diagnoser, *, ax: "Axes | None" = None) -> "Axes":
    """Plot the taught windows, by condition, against the ratings, symptoms and conditions.

    Each rating column is standardised. Cells with no rating are grey.
    """
    from matplotlib import colormaps

    knowledge, groups = _by_condition(model)
    joint = joint_frame(knowledge, [case for cases in groups.values() for case in cases])
    count = len(knowledge.parts)
    ratings, conditions = joint.iloc[:, :-count], joint.iloc[:, -count:].to_numpy()
    scaled = ((ratings - ratings.mean()) / (ratings.std(ddof=0) + 1e-9)).to_numpy()
    rows, width = scaled.shape
    end = width * (1 + _CONDITIONS_SHARE)

    ax = axes_for(ax, (9, 4.5))
    style: dict[str, Any] = {"aspect": "auto", "interpolation": "nearest"}
    ax.set_facecolor("#c8cdd4")
    limits: dict[str, Any] = {"vmin": -_DEVIATIONS_SHOWN, "vmax": _DEVIATIONS_SHOWN}
    ax.imshow(scaled, colormaps["RdBu_r"], extent=(0, width, rows, 0), **limits, **style)
    ax.imshow(conditions, "Greens", vmin=0, vmax=1, extent=(width, end, rows, 0), **style)

    layout = knowledge.layouts[knowledge.main]
    blocks = layout.family_of
    if layout.channel_count > 1:
        blocks = np.array([layout.channel_name(at) for at in layout.channel_of])
    blocks = np.array([*blocks, *["symptoms"] * len(SYMPTOMS)])
    starts = np.flatnonzero(np.r_[True, blocks[1:] != blocks[:-1]])
    edges, names = np.r_[starts, width, end], [*blocks[starts], "conditions"]
    roomy = np.flatnonzero(np.diff(edges) > _MIN_LABELLED_SHARE * end)
    ax.set_xticks(_middles(edges)[roomy], [literal(names[at]) for at in roomy], rotation=90)
    bounds = np.cumsum([0, *(sum(len(c.ratings) for c in cases) for cases in groups.values())])
    ax.set_yticks(_middles(bounds), list(map(literal, groups)))
    ax.vlines(edges[1:-1], 0, rows, color="white", linewidth=1)
    ax.hlines(bounds[1:-1], 0, end, color="white", linewidth=1)
    ax.set(xlim=(0, end), ylim=(rows, 0), xlabel="Items", ylabel="Windows")
    ax.set_title("Joint matrix", loc="left")
    return ax


def plot_factor_map(
    model: Diagnoser, *, factors: tuple[int, int] = (1, 2), ax: "Axes | None" = None
) -> "Axes":
    """Plot the taught windows along two factors, which are numbered from 1, largest first."""
    knowledge, groups = _by_condition(model)
    if np.shape(factors) != (2,) or not all(
        factor in range(1, model.rank_ + 1) for factor in factors
    ):
        raise InputError(f"factors is {factors!r}; give two numbers from 1 to {model.rank_}")
    block = knowledge.layout_models[knowledge.main]
    ax, entries = axes_for(ax, (7, 5)), []
    for at, (label, cases) in enumerate(groups.items()):
        ratings = np.concatenate([case.ratings for case in cases], dtype=np.float32)
        x, y = block.factors.scores(ratings, block.centre)[:, np.array(factors, int) - 1].T
        style: dict[str, Any] = {"color": f"C{at % 10}", "marker": _SHAPES[at // 10 % len(_SHAPES)]}
        entries.append((ax.scatter(x, y, s=14, alpha=0.75, linewidths=0, **style), label))
    add_legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set(xlabel=f"Factor {factors[0]}", ylabel=f"Factor {factors[1]}")
    ax.set_title("Factor map", loc="left")
    return ax


def plot_confusion(evaluation: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Plot the counts by true and diagnosed condition, shaded by their share of each row.

    Pass an evaluation, its `baseline`, or a DataFrame of counts.
    """
    counts = evaluation if isinstance(evaluation, pd.DataFrame) else None
    counts = getattr(evaluation, "confusion", None) if counts is None else counts
    if counts is None or counts.empty:
        raise InputError("there are no counts to draw; give an evaluation that tested a condition")
    values = counts.to_numpy()
    shares = values / np.maximum(values.sum(axis=1, keepdims=True), 1)
    ax = axes_for(ax, (6, 5))
    ax.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto")
    for row, column in zip(*np.nonzero(values), strict=True):
        colour = "white" if shares[row, column] > 0.55 else "black"
        ax.text(column, row, f"{values[row, column]:,}", ha="center", va="center", color=colour)
    names = list(map(literal, counts.columns))
    ax.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(counts)), list(map(literal, counts.index)))
    ax.set(xlabel="Named as", ylabel="True condition")
    ax.set_title("Confusion matrix", loc="left")
    return ax


def plot_loss(model: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Plot the error in each epoch of SGD, for a fitted `Diagnoser` or `Factorization`."""
    if not hasattr(model, "loss_history_"):
        raise InputError(f"{model!r} has no loss history; give a fitted Diagnoser or Factorization")
    ax = axes_for(ax)
    curves = [
        ("training", model.loss_history_, SIGNAL),
        ("validation", getattr(model, "validation_history_", None), QUIET),
    ]
    entries = [
        (ax.plot(range(1, len(losses) + 1), losses, "o-", color=colour, markersize=3)[0], label)
        for label, losses, colour in curves
        if losses is not None and len(losses)
    ]
    if len(entries) > 1:
        add_legend(ax, entries)
    ax.locator_params("x", integer=True)
    ax.set(xlabel="Epoch", ylabel="RMS error")
    ax.set_title("Loss", loc="left")
    return ax


def _by_condition(model: Diagnoser) -> tuple[Knowledge, dict[object, list[Case]]]:
    """Group a balanced sample of the main layout's cases by label, with unlabelled ones last."""
    knowledge, cases = fitted_model(model).snapshot()
    cases = [case for case in cases if case.layout == knowledge.main]
    if not cases:
        raise InputError("the model has no cases to draw; fit or ingest some first")
    groups: dict[object, list[Case]] = defaultdict(list)
    sample = balanced_sample(cases, _MAX_WINDOWS, 0)
    for case in sorted(sample, key=lambda case: (case.label is None, condition_key(case.label))):
        known = case.label is not None
        groups[knowledge.spellings[condition_key(case.label)] if known else "no label"].append(case)
    return knowledge, groups


def _middles(edges: np.ndarray) -> np.ndarray:
    return (edges[:-1] + edges[1:]) / 2
