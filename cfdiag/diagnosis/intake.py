"""Turns a batch of recordings into cases, and creates the layouts that they need."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from cfdiag.cases import Case, Identity, Label, cases_of, conditions_of
from cfdiag.columns import (
    DEFAULT_FAMILIES,
    FEWEST_SAMPLES,
    Family,
    Layout,
    LearnedFeatures,
    Outline,
    Purpose,
    Readings,
    Unreadable,
    choose_layout,
    flawless_windows,
    new_layouts,
    rate,
    with_inspection,
)
from cfdiag.diagnosis import work
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.errors import BadDataError, InputError
from cfdiag.recording import Recording

_PROBES_PER_CONDITION = 6  # the first layouts are chosen from this many recordings
_MAX_TRAINING_SAMPLES = 2**24  # for a family of columns that is itself trained
_SYMPTOM_FAMILIES = "defects", "impacts", "shaft"
"""`columns` accepts these names and ignores them, because symptoms are always measured."""

Runner = Callable[..., list[Any]]
"""`work.in_runs`, with its workers chosen."""
Outcomes = list[Case | Unreadable | Outline]
"""Each recording gives a case, is bad data, or gives an `Outline` if it needs a new layout."""


@dataclass
class Intake:
    """Rates recordings as cases, and adds a layout whenever no existing one suits a recording.

    Attributes:
        families, window: the settings from which new layouts are made.
        layouts: the layouts so far.
        places: for each layout, the machines and points that are rated in it.
    """

    families: Sequence[Family]
    window: float | None
    layouts: list[Layout] = field(default_factory=list)
    places: list[Container[str]] = field(default_factory=list)

    @classmethod
    def continuing(cls, knowledge: Knowledge, window: float | None) -> Self:
        """Return an intake that starts from a fitted model's layouts."""
        # A trained family would make the result depend on which cases came first.
        families = [family for family in knowledge.layouts[0].families if not family.learns]
        places: list[Any] = [model.places for model in knowledge.layout_models]
        return cls(families, window, list(knowledge.layouts), places)

    def cases(
        self,
        recordings: Sequence[Recording],
        labels: Sequence[Label | None],
        grades: Sequence[float],
        most_windows: int,
        run: Runner,
        progress: work.Progress | None = None,
    ) -> list[Case]:
        """Return a case for each recording, or raise an error that lists all the bad data."""
        outcomes: dict[int, Any] = {}
        conditions, pending = conditions_of(labels), list(range(len(recordings)))
        if not self.layouts:
            self.probe(recordings, conditions, run)
        while pending:
            batch = recordings if not outcomes else work.select(recordings, pending)
            job = partial(self._cases, most_windows)
            parts = run(job, batch, progress=None if outcomes else progress)
            outcomes |= zip(pending, (outcome for part in parts for outcome in part), strict=True)
            pending = [at for at in pending if isinstance(outcomes[at], Outline)]
            self.add_layouts({at: outcomes[at] for at in pending}, recordings, conditions)
        if any(isinstance(outcome, Unreadable) for outcome in outcomes.values()):
            causes = [
                outcome.cause if isinstance(outcome, Unreadable) else None
                for outcome in outcomes.values()
            ]
            raise bad_data([outcome.name for outcome in outcomes.values()], causes)
        triples = zip(outcomes.values(), labels, grades, strict=True)
        return [replace(case, label=label, severity=grade) for case, label, grade in triples]

    def probe(
        self, recordings: Sequence[Recording], conditions: Sequence[str | None], run: Runner
    ) -> None:
        """Choose the first layouts from a few recordings, so that most files are read only once."""
        probed = _sample_each_condition(conditions, _PROBES_PER_CONDITION)
        found = [
            outline for part in run(_outlines, work.select(recordings, probed)) for outline in part
        ]
        outlines = {at: outline for at, outline in zip(probed, found, strict=True) if outline}
        self.add_layouts(outlines, recordings, conditions)

    def home(self, outline: Outline) -> int | None:
        return choose_layout(outline, self.layouts, self.places, self.window)

    def add_layouts(
        self,
        outlines: dict[int, Outline],
        recordings: Sequence[Recording],
        conditions: Sequence[str | None],
    ) -> None:
        their_conditions, known = [conditions[at] for at in outlines], len(self.layouts)
        made = new_layouts(
            [*outlines.values()], their_conditions, self.layouts, self.families, self.window
        )
        for layout, places in made:
            self.layouts.append(layout.with_families(deepcopy(self.families)))
            self.places.append(places)
        for index in range(known, len(self.layouts)):
            self._train_families(index, recordings, conditions, outlines)

    def _train_families(
        self,
        index: int,
        recordings: Sequence[Recording],
        conditions: Sequence[str | None],
        outlines: dict[int, Outline],
    ) -> None:
        layout = self.layouts[index]
        if not (learners := [family for family in layout.families if family.learns]):
            return

        def if_at_home(recording: Recording) -> Sequence[int]:
            return (0,) if self.home(Outline.of(recording)) == index else ()

        max_windows = max(
            _MAX_TRAINING_SAMPLES / (layout.seconds * layout.rate * layout.channel_count), 1
        )
        at_home = [at for at, outline in outlines.items() if self.home(outline) == index][
            :_PROBES_PER_CONDITION
        ]
        chosen = sorted(
            {
                *at_home,
                *_sample_each_condition(
                    conditions, int(np.ceil(max_windows / len(set(conditions))))
                ),
            }
        )
        opened = work.opened(work.select(recordings, chosen))
        batches = list(
            flawless_windows(layout, opened, int(np.ceil(max_windows / len(chosen))), if_at_home)
        )
        labels = [conditions[chosen[owner]] for _, owners in batches for owner in owners]
        for family in learners if batches else ():
            family.fit([windows for windows, _ in batches], labels)

    def _cases(self, most_windows: int, recordings: Iterable[Recording | Unreadable]) -> Outcomes:
        return self.read(self.layouts, recordings, most_windows, lambda _, home: (home,))[1]

    def read(
        self,
        layouts: Sequence[Layout],
        recordings: Iterable[Recording | Unreadable],
        most_windows: int,
        rated_in: Callable[[Recording, int], Sequence[int]],
    ) -> tuple[Readings, Outcomes]:
        """Rate recordings. `rated_in` picks among `layouts`, given a recording and its home."""

        def choose(recording: Recording) -> Sequence[int]:
            home = self.home(Outline.of(recording))
            return () if home is None else rated_in(recording, home)

        seen: list[Any] = []
        readings = rate(
            layouts,
            with_inspection(recordings, _identity_and_fallback, seen),
            choose,
            Purpose.VERDICT,
        )
        cases = cases_of(readings, [identity for identity, _ in seen], most_windows)
        return readings, [case or fallback for case, (_, fallback) in zip(cases, seen, strict=True)]


