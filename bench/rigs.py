"""Gathers the test rigs as a plant would meet them, and cuts their records into pieces."""

from collections.abc import Iterable
from dataclasses import replace

from bench.clips import Clip
from bench.protocols import cut, cwru, cwru_fan, records

# The manifests of these two sets give no orders. The motor's were read from its spectra.
_ADI_BEARING = {"bpfo": 3.048, "bpfi": 4.95, "bsf": 1.992, "ftf": 0.381}
_IMS_BEARING = {"bpfo": 7.0921, "bpfi": 8.9079, "bsf": 4.1975, "ftf": 0.4433}

Rigs = dict[str, list[Clip]]


def pieces(clips: Iterable[Clip], duration: float, most: int) -> list[Clip]:
    """Cut each clip into at most `most` pieces that do not overlap."""
    lengths = ((clip, int(duration * clip.rate)) for clip in clips)
    return [piece for c, n in lengths for piece in cut(c, min(most, len(c.signal) // n), n)]


def halves(clips: Iterable[Clip]) -> tuple[list[Clip], list[Clip]]:
    both = [cut(clip, 2, len(clip.signal) // 2) for clip in clips]
    return [first for first, _ in both], [second for _, second in both]


def first_seconds(clip: Clip, duration: float = 4) -> Clip:
    return replace(clip, signal=clip.signal[: int(duration * clip.rate)], machine=None)


def by_nameplate(clips: Iterable[Clip]) -> list[Clip]:
    """State the speed 3% too high and 3% too low, in turn, as a nameplate might."""
    return [replace(c, rpm=c.rpm * (1.03, 0.97)[at % 2]) for at, c in enumerate(clips)]


def on_machine(name: str, clips: Iterable[Clip]) -> list[Clip]:
    return [replace(clip, machine=name) for clip in clips]


def ims_snapshots() -> list[Clip]:
    """Return the snapshots of the IMS run but the last, in which the rig has stopped."""
    return [replace(clip, orders=clip.orders or _IMS_BEARING) for clip in records("ims")[:-1]]


def ims_run() -> list[Clip]:
    """Label the IMS run, which is quiet for 84 hours and plainly damaged from hour 100 on."""
    return [
        replace(clip, label="normal" if at < 84 else "outer")
        for at, clip in enumerate(ims_snapshots())
        if not 84 <= at < 100
    ]


def rigs() -> Rigs:
    """Return the rigs that have long records of both health and bearing faults."""
    motor = [
        replace(clip, label=clip.label.split()[0], orders=clip.orders or _ADI_BEARING)
        for clip in records("adi_motor")
    ]
    return {
        "cwru": [clip for clip in cwru() if clip.orders],
        "cwru_fan": cwru_fan(),
        "mfpt": list(records("mfpt")),
        "adi_motor": motor,
        "uestc": list(records("uestc")),
    }


def all_rigs() -> Rigs:
    """Return every set whose health is known. Sets with no bearing fault test for false alarms."""
    gearbox = [c if c.label == "normal" else replace(c, label="gear") for c in records("gearbox")]
    others = "hit jnu paderborn train_axle motors_by_sound looseness stator misaligned brito"
    others += " belted_motor"
    sets = {
        **rigs(),
        **{name: list(records(name)) for name in others.split()},
        "gearbox": [replace(clip, signal=clip.signal[:, :3]) for clip in gearbox],
        "ims": ims_run()[:-2:5],
        "ims1": list(records("ims1")[::8]),
        "in_service": [clip for clip in records("in_service") if clip.rpm],
        "wind_turbine": list(records("wind_turbine")[5:]),
    }
    return {name: clips for name, clips in sets.items() if clips}  # not all have a stand-in
