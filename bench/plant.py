"""Score cfdiag on what a plant has: no labelled faults, and a nameplate speed.

Each figure is a percentage, averaged over rigs so that each counts alike. Exits 1 if a target is
missed. With --rigs, every rig's own figures are shown too.
"""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.signal import resample_poly

import cfdiag
from bench.clips import recordings, trained
from bench.protocols import Clip, cut, cwru, cwru_fan, records

BEARING = {"outer", "inner", "ball", "cage", "bearing"}
MARKED = {"outer", "inner", "imbalance"}  # the faults that leave a mark on nearly every rig
ALSO_TRUE = {  # names that are not the label, and not wrong
    "outer": {"bearing"},
    "inner": {"bearing"},
    "ball": BEARING,  # a damaged ball often shows at a race's order
    "bearing": BEARING,
    "bent": {"imbalance", "misalignment"},
    "misaligned": {"misalignment"},
    "broken tooth": {"gear"},
}
# Inferred from its own lines.
ADI_BEARING = {"bpfo": 3.048, "bpfi": 4.95, "bsf": 1.992, "ftf": 0.381}
IMS_BEARING = {"bpfo": 7.0921, "bpfi": 8.9079, "bsf": 4.1975, "ftf": 0.4433}


class Trial(NamedTuple):
    """With nothing `taught`, the built-in model answers. `ingested` arrives after the fit."""

    rig: str
    test: Sequence[Clip]
    taught: Sequence[Clip] = ()
    ingested: Sequence[Clip] = ()


Trials = Iterator[Trial]
Rigs = dict[str, list[Clip]]
Diagnose = Callable[[Trial], pd.DataFrame]


def with_cfdiag(trial: Trial) -> pd.DataFrame:
    model = trained(list(trial.taught)) if trial.taught else cfdiag.pretrained()
    if trial.ingested:
        model.partial_fit(recordings(trial.ingested, named=True), [c.label for c in trial.ingested])
    return model.diagnose(recordings(trial.test, named=True))


def figures(trial: Trial, table: pd.DataFrame) -> dict[str, float]:
    """Every measure that this trial's clips allow."""
    truth = np.array([clip.label for clip in trial.test])
    given = [set(str(condition).split("+")) for condition in table["condition"]]
    fault, normal = ((table["verdict"] == one).to_numpy() for one in ("fault", "normal"))
    priority = table.get("priority", pd.Series("", table.index)).to_numpy()
    right = np.array([parts == {label} for parts, label in zip(given, truth, strict=True)])
    in_bearing = np.array([parts <= BEARING for parts in given])
    true = np.array([p <= {t, *ALSO_TRUE.get(t, ())} for p, t in zip(given, truth, strict=True)])
    healthy, marked = truth == "normal", np.isin(truth, [*MARKED])
    # To be named, a race needs the bearing's orders and imbalance a baseline, unless it was taught.
    taught = {clip.label for clip in trial.taught}
    clues = ["normal" in taught if c.label == "imbalance" else bool(c.orders) for c in trial.test]
    shares = {
        "named": (fault & right)[marked & (np.array(clues) | np.isin(truth, [*taught]))],
        "found": (fault & in_bearing)[np.isin(truth, ["outer", "inner", "bearing"])],
        "misnamed": (fault & ~true)[~healthy & (truth != "failing")],
        "missed": normal[~healthy],
        "normal": normal[healthy],
        "false faults": fault[healthy],
        "false work orders": np.isin(priority, ["plan", "act"])[healthy],
        "faults left ok": (fault & (priority == "ok"))[~healthy],
        "act at the end": (priority == "act")[truth == "failing"],
    }
    return {name: 100 * float(hits.mean()) for name, hits in shares.items() if len(hits)}


