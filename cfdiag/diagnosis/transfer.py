"""What the columns that transfer say of some rows: of each condition, and of untaught pairs."""

from typing import NamedTuple

import numpy as np

from cfdiag.diagnosis.coldstart import Shown
from cfdiag.diagnosis.groups import Group, Standing


class Transferred(NamedTuple):
    """The masks are over `ColdStart.columns`, and the last axis of the terms follows them.

    Attributes:
        naming: (rows, conditions, naming columns) of log odds.
        pair: (rows, 2), the likeliest untaught pair.
        pairing: (rows, pairing columns), the log odds of that pair over any one condition.
        pair_prior: (rows,), minus infinity where no pair could be seen.
    """

    shown: Shown
    naming_columns: np.ndarray
    pairing_columns: np.ndarray
    naming: np.ndarray
    pair: np.ndarray
    pairing: np.ndarray
    pair_prior: np.ndarray


def transferred(
    group: Group, rows: np.ndarray, standing: int, nearest: np.ndarray
) -> Transferred | None:
    """For rows of one standing, given their nearest items. None if they have no such column."""
    cold, expected = group.knowledge.cold_start, group.view.expected
    anywhere, alike = cold.usable(~np.isnan(group.means[0]))
    at_home = standing < Standing.FOREIGN
    # Shaft orders differ from machine to machine. They name a condition only where that variation
    # was taught, and show a second one only there or against the machine's own baseline.
    naming = alike if cold.many_machines and standing > Standing.MATCH else anywhere
    pairing = alike if cold.many_machines or (cold.has_baselines and at_home) else anywhere
    if not pairing.any():
        return None
    index = np.arange(len(rows))
    baseline = cold.baseline_of[nearest] if at_home else np.full(len(rows), -1)
    shown = cold.shown(group.means[rows[:, None], cold.columns], expected, baseline)
    rivals = cold.single_terms(shown, pairing)
    first = np.where(cold.single, rivals.sum(axis=2), -np.inf).argmax(axis=1)
    pairs, prior = cold.pair_terms(shown, first, pairing), cold.pair_prior(first, pairing)
    second = (pairs.sum(axis=2) + prior).argmax(axis=1)
    if at_home:
        own = cold.shown(expected[nearest[:, None], cold.columns], expected, baseline)
        conditions = group.knowledge.items.condition_of[nearest]
        rivals = np.concatenate([rivals, cold.item_terms(shown, own, conditions, pairing)], axis=1)
    return Transferred(
        shown,
        naming,
        pairing,
        naming=cold.evidence(shown, naming),
        pair=np.column_stack([first, second]),
        pairing=pairs[index, second] - rivals[index, rivals.sum(axis=2).argmax(axis=1)],
        pair_prior=prior[index, second],
    )
