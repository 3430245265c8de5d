"""Scores cfdiag on what a plant has: no labelled faults, and a nameplate speed.

Each figure is a percentage, averaged over rigs so that each rig counts alike.
"""

import argparse
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.signal import resample_poly

import cfdiag
from bench.clips import Clip, recordings, trained
from bench.common import Row, parse_names, print_table
from bench.protocols import records
from bench.rigs import (
    Rigs,
    all_rigs,
    by_nameplate,
    first_seconds,
    halves,
    ims_run,
    on_machine,
    pieces,
    rigs,
)

BEARING = {"outer", "inner", "ball", "cage", "bearing"}
NAMEABLE = {"outer", "inner", "imbalance", "looseness"}  # these show on nearly every rig
UNNAMED = {"failing", "abnormal", "damaged"}  # faults whose publisher gives no cause
ALSO_TRUE = {  # names that are not the label, and not wrong
    "outer": {"bearing"},
    "inner": {"bearing"},
    "ball": BEARING,  # a damaged ball often shows at a race's order
    "bearing": BEARING | {"lubrication"},
    "bent": {"imbalance", "misalignment"},
    "misaligned": {"misalignment"},
    "broken tooth": {"gear"},
    "rotor bar": {"electrical"},
}


class Trial(NamedTuple):
    """One test on one rig. With nothing `taught`, the built-in model answers. The `ingested` clips
    arrive after the fit."""

    rig: str
    test: Sequence[Clip]
    taught: Sequence[Clip] = ()
    ingested: Sequence[Clip] = ()
    data_set: str = ""

    @property
    def source(self) -> str:
        """The data set that the clips come from, which by default is the first word of `rig`."""
        return self.data_set or re.split("[ ,]", self.rig)[0]


Trials = Iterator[Trial]
Diagnose = Callable[[Trial], pd.DataFrame]


def with_cfdiag(trial: Trial) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore"):
        model = trained(list(trial.taught)) if trial.taught else cfdiag.pretrained()
        if trial.ingested:
            model.partial_fit(
                recordings(trial.ingested, named=True), [c.label for c in trial.ingested]
            )
    return model.diagnose(recordings(trial.test, named=True))


def figures(trial: Trial, table: pd.DataFrame) -> dict[str, float]:
    """Compute every measure that the trial's clips allow. Bad data is neither `ok` nor flagged."""
    truth = np.array([clip.label for clip in trial.test])
    real = [set(label.split("+")) for label in truth]
    given = [set(str(condition).split("+")) for condition in table["condition"]]
    fault, normal = ((table["verdict"] == word).to_numpy() for word in ("fault", "normal"))
    priority = table["priority"].to_numpy(object, na_value="")
    pairs = list(zip(given, real, strict=True))
    right = np.array([said == parts for said, parts in pairs])
    true = np.array(
        [said <= parts.union(*(ALSO_TRUE.get(p, ()) for p in parts)) for said, parts in pairs]
    )
    healthy = truth == "normal"
    # Unless it was taught, a race needs the bearing's orders and a shaft fault a baseline.
    taught = {clip.label for clip in trial.taught}
    nameable = [
        parts <= NAMEABLE
        and (c.label in taught or (bool(c.orders) if parts <= BEARING else "normal" in taught))
        for c, parts in zip(trial.test, real, strict=True)
    ]
    in_a_race = [parts <= {"outer", "inner", "bearing"} for parts in real]
    shares = {
        "Faults flagged": np.isin(priority, ["watch", "plan", "act"])[~healthy],
        "Faults named": (fault & right)[nameable],
        "Faults misnamed": (fault & ~true)[~healthy & ~np.isin(truth, [*UNNAMED])],
        "Faults called normal": normal[~healthy],
        "Race faults called a bearing fault": (fault & [s <= BEARING for s in given])[in_a_race],
        "Race faults with a work order": np.isin(priority, ["plan", "act"])[in_a_race],
        "Healthy left ok": (priority == "ok")[healthy],
        "Healthy called normal": normal[healthy],
        "Healthy called faulty": fault[healthy],
        "Healthy with a work order": np.isin(priority, ["plan", "act"])[healthy],
        "Failures that end at act": (priority == "act")[truth == "failing"],
    }
    return {name: 100 * hits.mean() if len(hits) else np.nan for name, hits in shares.items()}