def families_of(columns: Iterable[str | Family] | None, vsf: bool, seed: Any) -> list[Family]:
    """Return the families of columns that a `columns` setting asks for."""
    given = DEFAULT_FAMILIES if columns is None else columns
    given = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    given = [entry for entry in given if entry not in _SYMPTOM_FAMILIES]
    families = [
        entry if isinstance(entry, Family) else Family.named(str(entry))() for entry in given
    ]
    if vsf and not any(isinstance(family, LearnedFeatures) for family in families):
        families.append(LearnedFeatures(random_state=seed))
    names = [family.name for family in families]
    if not names or len({*names, "level"}) <= len(names):
        raise InputError(
            f"columns is {columns!r}; give one or more families, each with its own name"
        )
    return families


def windows_kept(recordings: int) -> int:
    """Return how many windows a case keeps: more when there are few recordings to learn from."""
    return int(np.clip(1500 // recordings, 2, 16))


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


def _identity_and_fallback(
    recording: Recording | Unreadable,
) -> tuple[Identity | None, Outline | Unreadable]:
    """Return a recording's identity, and the outcome to report if no layout takes it."""
    if isinstance(recording, Unreadable):
        return None, recording
    if (outline := Outline.of(recording)).is_long_enough:
        return Identity.of(recording), outline
    return Identity.of(recording), Unreadable(
        recording.name, f"too short: it needs {FEWEST_SAMPLES} samples"
    )


def _outlines(recordings: Iterable[Recording | Unreadable]) -> list[Outline | None]:
    outlines = (Outline.of(item) if isinstance(item, Recording) else None for item in recordings)
    return [outline if outline and outline.is_long_enough else None for outline in outlines]


def _sample_each_condition(conditions: Sequence[str | None], count: int) -> list[int]:
    """Return up to `count` positions of each condition, evenly spaced from first to last."""
    positions = defaultdict(list)
    for at, condition in enumerate(conditions):
        positions[condition].append(at)
    return sorted(
        members[int(pick)]
        for members in positions.values()
        for pick in np.linspace(0, len(members) - 1, min(count, len(members))).round()
    )
