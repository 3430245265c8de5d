"""A machine's healthy cases, and whether they vouch for a recording.

A case vouches for a recording if no gauge stands too far above its own, and if the two have the
same shape. Where most cases vouch for one another it takes two, so that one odd case cannot widen
a baseline. Where each is a load of its own, one will do, unless it is far louder than all the rest.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from cfdiag.cases import Case
from cfdiag.columns import Layout
from cfdiag.diagnosis.gauges import gauges_of
from cfdiag.model import NO_SPEED, Block, Key, log_rpm_of, speed_step, tallied
from cfdiag.priors import (
    BAND_RISE,
    CHANCE_SPREADS,
    CLOSE,
    DB,
    MEDIAN_TO_SPREAD,
    OTHER_LOAD_LOSS,
    PLAN_RISE,
    SLIP,
    SPEED_LAW,
    SPEED_LEVER,
    SPEED_STEP,
)

_MOST_CASES = 48  # that a recording is held against
_FEWEST_TO_SCATTER = 6
_COMPARED_AT_ONCE = 256


class Readout(NamedTuple):
    """Recordings as a baseline compares them: their mean ratings, their gauges at their worst and
    as `lasting` means, and their log rpm."""

    means: np.ndarray
    levels: np.ndarray
    lasting: np.ndarray
    speeds: np.ndarray

    @classmethod
    def of(
        cls, layout: Layout, windows: np.ndarray, counts: np.ndarray, speeds: np.ndarray
    ) -> Self:
        means = windows
        if len(windows) > len(counts):
            means = np.add.reduceat(windows, np.cumsum(counts) - counts) / counts[:, None].astype(
                "f"
            )
        return cls(means, *gauges_of(layout).read(windows, counts), speeds)

    @classmethod
    def of_cases(cls, layout: Layout, cases: Sequence[Case]) -> Self:
        windows = np.concatenate([case.ratings for case in cases], dtype=np.float32)
        counts = np.array([len(case.ratings) for case in cases])
        return cls.of(layout, windows, counts, np.log([case.rpm for case in cases]))


class Baseline:
    def __init__(self, layout: Layout, cases: Iterable[Case], block: Block) -> None:
        cases = sorted(cases, key=lambda case: case.id)
        self._layout, self._block, self._gauges = layout, block, gauges_of(layout)
        self._own = Readout.of_cases(layout, cases)
        self._counts = np.array([len(case.ratings) for case in cases])
        self._slopes, (_, levels, _, speeds) = self._gauges.laws, self._own
        self._panels: dict[tuple[int, float], tuple[np.ndarray, int]] = {}
        if np.fmax.reduce(speeds) - np.fmin.reduce(speeds) > SPEED_STEP:
            # The speeds that were taught correct the law that each gauge is expected to follow.
            lever = np.nan_to_num(speeds - np.nanmean(speeds))
            hold = len(lever) * SPEED_LEVER**2 / 2
            shown = np.tensordot(lever, np.nan_to_num(levels - levels.mean(axis=0)), 1)
            self._slopes = (shown + hold * self._gauges.laws) / (lever @ lever + hold)
        # A gauge that scatters by chance is allowed more. A median is not moved by an odd case.
        scatter = self._gauges.chance(block.factors.hiss / self._counts.mean())
        if len(cases) >= _FEWEST_TO_SCATTER:
            moved = self._expected(np.arange(len(cases)), speed_step(cases[0].rpm))
            scatter = np.fmax(scatter, MEDIAN_TO_SPREAD * _median(abs(moved - _median(moved))))
        by_chance = CHANCE_SPREADS * (1 + len(cases) ** -0.5) * scatter
        self._allowed = np.fmax(self._gauges.allowed, by_chance).astype(np.float32)

    def objections(self, rows: Readout, step: int, typical: float) -> dict[int, str]:
        """For recordings of one speed step: what is wrong with those that are not vouched for."""
        near = self._near(step)
        rises, sizes, worst = self._compared(rows, near, step, typical)
        if ((worst <= 1).sum(axis=1) > 1).all():
            return {}
        panel, needed = self._panel(step, typical)
        worst[:, ~np.isin(near, panel)] = np.inf
        witness, found = np.argsort(worst, axis=1, kind="stable")[:, needed - 1], {}
        for row in np.flatnonzero(worst[np.arange(len(worst)), witness] > 1).tolist():
            at = int(sizes[row, witness[row]].argmax())
            found[row] = "unlike the healthy baseline"
            if sizes[row, witness[row], at] > 1:
                found[row] = self._described(at, rises[row, witness[row]].flat[at])
        return found

    def rises(self, rows: Readout, step: int) -> np.ndarray:
        """dB over the median case, of the gauge that rose most among those that are steady.

        It must last: a start, a stop or a knock on the housing is no rise. Nor is the baseline
        lowered far for a slower shaft, since noise and resonances do not fall with it.
        """
        usual, whirl = (
            _median(self._moved(self._own.lasting, self._near(step), step, -2 * SPEED_STEP)),
            self._gauges.whirl,
        )
        over = rows.lasting - usual
        # A load turns the shaft's orbit from one axis to another, so 1x counts over all of them.
        heard = ~np.isnan(over[:, :, whirl])
        now, then = (
            np.where(heard, np.exp(one[..., whirl]), 0).sum(axis=1) for one in (rows.lasting, usual)
        )
        over[:, :, whirl] = np.log(now / np.where(then > 0, then, np.nan))[:, None]
        wide = ~self._gauges.is_tone & (self._gauges.laws > 0) & (self._allowed < PLAN_RISE / DB)
        wide[..., 0] = True
        return DB * np.fmax.reduce(np.where(wide, over, np.nan).reshape(len(over), -1), axis=1)

    def disowned(self, cases: Sequence[Case], typical: float) -> dict[str, str]:
        """Which of the machine's own healthy cases it does not vouch for, by id, with why."""
        by_step, found = defaultdict(list), dict[str, str]()
        for case in cases:
            by_step[speed_step(case.rpm)].append(case)
        for step, own in by_step.items():
            for start in range(0, len(own), _COMPARED_AT_ONCE):
                some = own[start : start + _COMPARED_AT_ONCE]
                objections = self.objections(Readout.of_cases(self._layout, some), step, typical)
                found |= {some[row].id: why for row, why in objections.items()}
        return found

    def _near(self, step: int) -> np.ndarray:
        distance = np.nan_to_num(abs(log_rpm_of(step) - self._own.speeds))
        return np.flatnonzero(distance <= 1.5 * distance.min() + 2 * SPEED_STEP)[:_MOST_CASES]

    def _panel(self, step: int, typical: float) -> tuple[np.ndarray, int]:
        """The cases that may vouch at this speed, and how many of them must."""
        if (step, typical) not in self._panels:
            near, needed = self._near(step), 1
            if len(near) > 2:
                own = Readout(*(values[near] for values in self._own))
                vouched = self._compared(own, near, None, typical)[2] <= 1
                needed += np.mean(vouched.sum(axis=1) > 1) > 0.5
            if len(near) > 1 and needed == 1:
                loudness = np.fmax.reduce(self._expected(near, step)[:, :, 0], axis=1)
                near = near[loudness <= np.sort(loudness)[-2] + BAND_RISE / DB]
            self._panels[step, typical] = near, int(needed)
        return self._panels[step, typical]

    def _compared(
        self, rows: Readout, cases: np.ndarray, step: int | None, typical: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(rows, cases, ...): each gauge's rise, that over its allowance, and the worst of all."""
        apart = np.nan_to_num(abs(rows.speeds[:, None] - self._own.speeds[cases]))
        rises = rows.levels[:, None] - self._expected(cases, NO_SPEED if step is None else step)
        sizes = rises.copy()
        sizes[..., 0] = abs(rises[..., 0])  # the overall level may not fall either
        gap = apart[:, :, None, None].astype(np.float32)
        # A load is only as strange as its speed is far from all that were taught.
        strange = gap if step is None else gap.min(axis=1, keepdims=True)
        swing = self._gauges.swings * (strange / (strange + SLIP))
        sizes /= self._allowed + SPEED_LAW / 2 * gap + swing
        sizes = np.fmax(sizes, 0, out=sizes).reshape(*apart.shape, -1)
        unlike = CLOSE + OTHER_LOAD_LOSS * np.minimum(apart / SLIP, 1)
        shapes = self._losses(rows.means, cases, typical) / unlike
        return rises, sizes, np.maximum(sizes.max(axis=2), shapes)

    def _moved(
        self, levels: np.ndarray, near: np.ndarray, step: int, least: float = -math.inf
    ) -> np.ndarray:
        apart = np.nan_to_num(log_rpm_of(step) - self._own.speeds[near]).clip(min=least)
        return levels[near] + (apart[:, None, None] * self._slopes).astype(np.float32)

    def _expected(self, near: np.ndarray, step: int) -> np.ndarray:
        """The cases' gauges at another speed. A tone may stay, follow it, or drift a band."""
        apart = np.nan_to_num(log_rpm_of(step) - self._own.speeds[near])
        levels = self._moved(self._own.levels, near, step)
        lines, hz = levels[:, :, self._gauges.lines], self._gauges.line_hz
        if len(hz):
            came_from = np.searchsorted(hz, hz / np.exp(apart[:, None]) * 0.999).clip(
                max=len(hz) - 1
            )
            moved = np.fmax(lines, np.take_along_axis(lines, came_from[:, None], axis=2))
            lines[:] = moved
            np.fmax(lines[:, :, 1:], moved[:, :, :-1], out=lines[:, :, 1:])
            np.fmax(lines[:, :, :-1], moved[:, :, 1:], out=lines[:, :, :-1])
        return levels

    def _losses(self, means: np.ndarray, cases: np.ndarray, typical: float) -> np.ndarray:
        losses = np.zeros((len(means), len(cases)))
        if math.isfinite(typical):
            own, heard = self._own.means[cases], ~np.isnan(means).any(axis=0)
            for alike, against in self._block.factors.against(self._block.columns, own, heard):
                losses[:, alike] = against(means)
        return losses / (typical * (1 + 1 / self._counts[cases]))

    def _described(self, at: int, rise: float) -> str:
        channel, gauge = divmod(at, len(self._gauges.names))
        where = f" on {self._layout.channel_name(channel)}" * (self._layout.channel_count > 1)
        side = "above" if rise > 0 else "below"
        change = f"{DB * abs(rise):.0f} dB {side} the healthy baseline"
        return f"{self._gauges.names[gauge]}{where} is {change}"


def baseline_of(layout: Layout, block: Block, machine: str, bearing: float) -> Baseline:
    """Machines without a name are told apart by their bearings."""
    own, key = block.machines[machine], 0.0 if machine else bearing
    if (found := own.memo.get(key)) is None:
        cases = [
            case
            for (profile, _), tally in own.tallies.items()
            if profile.condition == block.healthy and (machine or profile.bearing == bearing)
            for case in tally.sample
        ]
        found = own.memo[key] = Baseline(layout, cases, block)
    return found


def odd_cases(layout: Layout, block: Block, cases: Sequence[Case]) -> dict[str, str]:
    """The healthy cases whose gauges the rest of their baseline contradicts, by id, with why."""
    by_machine, odd = defaultdict(list), dict[str, str]()
    for case in cases:
        if case.condition == block.healthy:
            by_machine[case.place or case.bearing].append(case)
    for own in by_machine.values():
        if len(own) > 1:
            samples = (tally.sample for tally in tallied((Key.of(c), c) for c in own).values())
            odd |= Baseline(layout, chain.from_iterable(samples), block).disowned(own, math.inf)
    return odd


def _median(values: np.ndarray) -> np.ndarray:
    return np.sort(values, axis=0)[(len(values) - 1) // 2]