def day_one(sets: Rigs) -> Trials:
    """Give an untrained model four seconds, a nameplate speed, and any known bearing orders."""
    for rig, clips in sets.items():
        yield Trial(rig, by_nameplate(map(first_seconds, clips)))


def no_geometry(sets: Rigs) -> Trials:
    for rig, clips in sets.items():
        yield Trial(rig, by_nameplate(replace(first_seconds(clip), orders=None) for clip in clips))


def ramped(clip: Clip, speeds: Sequence[float] = (0.85, 0.9, 1.03, 1.1, 1.09)) -> Clip:
    """Play a clip back at a changing speed, and add a tachometer. The resonances move too."""
    fine = resample_poly(clip.signal - clip.signal.mean(axis=0), 4, 1, axis=0)
    count = len(clip.signal) - 4
    speed = CubicSpline(np.linspace(0, count, len(speeds)), speeds)(np.arange(count))
    played = np.cumsum(speed / speed.mean())
    signal = np.column_stack([np.interp(4 * played, np.arange(len(fine)), x) for x in fine.T])
    tacho = (played / clip.rate * clip.rpm / 60 % 1 < 0.1).astype(np.float32)
    return replace(clip, signal=signal.astype(np.float32), tacho=tacho)


def ramp_with_tacho(sets: Rigs) -> Trials:
    """Imitate day one on a variable-speed drive, where only the tachometer gives the speed."""
    for rig, clips in sets.items():
        if clips[0].orders:
            yield Trial(rig, [replace(ramped(first_seconds(clip)), rpm=None) for clip in clips])


def ramp_alone(sets: Rigs) -> Trials:
    """Imitate day one on a variable-speed drive, where only the mean speed is known."""
    for rig, clips in sets.items():
        if clips[0].orders:
            yield Trial(rig, [replace(ramped(first_seconds(clip)), tacho=None) for clip in clips])


def field() -> Trials:
    """Test bad bearings in service: on day one, and with the first reading as the baseline."""
    # Two of the stated cage orders cannot be a cage's.
    yield Trial(
        "mfpt_field", [replace(c, orders=c.orders | {"ftf": 0.43}) for c in records("mfpt_field")]
    )
    wind = records("wind_turbine")
    yield Trial("wind_turbine", wind[5:])
    yield Trial("wind_turbine, baseline", wind[5:], [replace(wind[0], label="normal")])


def at_other_duties(rig: str, clips: list[Clip], key: str, values: Iterable[float]) -> Trials:
    """Teach a healthy baseline, then test every condition at a load or speed that it lacks."""
    named = on_machine(rig, clips)
    for value in values:
        baseline = [c for c in named if c.label == "normal" and getattr(c, key) != value]
        test = [c for c in named if getattr(c, key) == value]
        yield Trial(rig, pieces(test, 2, 3), pieces(baseline, 1, 4))


def one_baseline(rig: str, clips: Iterable[Clip]) -> Trials:
    """Teach one healthy recording as the whole baseline, as after a first survey."""
    named = on_machine(rig, clips)
    for choice in 0, -1:
        baseline = [clip for clip in named if clip.label == "normal"][choice]
        yield Trial(rig, [clip for clip in named if clip is not baseline], [baseline])


def month_two() -> Trials:
    sets = rigs()
    yield from at_other_duties("adi_motor speed", sets["adi_motor"], "rpm", (1200, 1800, 2400))
    yield from at_other_duties("adi_motor load", sets["adi_motor"], "load", (0, 11))
    yield from at_other_duties("cwru load", sets["cwru"], "load", (0, 2))
    yield from at_other_duties("cwru_fan load", sets["cwru_fan"], "load", (0, 2))
    yield from at_other_duties("uestc speed", sets["uestc"], "rpm", (1000, 1200))
    same_gain = [clip for clip in records("hit") if clip.severity != 2]
    yield from at_other_duties("hit speed", same_gain, "rpm", (600, 900, 1200))
    yield from one_baseline("mfpt", pieces(sets["mfpt"], 1.28, 2))
    for rig in "stator", "belted_motor":
        yield from one_baseline(rig, records(rig))
    for sensor in dict.fromkeys(clip.machine for clip in records("looseness")):
        healthy_first = [clip for clip in records("looseness") if clip.machine == sensor]
        yield Trial("looseness", healthy_first[4:], healthy_first[:4])


