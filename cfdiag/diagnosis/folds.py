"""Ways to hold training windows out, so that thresholds are set on rows the factors never saw."""

import numpy as np

from cfdiag.diagnosis.items import NO_SPEED
from cfdiag.diagnosis.joint import Joint

FOLDS = 3
NEAR_STEPS = 2  # speeds within about 10% are one operating point
_MOST_SPEED_FOLDS = 5


def by_recording(joint: Joint) -> list[np.ndarray]:
    """Masks of whole recordings, or of far-apart stretches where an item has only one.

    Recordings are dealt in runs, since neighbours in a list are often clips of one record.
    """
    fold = np.full(len(joint), -1)
    group = np.unique([joint.item, _operating_points(joint.speed)], axis=1, return_inverse=True)[1]
    for number in np.unique(group[joint.item >= 0]):
        rows = np.flatnonzero(group == number)
        cases, rank = np.unique(joint.case[rows], return_inverse=True)
        if len(cases) == 1:
            rank = np.arange(len(rows))
        fold[rows] = (rank * FOLDS // (rank[-1] + 1) + number * (rank[-1] + 1 < FOLDS)) % FOLDS
    return _judgeable(joint, [fold == number for number in range(FOLDS)])


def by_speed(joint: Joint) -> list[np.ndarray]:
    """Masks of whole operating points. There are none if each item was taught at one speed."""
    point = np.where(joint.speed == NO_SPEED, -1, _operating_points(joint.speed))
    points = np.unique(point[point >= 0])
    picks = np.linspace(0, len(points) - 1, min(len(points), _MOST_SPEED_FOLDS)).round()
    return _judgeable(joint, [point == points[int(pick)] for pick in picks], lone=False)


def _operating_points(speed: np.ndarray) -> np.ndarray:
    speeds, which = np.unique(speed, return_inverse=True)
    return np.cumsum(np.diff(speeds, prepend=speeds[0]) > NEAR_STEPS)[which]


def _judgeable(joint: Joint, masks: list[np.ndarray], lone: bool = True) -> list[np.ndarray]:
    """Each mask, less the windows whose item it would leave untaught.

    With `lone`, an item's only window may still be held against the rest of its condition.
    """
    labelled = joint.item >= 0
    alone = np.bincount(joint.item + 1)[joint.item + 1] == 1
    held = []
    for mask in masks:
        rest = labelled & ~mask
        stays = np.isin(joint.item, joint.item[rest])
        if lone:
            stays |= alone & np.isin(joint.condition, joint.condition[rest])
        held.append(mask & labelled & stays)
    return [mask for mask in held if mask.any()]
