"""Turning training recordings into cases, all of them or none."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cfdiag.columns import DEFAULT_FAMILIES, Family, LearnedFeatures
from cfdiag.diagnosis import work
from cfdiag.diagnosis.cases import Case, unlabelled_cases
from cfdiag.diagnosis.conditions import Label, condition_key
from cfdiag.diagnosis.layout import FEWEST_SAMPLES, Layout, Outline
from cfdiag.diagnosis.rating import Unreadable, sound_windows
from cfdiag.errors import BadDataError, InputError
from cfdiag.recording import Recording

_PROBED = 6  # recordings a condition that the layout is chosen from
_LEARNING_SAMPLES = 2**24  # that a learning family is fitted on

Runner = Callable[[work.Job[Any], Sequence[Recording]], list[Any]]


def families_of(columns: Iterable[str | Family] | None, vsf: bool, seed: Any) -> list[Family]:
    """Fresh families for a `columns` setting."""
    given = DEFAULT_FAMILIES if columns is None else columns
    given = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    families = [
        deepcopy(one) if isinstance(one, Family) else Family.named(str(one))() for one in given
    ]
    if vsf and not any(isinstance(family, LearnedFeatures) for family in families):
        families.append(LearnedFeatures(random_state=seed))
    names = [family.name for family in families]
    if not names or len({*names, "level"}) <= len(names):
        raise InputError(
            f"columns is {columns!r}; give one or more families, each with its own name"
        )
    return families


def conditions_of(labels: Sequence[Label | None]) -> list[str | None]:
    keys = {label: condition_key(label) for label in set(labels) if label is not None}
    return [None if label is None else keys[label] for label in labels]


def choose_layout(
    recordings: Sequence[Recording],
    conditions: Sequence[str | None],
    families: Sequence[Family],
    seconds: float | None,
    run: Runner,
) -> Layout:
    """From a few recordings of each condition, or from all if those are unreadable."""
    for count in _PROBED, len(recordings):
        probed = _spread_over(conditions, count)
        found = [one for part in run(_outlines, work.select(recordings, probed)) for one in part]
        sound = [
            (one, conditions[at])
            for one, at in zip(found, probed, strict=True)
            if isinstance(one, Outline) and one.seconds * one.rate >= FEWEST_SAMPLES
        ]
        if sound:
            outlines, their_conditions = zip(*sound, strict=True)
            return Layout.choose(outlines, their_conditions, families, seconds)
    short = f"too short: a recording needs {FEWEST_SAMPLES} samples or more"
    raise bad_data(
        [one.name if isinstance(one, Unreadable) else None for one in found],
        [one.cause if isinstance(one, Unreadable) else short for one in found],
    )


def learns(family: Family) -> bool:
    return type(family).fit is not Family.fit


def fit_families(
    layout: Layout, recordings: Sequence[Recording], conditions: Sequence[str | None]
) -> None:
    learners = list(filter(learns, layout.families))
    if not learners:
        return
    most = max(_LEARNING_SAMPLES / (layout.seconds * layout.rate * layout.channel_count), 1)
    chosen = _spread_over(conditions, int(np.ceil(most / len(set(conditions)))))
    opened = work.opened(work.select(recordings, chosen))
    found = list(sound_windows(layout, opened, int(np.ceil(most / len(chosen)))))
    labels = [conditions[chosen[owner]] for _, owners in found for owner in owners]
    for family in learners if found else ():
        family.fit([windows for windows, _ in found], labels)


def windows_kept(recordings: int) -> int:
    """Windows that a case keeps: more when there are few recordings to learn from."""
    return int(np.clip(1500 // recordings, 2, 16))


def rate_cases(
    layout: Layout, most_windows: int, recordings: Sequence[Recording], run: Runner
) -> list[Case]:
    """An unlabelled case for each recording. If any is bad data, the error lists them all."""
    parts = run(partial(unlabelled_cases, layout, most_windows), recordings)
    found = [one for part in parts for one in part]
    if any(isinstance(one, Unreadable) for one in found):
        causes = [one.cause if isinstance(one, Unreadable) else None for one in found]
        raise bad_data([one.name for one in found], causes)
    return found


def labelled(
    cases: Sequence[Case], labels: Sequence[Label | None], grades: Sequence[float]
) -> list[Case]:
    triples = zip(cases, labels, grades, strict=True)
    return [replace(case, label=label, severity=grade) for case, label, grade in triples]


def bad_data(names: Iterable[str | None], causes: Iterable[str | None]) -> BadDataError:
    lines = [
        cause
        if name and (f"{name}:" in cause or f"{name} (" in cause)
        else f"{name or f'recording {at}'}: {cause}"
        for at, (name, cause) in enumerate(zip(names, causes, strict=True))
        if cause
    ]
    if len(lines) == 1:
        return BadDataError(lines[0])
    return BadDataError("\n  ".join([f"{len(lines)} recordings are bad data:", *lines]))


def _outlines(recordings: Iterable[Recording | Unreadable]) -> list[Outline | Unreadable]:
    return [Outline.of(one) if isinstance(one, Recording) else one for one in recordings]


def _spread_over(conditions: Sequence[str | None], count: int) -> list[int]:
    """Up to `count` positions of each condition, from its first to its last."""
    positions = defaultdict(list)
    for at, condition in enumerate(conditions):
        positions[condition].append(at)
    return sorted(
        own[int(pick)]
        for own in positions.values()
        for pick in np.linspace(0, len(own) - 1, min(count, len(own))).round()
    )