def disturbed(clip: Clip, how: str) -> Clip:
    """Disturb the measurement of a machine that stays as it was."""
    x, t = clip.signal - clip.signal.mean(axis=0), np.arange(len(clip.signal))[:, None] / clip.rate
    size = x.std(axis=0)

    def ring(since: np.ndarray) -> np.ndarray:
        return (since > 0) * np.exp(-abs(since) * 900) * np.sin(0.9 * clip.rate * since)

    if how == "another rate":
        return replace(
            clip, signal=resample_poly(x, 32, 25, axis=0).astype("f"), rate=clip.rate * 1.28
        )
    changed = {
        "a bump": lambda: x + 30 * size * ring(t - 0.4 * t[-1]),
        "settling": lambda: x + 30 * size * np.exp(-t / 0.3),
        "mains hum": lambda: x + 0.7 * size * np.sin(2 * np.pi * 50.02 * t),
        "drive spikes": lambda: x + 4 * size * ring(t % (1 / 87.3)),
        "a coarse sensor": lambda: np.round(x / size * 3) * size / 3,
    }
    return replace(clip, signal=changed[how]().astype("f"))


def nuisance(sets: Rigs) -> Trials:
    """Teach a baseline, then test disturbed records of health and race faults. A drive or a coarse
    sensor disturbs the baseline too."""
    for how in "a bump", "settling", "another rate", "mains hum", "drive spikes", "a coarse sensor":
        for rig, clips in sets.items():
            chosen = [
                c
                for c in on_machine(rig, map(first_seconds, clips))
                if c.label in ("normal", "inner", "outer")
            ]
            baseline, healthy = halves(clip for clip in chosen if clip.label == "normal")
            if how in ("drive spikes", "a coarse sensor"):
                baseline = [disturbed(clip, how) for clip in baseline]
            faulty = halves(clip for clip in chosen if clip.label != "normal")[1][::3]
            yield Trial(
                how, [disturbed(clip, how) for clip in healthy + faulty], baseline, data_set=rig
            )


def two_faults(sets: Rigs) -> Trials:
    """Test day one on the sum of an inner-race and an outer-race record, equally loud."""
    for rig, clips in sets.items():
        inner, outer = (
            [first_seconds(c) for c in clips if c.label == part and c.orders]
            for part in ("inner", "outer")
        )
        sums = []
        for first in inner:
            if alike := [
                c for c in outer if abs(c.rpm / first.rpm - 1) < 0.004 and c.rate == first.rate
            ]:
                other = alike[len(sums) % len(alike)]
                count = min(len(first.signal), len(other.signal))
                signal = sum(c.signal[:count] / c.signal.std() for c in (first, other))
                sums.append(replace(first, signal=signal, label="inner+outer"))
        if sums:
            yield Trial(rig, sums)


def one_finding(sets: Rigs) -> Trials:
    """Teach a baseline and one confirmed race fault, then test a fault of the other race."""
    for rig, clips in sets.items():
        clips = on_machine(rig, map(first_seconds, clips))
        baseline = pieces([clip for clip in clips if clip.label == "normal"], 1, 4)
        if baseline and clips[0].orders:
            for taught, other in ("inner", "outer"), ("outer", "inner"):
                finding = [clip for clip in clips if clip.label == taught][:1]
                yield Trial(rig, [clip for clip in clips if clip.label == other], baseline, finding)


def bad_baseline(sets: Rigs) -> Trials:
    """Test a race fault that was there when the baseline was taken, and was taught as health."""
    for rig, clips in sets.items():
        for clip in [c for c in clips if c.orders and c.label in ("inner", "outer")][::4]:
            first, second = halves(on_machine(rig, [first_seconds(clip)]))
            yield Trial(rig, second, [replace(first[0], label="normal")])


def mixed_fleet(sets: Rigs) -> Trials:
    """Teach one model all the rigs, whose rates and channels differ. Then one case arrives from a
    slow sensor on another machine, under a new label."""
    first, second = halves(
        c for rig in sets for c in on_machine(rig, map(first_seconds, sets[rig]))
    )
    slow = resample_poly(records("gearbox")[1].signal[:, :1], 1, 4, axis=0)
    yield Trial("all", second, first, [Clip(slow, 1600, "gear", machine="gearbox")])


