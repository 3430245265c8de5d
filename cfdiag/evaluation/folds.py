"""Dealing groups into folds, so that every condition that can stay taught does."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from cfdiag.cases import Label, condition_key
from cfdiag.evaluation.groups import RECORDING, Split

MOST_FOLDS = 12
RECORDING_FOLDS = 5

Contents = Mapping[str, Counter[str]]
"""For each group, its recordings of each condition."""


def deal(split: Split, labels: Mapping[int, Label | None], seed: int | None) -> list[list[int]]:
    """The positions that each fold holds out. A group without labels is always taught."""
    contents: dict[str, Counter[str]] = defaultdict(Counter)
    for at, label in labels.items():
        if label is not None:
            contents[split.group[at]][condition_key(label)] += 1
    # A fold that loses a condition is an easier or a harder test for the rest, so it gets no more.
    homes = Counter(condition for own in contents.values() for condition in own)
    lone = [name for name, own in contents.items() if any(homes[one] == 1 for one in own)]
    rest = {name: own for name, own in contents.items() if all(homes[one] > 1 for one in own)}
    count = min(RECORDING_FOLDS if split.by == RECORDING else MOST_FOLDS, len(rest))
    if split.order:
        fold = _in_runs(sorted(rest, key=split.order.__getitem__), rest, count, split.by)
    else:
        fold = _evenly(rest, count, seed)
    fold |= {name: count + number % MOST_FOLDS for number, name in enumerate(lone)}
    held = defaultdict(list)
    for at, name in split.group.items():
        if name in fold:
            held[fold[name]].append(at)
    return list(held.values())


def _in_runs(names: Sequence[str], contents: Contents, count: int, by: str) -> dict[str, int]:
    """Neighbours in time or speed are near copies, so they are held out together."""
    queues = defaultdict(list)
    for name in names:
        queues[min(contents[name]) if by == RECORDING else ""].append(name)
    return {
        name: rank * count // len(queue)
        for queue in queues.values()
        for rank, name in enumerate(queue)
    }


def _evenly(contents: Contents, count: int, seed: int | None) -> dict[str, int]:
    """Each group in turn joins the fold that has the least of its conditions."""
    homes = Counter(condition for own in contents.values() for condition in own)
    names = list(contents)
    names = [names[at] for at in np.random.default_rng(seed).permutation(len(names))]
    names.sort(key=lambda name: min(homes[condition] for condition in contents[name]))
    held: dict[str, np.ndarray] = {condition: np.zeros(count) for condition in homes}
    sizes, fold = np.zeros(count), {}
    for name in names:
        own = contents[name]
        takes_last = np.sum([held[one] + 1 == homes[one] for one in own], axis=0)
        shares = np.sum([held[one] / homes[one] for one in own], axis=0)
        fold[name] = best = int(np.lexsort([sizes, shares, takes_last])[0])
        sizes[best] += own.total()
        for condition in own:
            held[condition][best] += 1
    return fold
