"""Fits one layout's model: its factors, its typical loss and its pseudo-labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cfdiag.cases import Case, balanced_sample
from cfdiag.model.candidates import Candidates
from cfdiag.model.centroids import CentroidKey, Centroids, running_sums, speed_step
from cfdiag.model.factors import Factors
from cfdiag.model.layout_model import LayoutModel, PseudoLabels
from cfdiag.model.matching import load_allowance
from cfdiag.priors import CLOSE_MISFIT, NOVELTY_THRESHOLD, SLIP

# The factors are fitted on a sample of this size. The centroids take in every case.
_MAX_WINDOWS = 4000
_MAX_RATINGS = 8_000_000
_HOLD_OUT_EVERY = 4
_MAX_HELD_OUT = 200
_PSEUDO_LABEL_ROUNDS = 8

KeyedCases = Sequence[tuple[CentroidKey, Case]]


class Settings(NamedTuple):
    rank: int
    ridge: float
    seed: int | None


def fit_layout_model(
    model: LayoutModel, cases: Sequence[Case], settings: Settings, outliers: Container[str]
) -> LayoutModel:
    """Return the model fitted to these cases. `outliers` are ids that the factors leave out."""
    max_windows = min(_MAX_WINDOWS, _MAX_RATINGS // len(model.factors.noise_variance))
    labelled = [case for case in cases if case.label is not None]
    inliers = [case for case in labelled if case.id not in outliers]
    sample = balanced_sample(inliers, max_windows, settings.seed)
    taught = [(CentroidKey.of(case), case) for case in sample]

    def fit(keyed_cases: KeyedCases) -> Factors:
        return Factors.fit(keyed_cases, model.columns, model.factors.noise_variance, *settings)

    factors = fit(taught)
    if typical_loss := _held_out_loss(model, taught, fit):
        factors = replace(factors, typical_loss=typical_loss)
    model = LayoutModel(model.columns, model.healthy, factors).taught(labelled)
    unlabelled = [case for case in cases if case.label is None and not case.retired]
    unlabelled = balanced_sample(unlabelled, max_windows, settings.seed)
    return replace(model, pseudo_labels=_pseudo_labels(model, taught, unlabelled, fit))


def relative_losses(model: LayoutModel, cases: Sequence[Case]) -> list[float]:
    """Return each case's loss against the nearest fitted centroid, in typical losses."""
    if not cases or (candidates := model.candidates(None)) is None:
        return [NOVELTY_THRESHOLD] * len(cases)
    centroids = candidates.centroids
    was_fitted = [any(case.fitted for case in sums.sample) for sums in centroids.sums]
    losses = _losses(candidates, [replace(case, ratings=case.ratings[:1]) for case in cases])
    least = losses[:, centroids.centroid_of[was_fitted]].min(axis=1, initial=np.inf)
    return np.minimum(least / model.factors.typical_loss, NOVELTY_THRESHOLD).tolist()


def _held_out_loss(
    model: LayoutModel, taught: KeyedCases, fit: Callable[[KeyedCases], Factors]
) -> float | None:
    """Return the median loss of held-out windows.

    Whole cases are held out, except where a centroid has only one case: then its last window is.
    """
    sizes, seen = Counter(key for key, _ in taught), Counter[CentroidKey]()
    kept, held = [], []
    for key, case in taught:
        seen[key] += 1
        if sizes[key] == 1 and len(case.ratings) > 1:
            kept.append((key, replace(case, ratings=case.ratings[:-1])))
            held.append((key, replace(case, ratings=case.ratings[-1:])))
        else:
            is_held = seen[key] % _HOLD_OUT_EVERY == 2
            (held if is_held else kept).append((key, case))
    if not held:
        return None
    held = held[:: -(-len(held) // _MAX_HELD_OUT)]
    keys, factors = {key for key, _ in held}, fit(kept)
    centroids = Centroids(running_sums((key, case) for key, case in kept if key in keys).items())
    first_windows = [replace(case, ratings=case.ratings[:1]) for _, case in held]
    losses = _losses(Candidates(centroids, model.columns, factors), first_windows)
    true_centroid = np.array([centroids.keys.index(key) for key, _ in held])
    losses = losses[np.arange(len(true_centroid)), true_centroid]
    # Matching allows for a change of load later, so take that part out of the typical loss.
    log_rpm = np.log([case.rpm for case in first_windows])
    allowance = load_allowance(np.nan_to_num(centroids.speed_gap(log_rpm, true_centroid)))
    typical_loss = float(np.median(np.clip(factors.typical_loss, losses / allowance, losses)))
    return typical_loss if np.isfinite(typical_loss) else None


def _pseudo_labels(
    model: LayoutModel,
    taught: KeyedCases,
    unlabelled: Sequence[Case],
    fit: Callable[[KeyedCases], Factors],
) -> PseudoLabels | None:
    """Self-train: label the unlabelled cases that fit best, fit again, and repeat with more.

    A case stays out if it is further from every centroid than a change of load or speed explains.
    """
    by_place = defaultdict(list)
    for case in unlabelled:
        by_place[case.place].append(case)
    groups: dict[str | None, list[Case]] = {}
    for place, cases in by_place.items():
        candidates = model.candidates(place or None) if place in model.places or not place else None
        if candidates and (close := _close_cases(candidates, cases)):
            groups[place or None] = close
    pseudo_labels = None
    for round_number in range(1, _PSEUDO_LABEL_ROUNDS + 1):
        guesses, current = [], replace(model, pseudo_labels=pseudo_labels)
        for group, cases in groups.items():
            candidates = current.candidates(group)
            assert candidates is not None
            losses = _losses(candidates.with_pseudo_labels or candidates, cases)
            surest = np.argsort(losses.min(axis=1), kind="stable")
            for at in surest[: -(-len(cases) * round_number // _PSEUDO_LABEL_ROUNDS)]:
                guesses.append((candidates.centroids.keys[losses[at].argmin()], cases[at]))
        if not guesses:
            break
        guessed = {key: sums._replace(sample=()) for key, sums in running_sums(guesses).items()}
        pseudo_labels = PseudoLabels(fit([*taught, *guesses]), guessed)
    return pseudo_labels


def _close_cases(candidates: Candidates, cases: Sequence[Case]) -> list[Case]:
    losses = _losses(candidates, cases)
    log_rpm = np.log([case.rpm for case in cases])
    gap = candidates.centroids.speed_gap(log_rpm, losses.argmin(axis=1))
    usual = candidates.factors.typical_loss * load_allowance(np.where(np.isnan(gap), SLIP / 2, gap))
    return [cases[at] for at in np.flatnonzero(losses.min(axis=1) < CLOSE_MISFIT * usual).tolist()]


def _losses(candidates: Candidates, cases: Sequence[Case]) -> np.ndarray:
    """Return (cases, centroids) losses, for the mean of each case's windows."""
    means = np.array([case.ratings.astype(np.float32).mean(axis=0) for case in cases])
    steps, groups = [speed_step(case.rpm) for case in cases], defaultdict(list)
    for at, (step, missing) in enumerate(zip(steps, np.isnan(means), strict=True)):
        groups[step, missing.tobytes()].append(at)
    losses = np.empty((len(cases), len(candidates.centroids)))
    for (step, _), rows in groups.items():
        losses[rows] = candidates.at(step, ~np.isnan(means[rows[0]])).losses(means[rows])
    return losses