def worn_out(rig: str, clips: Sequence[Clip]) -> Trials:
    """Each run's baseline is 5 to 15% of its life. Up to 35%, a snapshot counts as healthy if its
    RMS is within 3 dB of the baseline's. The last two snapshots count as failing."""
    for machine in dict.fromkeys(clip.machine for clip in clips):
        run = [replace(clip, label="normal") for clip in clips if clip.machine == machine]
        baseline = [clip for clip in run if 0.05 < clip.life < 0.15]
        usual = np.median([clip.signal.std(axis=0) for clip in baseline], axis=0)
        quiet = [
            c for c in run if 0.15 <= c.life < 0.35 and (c.signal.std(axis=0) < 1.41 * usual).all()
        ]
        yield Trial(rig, [*quiet, *(replace(c, label="failing") for c in run[-2:])], baseline)


def run_to_failure() -> Trials:
    yield from worn_out("femto", records("femto"))
    run = ims_run()
    yield Trial(
        "ims", [*run[50:-2], *(replace(clip, label="failing") for clip in run[-2:])], run[:50]
    )
    for machine in "bearing1", "bearing3":
        run = [clip for clip in records("ims1") if clip.machine == machine]
        yield Trial("ims1", run[10:], run[:10])


class Protocol(NamedTuple):
    title: str
    trials: Callable[[], Trials]


PROTOCOLS = {
    "day_one": Protocol("Day one", lambda: day_one(all_rigs())),
    "no_geometry": Protocol("Day one, no bearing given", lambda: no_geometry(all_rigs())),
    "field": Protocol("Faulty bearings in service", field),
    "month_two": Protocol("A baseline, then another day, load or speed", month_two),
    "nuisance": Protocol("A baseline, then interference", lambda: nuisance(rigs())),
    "two_faults": Protocol("Two faults at once", lambda: two_faults(all_rigs())),
    "ramp_with_tacho": Protocol("A speed ramp and a tachometer", lambda: ramp_with_tacho(rigs())),
    "ramp_alone": Protocol("A speed ramp and only its mean", lambda: ramp_alone(rigs())),
    "one_finding": Protocol("One case of the other race taught", lambda: one_finding(rigs())),
    "bad_baseline": Protocol("A race fault taught as health", lambda: bad_baseline(rigs())),
    "mixed_fleet": Protocol("One model taught on several rigs", lambda: mixed_fleet(rigs())),
    "run_to_failure": Protocol("Runs to failure", run_to_failure),
}
_LEGEND = """\
Figures are percentages, as a mean over rigs. A flagged fault has the priority watch, plan or act,
and a work order has plan or act. A race fault is a defect in a bearing's inner or outer race.
"Faults named" counts race faults if the bearing is given, and shaft faults if there is a baseline.
"""


def scored(trials: Iterable[Trial], diagnose: Diagnose = with_cfdiag) -> pd.DataFrame:
    """Return a row of figures for each rig."""
    rows = [{"rig": trial.rig, **figures(trial, diagnose(trial))} for trial in trials]
    return pd.DataFrame(rows).groupby("rig", sort=False).mean()


def report(names: Iterable[str], diagnose: Diagnose = with_cfdiag, with_rigs: bool = False) -> None:
    """Print a table for each protocol, with the measures that its clips allow."""
    print(_LEGEND)
    for name in names:
        title, trials = PROTOCOLS[name]
        by_rig = scored(trials(), diagnose).dropna(axis="columns", how="all")
        rows = [_row(f"{title} (`{name}`)", by_rig.mean())]
        if with_rigs:
            rows += [_row(rig, percentages) for rig, percentages in by_rig.iterrows()]
        print_table(["Test", *by_rig.columns], rows)


def _row(title: str, percentages: pd.Series) -> Row:
    return title, *("" if np.isnan(value) else f"{value:.1f}" for value in percentages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rigs", action="store_true", help="show each rig's figures too")
    arguments = parse_names(parser, "protocol", PROTOCOLS)
    report(arguments.names, with_rigs=arguments.rigs)


if __name__ == "__main__":
    main()