def pieces(clips: Iterable[Clip], duration: float, most: int) -> list[Clip]:
    """Up to `most` pieces of each clip that do not overlap."""
    lengths = ((clip, int(duration * clip.rate)) for clip in clips)
    return [one for c, n in lengths for one in cut(c, min(most, len(c.signal) // n), n)]


def halves(clips: Iterable[Clip]) -> tuple[list[Clip], list[Clip]]:
    both = [cut(clip, 2, len(clip.signal) // 2) for clip in clips]
    return [first for first, _ in both], [second for _, second in both]


def opening(clip: Clip, duration: float = 4) -> Clip:
    return replace(clip, signal=clip.signal[: int(duration * clip.rate)], machine=None)


def by_nameplate(clips: Iterable[Clip]) -> list[Clip]:
    """The speed is stated 3% too high and 3% too low, in turn."""
    return [replace(c, rpm=c.rpm * (1.03, 0.97)[at % 2]) for at, c in enumerate(clips)]


def on_machine(name: str, clips: Iterable[Clip]) -> list[Clip]:
    return [replace(clip, machine=name) for clip in clips]


def rigs() -> Rigs:
    motor = [
        replace(clip, label=clip.label.split()[0], orders=ADI_BEARING)
        for clip in records("adi_motor")
    ]
    return {
        "cwru": [clip for clip in cwru() if clip.orders],
        "cwru_fan": cwru_fan(),
        "mfpt": list(records("mfpt")),
        "adi_motor": motor,
        "uestc": list(records("uestc")),
    }


def day_one(sets: Rigs) -> Trials:
    """No training at all: four seconds, the bearing's orders and a nameplate speed."""
    for rig, clips in sets.items():
        if clips[0].orders:
            yield Trial(rig, by_nameplate(map(opening, clips)))


def no_geometry(sets: Rigs) -> Trials:
    """The same, with nothing known of the bearing."""
    for rig, clips in sets.items():
        yield Trial(rig, by_nameplate(replace(opening(clip), orders=None) for clip in clips))


def ramped(clip: Clip, speeds: Sequence[float] = (0.85, 0.9, 1.03, 1.1, 1.09)) -> Clip:
    """Played back at a changing speed, with a tachometer. Resonances move too."""
    fine = resample_poly(clip.signal - clip.signal.mean(axis=0), 4, 1, axis=0)
    count = len(clip.signal) - 4
    speed = CubicSpline(np.linspace(0, count, len(speeds)), speeds)(np.arange(count))
    played = np.cumsum(speed / speed.mean())
    signal = np.column_stack([np.interp(4 * played, np.arange(len(fine)), x) for x in fine.T])
    tacho = (played / clip.rate * clip.rpm / 60 % 1 < 0.1).astype(np.float32)
    return replace(clip, signal=signal.astype(np.float32), tacho=tacho)


def ramp_with_tacho(sets: Rigs) -> Trials:
    """Day one on a variable-speed drive. The tachometer alone gives the speed."""
    for rig, clips in sets.items():
        if clips[0].orders:
            yield Trial(rig, [replace(ramped(opening(clip)), rpm=None) for clip in clips])


def ramp_alone(sets: Rigs) -> Trials:
    """The same with no tachometer, and the mean speed stated."""
    for rig, clips in sets.items():
        if clips[0].orders:
            yield Trial(rig, [replace(ramped(opening(clip)), tacho=None) for clip in clips])


def field() -> Trials:
    """Day one on machines in service: three with a bad bearing, and others with no complaint."""
    for rig in "mfpt_field", "in_service":
        clips = [replace(clip, machine=None) for clip in records(rig) if clip.rpm]
        # Two of the stated cage orders cannot be a cage's.
        yield Trial(rig, [replace(c, orders=c.orders and c.orders | {"ftf": 0.43}) for c in clips])


def elsewhere(rig: str, clips: list[Clip], key: str, values: Iterable[float]) -> Trials:
    """A healthy baseline, then every condition at a load or speed that it lacks."""
    own = on_machine(rig, clips)
    for value in values:
        baseline = [c for c in own if c.label == "normal" and getattr(c, key) != value]
        test = [c for c in own if getattr(c, key) == value]
        yield Trial(rig, pieces(test, 2, 3), pieces(baseline, 1, 4))


def month_two() -> Trials:
    sets = rigs()
    yield from elsewhere("adi_motor speed", sets["adi_motor"], "rpm", (1200, 1800, 2400))
    yield from elsewhere("adi_motor load", sets["adi_motor"], "load", (0, 11))
    yield from elsewhere("cwru load", sets["cwru"], "load", (0, 2))
    yield from elsewhere("cwru_fan load", sets["cwru_fan"], "load", (0, 2))
    yield from elsewhere("uestc speed", sets["uestc"], "rpm", (1000, 1200))


def one_finding(sets: Rigs) -> Trials:
    """A baseline and one confirmed race fault. The other race must still get its own name."""
    for rig, clips in sets.items():
        clips = on_machine(rig, map(opening, clips))
        baseline = pieces([clip for clip in clips if clip.label == "normal"], 1, 4)
        if baseline and clips[0].orders:
            for taught, other in ("inner", "outer"), ("outer", "inner"):
                finding = [clip for clip in clips if clip.label == taught][:1]
                yield Trial(rig, [clip for clip in clips if clip.label == other], baseline, finding)


def bad_baseline(sets: Rigs) -> Trials:
    """A race fault that was there when the baseline was taken, and was taught as health."""
    for rig, clips in sets.items():
        for clip in [c for c in clips if c.orders and c.label in ("inner", "outer")][::4]:
            first, second = halves(on_machine(rig, [opening(clip)]))
            yield Trial(rig, second, [replace(first[0], label="normal")])


def mixed_fleet(sets: Rigs) -> Trials:
    """One model for every rig, each with its own rate and channels. Then one case arrives from a
    slow sensor on another machine, under a new label."""
    first, second = halves(c for rig in sets for c in on_machine(rig, map(opening, sets[rig])))
    slow = resample_poly(records("gearbox")[1].signal[:, :1], 1, 4, axis=0)
    yield Trial("all", second, first, [Clip(slow, 1600, "gear", machine="gearbox")])


def worn_out(rig: str, clips: Sequence[Clip]) -> Trials:
    """Each run's baseline is 5 to 15% of its life. From there to 35% it counts as healthy while
    its RMS is within 3 dB of that, and its last two snapshots count as failing."""
    for machine in dict.fromkeys(clip.machine for clip in clips):
        run = [replace(clip, label="normal") for clip in clips if clip.machine == machine]
        baseline = [clip for clip in run if 0.05 < clip.life < 0.15]
        usual = np.median([clip.signal.std(axis=0) for clip in baseline], axis=0)
        quiet = [
            clip
            for clip in run
            if 0.15 <= clip.life < 0.35 and (clip.signal.std(axis=0) < 1.41 * usual).all()
        ]
        yield Trial(rig, [*quiet, *(replace(c, label="failing") for c in run[-2:])], baseline)


def run_to_failure() -> Trials:
    yield from worn_out("femto", records("femto"))
    run = [replace(clip, orders=IMS_BEARING) for clip in records("ims")[:-1]]  # the last is stopped
    test = [
        *(replace(clip, label="normal") for clip in run[50:84]),
        *(replace(clip, label="outer") for clip in run[100:-2]),
        *(replace(clip, label="failing") for clip in run[-2:]),
    ]
    yield Trial("ims", test, run[:50])


class Protocol(NamedTuple):
    trials: Callable[[], Trials]
    least: dict[str, float]
    most: dict[str, float]
    shown: tuple[str, ...] = ()  # with no target


WRONG = {"misnamed": 2, "missed": 0, "false faults": 3, "false work orders": 2, "faults left ok": 0}
PROTOCOLS = {
    "day_one": Protocol(lambda: day_one(rigs()), {"named": 87}, WRONG),
    "no_geometry": Protocol(lambda: no_geometry(rigs()), {"found": 83}, WRONG),
    "ramp_with_tacho": Protocol(lambda: ramp_with_tacho(rigs()), {"named": 83}, WRONG),
    "ramp_alone": Protocol(lambda: ramp_alone(rigs()), {"named": 65}, WRONG),
    "field": Protocol(
        field, {}, {"missed": 0, "false faults": 10, "false work orders": 5}, shown=("found",)
    ),
    "month_two": Protocol(
        month_two, {"normal": 88, "named": 83}, WRONG | {"missed": 2, "false work orders": 1}
    ),
    "one_finding": Protocol(
        lambda: one_finding(rigs()), {"named": 87}, {"misnamed": 2, "missed": 2}
    ),
    "bad_baseline": Protocol(lambda: bad_baseline(rigs()), {"named": 75}, {"missed": 18}),
    "mixed_fleet": Protocol(
        lambda: mixed_fleet(rigs()), {"named": 98, "normal": 95}, {"misnamed": 0.5, "missed": 0.5}
    ),
    "run_to_failure": Protocol(
        run_to_failure,
        {"normal": 95, "named": 95, "act at the end": 95},
        {"missed": 0, "false work orders": 1},
    ),
}


def main(protocols: dict[str, Protocol], diagnose: Diagnose = with_cfdiag) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROTOCOL", help=", ".join(protocols))
    parser.add_argument("--rigs", action="store_true")
    args = parser.parse_args()
    short = []
    for name in args.names or protocols:
        trials, least, most, shown = protocols[name]
        rows = [{"rig": one.rig, **figures(one, diagnose(one))} for one in trials()]
        by_rig = pd.DataFrame(rows).groupby("rig", sort=False).mean()[[*least, *most, *shown]]
        mean = by_rig.mean()
        holds = all(mean[k] >= v for k, v in least.items())
        holds &= all(mean[k] <= v for k, v in most.items())
        told = [f"{k} {mean[k]:.1f} (>= {v})" for k, v in least.items()]
        told += [f"{k} {mean[k]:.1f} (<= {v})" for k, v in most.items()]
        told += [f"{k} {mean[k]:.1f}" for k in shown]
        print(f"{name:16} {'ok   ' if holds else 'SHORT'} {', '.join(told)}", flush=True)
        if args.rigs:
            print(by_rig.to_string(float_format="{:.1f}".format, na_rep=""), end="\n\n")
        if not holds:
            short.append(name)
    print(f"short: {', '.join(short)}" if short else "every target is met")
    sys.exit(bool(short))


if __name__ == "__main__":
    main(PROTOCOLS)
