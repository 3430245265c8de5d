"""Finds the centroids that rows resemble, and the odds that each match is real."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cfdiag.model.candidates import CandidatesAtSpeed
from cfdiag.model.centroids import CentroidKey
from cfdiag.model.layout_model import LayoutModel
from cfdiag.priors import (
    CLOSE_MISFIT,
    GUESS_TRUST,
    NOISE_SLACK,
    NOISE_TRUST,
    NOVELTY_THRESHOLD,
    OTHER_LOAD_LOSS,
    SHARPNESS,
    SLIP,
    SPEED_LEVER,
)
from cfdiag.threads import computed_once

_BEARING_ORDER_TOLERANCE = 0.01
_RULED_OUT_LOG_ODDS = 50.0
_MAX_LOSS = 1e6

ByLayout = list[tuple[int, CandidatesAtSpeed]]


class Rows(NamedTuple):
    """Recordings that share a speed step, their missing columns and their candidates.

    Attributes:
        means: for each layout, (rows, columns), the mean of each recording's windows.
        windows: for each layout, the number of windows in each recording.
        baseline_place: their machine and point if it has a baseline, or None to match against all.
        bearings: as in `CentroidKey`, or 0 where the bearing should rule nothing out.
    """

    means: Mapping[int, np.ndarray]
    windows: Mapping[int, np.ndarray]
    baseline_place: str | None
    step: int
    log_rpm: np.ndarray
    bearings: np.ndarray


@dataclass
class Match:
    """The result of matching rows against all their candidates.

    Attributes:
        by_layout: each layout's index, with its candidates. Centroids are numbered across them.
        odds: (rows, centroids), the log odds of each centroid against a novel condition.
        nearest: the centroid with the least loss, leaving pseudo-labels aside.
        novelty: that loss, as a multiple of the typical loss.
        misfit: the novelty after allowing for a different load or speed.
        noisy: whether the row matched only after noise was added to the centroids.
        familiar: whether the nearest centroid is likelier than a novel condition.
    """

    by_layout: ByLayout
    odds: np.ndarray
    nearest: np.ndarray
    novelty: np.ndarray
    misfit: np.ndarray
    noisy: np.ndarray
    familiar: np.ndarray

    @computed_once
    def keys(self) -> list[CentroidKey]:
        return [key for _, at_speed in self.by_layout for key in at_speed.candidates.centroids.keys]

    def locate(self, centroid: int) -> tuple[int, CandidatesAtSpeed, int]:
        """Return a centroid's layout, that layout's candidates, and its index among them."""
        for layout, at_speed in self.by_layout:
            if centroid < len(at_speed.expected):
                return layout, at_speed, centroid
            centroid -= len(at_speed.expected)
        raise IndexError(centroid)


def load_allowance(speed_gap: np.ndarray) -> np.ndarray:
    """Return how many times the typical loss a true match has, this far away in log rpm."""
    return 1 + OTHER_LOAD_LOSS * speed_gap / (speed_gap + SLIP)


def match_rows(layout_models: Sequence[LayoutModel], rows: Rows, allow_noise: bool) -> Match:
    """Match rows to centroids. A centroid's odds are proportional to `loss ** -sharpness`."""
    by_layout = [
        (index, candidates.at(rows.step, ~np.isnan(means[0])))
        for index, means in rows.means.items()
        if (candidates := layout_models[index].candidates(rows.baseline_place))
    ]
    if not by_layout:
        count = len(rows.log_rpm)
        return Match(
            by_layout=[],
            odds=np.empty((count, 0)),
            nearest=np.full(count, -1),
            novelty=np.full(count, np.nan),
            misfit=np.full(count, np.inf),
            noisy=np.zeros(count, bool),
            familiar=np.zeros(count, bool),
        )
    losses = np.hstack([at_speed.losses(rows.means[index]) for index, at_speed in by_layout])
    losses = np.minimum(losses, _MAX_LOSS)
    bearings = np.concatenate([at_speed.candidates.bearings for _, at_speed in by_layout])
    other_bearing = abs(rows.bearings[:, None] - bearings) > _BEARING_ORDER_TOLERANCE * bearings
    other_bearing &= (bearings > 0) & (rows.bearings > 0)[:, None]
    nearest = (losses + other_bearing * _MAX_LOSS).argmin(axis=1)
    every_row = np.arange(len(nearest))
    typical, gap, outside_range, speed_span = _describe_nearest(by_layout, nearest, rows.log_rpm)
    novelty = losses[every_row, nearest] / typical
    allowance = load_allowance(np.where(np.isnan(gap), SLIP / 2, gap))
    misfit = novelty / allowance
    # A centroid is trusted less the further it is extrapolated beyond its taught speeds.
    trust = 1 / (1 + outside_range / (speed_span + 5 * SPEED_LEVER))
    ratios = losses / losses[every_row, nearest, None]
    threshold = CLOSE_MISFIT + (NOVELTY_THRESHOLD - CLOSE_MISFIT) / allowance

    is_poor = novelty > CLOSE_MISFIT
    if is_poor.any() and any(at_speed.candidates.with_pseudo_labels for _, at_speed in by_layout):
        ratios[is_poor] = _pseudo_labelled_ratios(by_layout, rows)[is_poor]
        trust[is_poor] *= GUESS_TRUST

    noisy = np.zeros(len(every_row), bool)
    if allow_noise and is_poor.any():
        at, misfits, noise_only = _match_under_noise(
            by_layout, rows, np.flatnonzero(is_poor), other_bearing
        )
        noisy[at], nearest[at], misfit[at] = True, misfits.argmin(axis=1), misfits.min(axis=1)
        ratios[at], threshold[at], trust[at] = misfits / misfit[at, None], noise_only, NOISE_TRUST

    sharpness = (trust * SHARPNESS / (misfit + 0.5))[:, None]
    odds = -sharpness * np.log(ratios * (misfit / threshold)[:, None])
    odds = np.where(other_bearing, np.minimum(odds, 0) - _RULED_OUT_LOG_ODDS, odds)
    misfit[other_bearing[every_row, nearest]] = np.inf
    return Match(by_layout, odds, nearest, novelty, misfit, noisy, misfit < threshold)


