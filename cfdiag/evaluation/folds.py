"""Deals groups into folds, so that each condition stays in the training data where it can."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from cfdiag.cases import Label, condition_key
from cfdiag.evaluation.groups import RECORDING, Split

MAX_FOLDS = 12
RECORDING_FOLDS = 5

Contents = Mapping[str, Counter[str]]
"""This counts each group's recordings of each condition."""


def deal(split: Split, labels: Mapping[int, Label | None], seed: int | None) -> list[list[int]]:
    """Return the positions that each fold holds out. A group without labels is always taught."""
    contents: dict[str, Counter[str]] = defaultdict(Counter)
    for at, label in labels.items():
        if label is not None:
            contents[split.group[at]][condition_key(label)] += 1
    # A group with the only recordings of a condition gets a fold apart, because losing a condition
    # changes how hard the test is for the other groups.
    group_counts = Counter(condition for counts in contents.values() for condition in counts)
    sole_groups = [
        name
        for name, counts in contents.items()
        if any(group_counts[condition] == 1 for condition in counts)
    ]
    other_groups = {
        name: counts
        for name, counts in contents.items()
        if all(group_counts[condition] > 1 for condition in counts)
    }
    count = min(RECORDING_FOLDS if split.by == RECORDING else MAX_FOLDS, len(other_groups))
    if split.order:
        fold = _contiguous_folds(
            sorted(other_groups, key=split.order.__getitem__), other_groups, count, split.by
        )
    else:
        fold = _balanced_folds(other_groups, count, seed)
    fold |= {name: count + number % MAX_FOLDS for number, name in enumerate(sole_groups)}
    held = defaultdict(list)
    for at, name in split.group.items():
        if name in fold:
            held[fold[name]].append(at)
    return list(held.values())


def _contiguous_folds(
    names: Sequence[str], contents: Contents, count: int, by: str
) -> dict[str, int]:
    """Hold out neighbours in time or speed together, because they are near copies."""
    queues = defaultdict(list)
    for name in names:
        queues[min(contents[name]) if by == RECORDING else ""].append(name)
    return {
        name: rank * count // len(queue)
        for queue in queues.values()
        for rank, name in enumerate(queue)
    }


def _balanced_folds(contents: Contents, count: int, seed: int | None) -> dict[str, int]:
    """Put each group, in turn, in the fold that has the least of its conditions."""
    group_counts = Counter(condition for counts in contents.values() for condition in counts)
    names = list(contents)
    names = [names[at] for at in np.random.default_rng(seed).permutation(len(names))]
    names.sort(key=lambda name: min(group_counts[condition] for condition in contents[name]))
    held: dict[str, np.ndarray] = {condition: np.zeros(count) for condition in group_counts}
    sizes, fold = np.zeros(count), {}
    for name in names:
        counts = contents[name]
        conditions_lost = np.sum(
            [held[condition] + 1 == group_counts[condition] for condition in counts], axis=0
        )
        shares = np.sum([held[condition] / group_counts[condition] for condition in counts], axis=0)
        fold[name] = best = int(np.lexsort([sizes, shares, conditions_lost])[0])
        sizes[best] += counts.total()
        for condition in counts:
            held[condition][best] += 1
    return fold