def _describe_nearest(
    by_layout: ByLayout, nearest: np.ndarray, log_rpm: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return four figures about each row's nearest centroid.

    They are its typical loss and, in log rpm: the row's distance from the nearest taught speed,
    its distance outside the range of taught speeds, and the width of that range.
    """
    typical, gap, outside_range, speed_span = np.empty((4, len(nearest)))
    start = 0
    for _, at_speed in by_layout:
        candidates, indices = at_speed.candidates, nearest - start
        rows = np.flatnonzero((indices >= 0) & (indices < len(at_speed.expected)))
        start += len(at_speed.expected)
        if len(rows):
            indices, speeds = indices[rows], log_rpm[rows]
            slowest, fastest = candidates.centroids.speeds[:, indices]
            distinct, which = np.unique(indices, return_inverse=True)
            typical[rows] = np.array([candidates.typical_loss(at) for at in distinct.tolist()])[
                which
            ]
            gap[rows] = candidates.centroids.speed_gap(speeds, indices)
            outside_range[rows] = np.fmax(np.maximum(slowest - speeds, speeds - fastest), 0)
            speed_span[rows] = np.fmax(fastest - slowest, 0)
    return typical, gap, outside_range, speed_span


def _pseudo_labelled_ratios(by_layout: ByLayout, rows: Rows) -> np.ndarray:
    """Return each loss over the row's least, using the centroids that include unlabelled cases."""
    parts = []
    for index, at_speed in by_layout:
        if candidates := at_speed.candidates.with_pseudo_labels:
            at_speed = candidates.at(rows.step, at_speed.observed)
        parts.append(at_speed.losses(rows.means[index]))
    losses = np.hstack(parts)
    return losses / losses.min(axis=1, keepdims=True)


def _match_under_noise(
    by_layout: ByLayout, rows: Rows, tried: np.ndarray, other_bearing: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows that added noise explains, with their misfits to centroids and to noise."""
    noisy, quiet, noise_only = [], [], np.full(len(tried), NOVELTY_THRESHOLD)
    for index, at_speed in by_layout:
        deviances = np.full((2, len(tried), len(at_speed.expected) + 1), _MAX_LOSS)
        if at_speed.under_noise:
            candidates = at_speed.candidates
            variance = candidates.factors.noise_variance[candidates.columns.spectrum].mean()
            usual_deviance = variance / (2 * rows.windows[index][tried, None]) + NOISE_SLACK
            deviances = np.array(at_speed.under_noise(rows.means[index][tried])) / usual_deviance
        with_noise, without_noise = deviances
        noisy.append(with_noise[:, :-1])
        quiet.append(without_noise[:, :-1])
        noise_only = np.minimum(noise_only, with_noise[:, -1])
    misfits = np.maximum(np.hstack(noisy), 1e-3) + other_bearing[tried] * _MAX_LOSS
    least = misfits.min(axis=1)
    explained = (least < CLOSE_MISFIT) & (2 * least < np.hstack(quiet).min(axis=1))
    return tried[explained], misfits[explained], np.maximum(noise_only[explained], 1e-3)
