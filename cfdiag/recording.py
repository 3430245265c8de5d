"""Holds a vibration signal with what is known about it, in memory or read on demand."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from functools import partial
from typing import Any, Protocol

import numpy as np

from cfdiag.bearing import Bearing
from cfdiag.errors import InputError, positive
from cfdiag.facts import PLAIN, PlainFacts, checked, require_rising
from cfdiag.train import SLEEVE, Train, belt_passes
from cfdiag.units import Sensitivity, Unit, in_full_scale, physical_unit

MAX_CHANNELS = 64
_NONE = ()


@dataclass(frozen=True, eq=False, repr=False)
class Recording(PlainFacts):
    """One measurement of one machine.

    Attributes:
        signal: (samples,) or (samples, channels). It is kept 2-D, as float32 or float64.
        rate: samples a second. It is required, and never guessed.
        rpm: the speed of the shaft at this point. A nameplate's is enough: it may be 5% off.
        tacho: (samples,), a tachometer's signal, with one pulse a turn.
        bearing: the defect orders of the bearing nearest the sensor, or `"sleeve"`.
        other_bearings: those of any further bearings near it, in orders of the same shaft.
        teeth: tooth counts of the gears on the shaft that `rpm` belongs to.
        line_hz: the frequency that a drive feeds the motor with. By default, mains at 50 or 60.
        machine: the physical unit that was measured.
        point: where on it the sensor was.
        direction: the sensor's: `"H"`, `"V"` or `"A"`, for horizontal, vertical or axial.
        kind: pump, fan, motor, gearbox, compressor or reciprocating.
        kw, mounting: the machine's rated power, and `"rigid"` or `"flexible"`.
        poles: the motor's.
        vanes: the vanes, blades or lobes of the rotor.
        belt: its passes for one turn of the driver.
        driver_pulley, driven_pulley, belt_length, centre_distance: in mm. They give `belt`, and
            the driven shaft's speed.
        alert, danger: the plant's own limits of velocity in mm/s, for `plan` and `act`.
        watch_rise, plan_rise, act_rise: its own rises in dB for those priorities.
        criticality: 1 or `"A"` for a machine that is to come first in a list.
        train: the facts of all the machine's points, which a register fills in.
        name: what results call this recording.
        channels: a name for each channel.
        unit: the signal's physical unit, where the source states one.
        sensitivity: the sensor's, for a signal in volts or counts, as in `"100 mV/g"`.
        bits: for an audio file, whose samples are read as shares of full scale, their depth, or
            0 if they are floats. A sensitivity in counts is turned into one of full scale.
        time: when it was measured.
        gaps: indices of the samples that follow a break in time. No window spans one.
        notes: what the reader noticed, to be shown with the result.
    """

    signal: np.ndarray
    rate: float = None  # type: ignore[assignment]  # so that leaving it out gets our own error
    _: KW_ONLY
    rpm: float | None = None
    tacho: np.ndarray | None = None
    bearing: Bearing | None = None
    other_bearings: tuple[Bearing, ...] = _NONE
    teeth: tuple[int, ...] = _NONE
    machine: str | None = None
    point: str | None = None
    train: Train | None = None
    name: str | None = None
    channels: tuple[str, ...] | None = None
    unit: str | None = None
    sensitivity: Sensitivity | str | None = None
    bits: int | None = None
    time: datetime | None = None
    gaps: tuple[int, ...] = _NONE
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.rate is None:
            raise InputError("the sampling rate is missing; give it in Hz, as in rate=12000")
        tidy = vars(self)  # the class is frozen, so tidied values are written through its dict
        tidy["signal"] = signal = _as_columns(self.signal)
        tidy["rate"] = positive("rate", self.rate)
        for field, tidied in _OPTIONAL:
            if tidy[field] is not None:
                tidy[field] = None if _is_blank(tidy[field]) else tidied(tidy[field])
        if self.bearing is not None:
            tidy["bearing"] = _bearing(self.bearing)
        if self.train is not None:
            _train(self.train)
        if self.driver_pulley is not None:
            belt_passes(tidy)  # the belt must fit its pulleys
        if self.danger or self.plan_rise or self.act_rise:
            require_rising(tidy)
        if self.teeth is not _NONE:
            tidy["teeth"] = _tooth_counts(self.teeth)
        if self.tacho is not None:
            tidy["tacho"] = _pulses(self.tacho, len(signal))
        if self.other_bearings is not _NONE:
            tidy["other_bearings"] = _bearings(self.other_bearings)
        if self.bits is not None:
            scale = in_full_scale(self.unit, tidy["sensitivity"], self.bits)
            tidy["unit"], tidy["sensitivity"] = scale
        if self.sensitivity is not None:
            self.physical_unit  # noqa: B018  (it must agree with the unit)
        if self.channels is not None:
            tidy["channels"] = _channel_names(self.channels, signal.shape[1])
        if self.gaps is not _NONE:
            tidy["gaps"] = _gap_indices(self.gaps, len(signal))
        tidy["notes"] = (self.notes,) if isinstance(self.notes, str) else tuple(self.notes)

    @property
    def duration(self) -> float:
        """Seconds of signal."""
        return len(self.signal) / self.rate

    @property
    def physical_unit(self) -> Unit | None:
        """What one step of the signal stands for, if that is known."""
        if self.unit is None and self.sensitivity is None:
            return None
        sensitivity = Sensitivity.parse(self.sensitivity) if self.sensitivity else None
        return physical_unit(self.unit, sensitivity)

    @property
    def bearings(self) -> tuple[Bearing, ...]:
        return (self.bearing, *self.other_bearings) if self.bearing else self.other_bearings

    def __repr__(self) -> str:
        samples, channels = self.signal.shape
        name = f"{self.name!r}, " if self.name else ""
        return f"Recording({name}{samples} samples × {channels} at {self.rate:g} Hz)"


class Source(Protocol):
    """Where a recording can be read from. It is small and can be sent to another process."""

    @property
    def name(self) -> str: ...

    def read(self) -> Recording: ...


class LazyRecordings(Sequence[Recording]):
    """Recordings that are read each time they are indexed, and never kept.

    A slice or an array of positions selects recordings without reading them.
    """

    def __init__(self, sources: Iterable[Source]) -> None:
        self.sources = list(sources)

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[Recording]:
        return (source.read() for source in self.sources)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer):
            return self.sources[index].read()
        return LazyRecordings(self.sources[at] for at in np.arange(len(self))[index])

    def __repr__(self) -> str:
        return f"LazyRecordings({len(self)} recordings)"


def of_each_signal(signals: np.ndarray, rate: float) -> list[Recording]:
    """The recordings in a stack of one or more signals. They are alike, so one is checked."""
    first, recordings = Recording(signals[0], rate), []
    signals = np.asarray(signals, first.signal.dtype).reshape(len(signals), *first.signal.shape)
    for signal in signals:
        recordings.append(recording := object.__new__(Recording))
        vars(recording).update(signal=signal, rate=first.rate)  # the class has the defaults
    return recordings


def stated_facts(given: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments of `Recording`, checked and tidied as it would, without those that are blank."""
    tidied = (
        (name, _TIDIERS[name](value) if name in _TIDIERS else value)
        for name, value in given.items()
        if not _is_blank(value)
    )
    return {name: value for name, value in tidied if value is not _NONE and value is not None}


def _as_columns(values: Any) -> np.ndarray:
    try:
        signal = np.asarray(values)
        if signal.dtype.kind not in "iufO":
            raise TypeError(f"it holds {signal.dtype}")
        if signal is not values and np.ma.is_masked(values):
            signal = np.ma.filled(values.astype(np.float64), np.nan)
        if signal.dtype.char not in "fd" or not signal.dtype.isnative:
            signal = signal.astype(np.float32 if signal.itemsize <= 2 else np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"a signal must be an array of real numbers: {error}") from error
    if signal.ndim == 1:
        signal = signal[:, None]
    if signal.ndim != 2 or not 1 <= signal.shape[1] <= MAX_CHANNELS:
        raise InputError(
            f"the signal has shape {signal.shape}; give (samples,) or (samples, channels), "
            f"with 1 to {MAX_CHANNELS} channels"
        )
    return signal


def _is_blank(value: Any) -> bool:
    if isinstance(value, (int, float)):
        return value != value
    if isinstance(value, Bearing | Train):  # writing one out as text is slow
        return False
    return value is None or str(value).strip() in ("", "nan", "NaT", "<NA>")


def _speed(rpm: Any) -> float:
    return 0.0 if rpm == 0 else positive("rpm", rpm)  # zero is a stopped machine


def _tooth_counts(teeth: Any) -> tuple[int, ...]:
    given = () if teeth is None else teeth if isinstance(teeth, Iterable) else (teeth,)
    counts = [positive("a tooth count", count) for count in given]
    if isinstance(teeth, str) or any(count % 1 for count in counts):
        raise InputError(f"teeth is {teeth!r}; give whole numbers, as in teeth=(23, 41)")
    return tuple(map(int, counts))


def _pulses(tacho: Any, samples: int) -> np.ndarray:
    pulses = np.asarray(tacho)
    if pulses.dtype.kind not in "biuf" or pulses.shape not in ((samples,), (samples, 1)):
        raise InputError(
            f"tacho has shape {pulses.shape} and holds {pulses.dtype}; give the tachometer's "
            f"signal, with one number for each of the {samples:,} samples"
        )
    return pulses.reshape(samples)


def _bearing(given: Any) -> Bearing:
    if isinstance(given, str) and given.strip().casefold() == SLEEVE.designation:
        return SLEEVE
    if not isinstance(given, Bearing):
        raise InputError(f'bearing is {given!r}; give a cfdiag.Bearing, or "sleeve"')
    return given


def _bearings(given: Any) -> tuple[Bearing, ...]:
    bearings = tuple(given) if isinstance(given, Iterable) else () if given is None else (given,)
    try:
        return tuple(map(_bearing, bearings))
    except InputError:
        raise InputError(f"other_bearings is {given!r}; give a list of cfdiag.Bearing") from None


def _train(given: Any) -> Train:
    if not isinstance(given, Train):
        raise InputError(f"train is {given!r}; leave it out, and let a register fill it in")
    return given


def _gap_indices(gaps: Any, samples: int) -> tuple[int, ...]:
    try:
        return tuple(sorted({int(at) for at in gaps if 0 < at < samples}))
    except (TypeError, ValueError) as error:
        raise InputError(f"gaps is {gaps!r}; give the indices of samples") from error


def _channel_names(names: Any, count: int) -> tuple[str, ...]:
    names = (names,) if isinstance(names, str) else tuple(map(str, names))
    if len(names) != count:
        raise InputError(f"{len(names)} channel names for {count} channels: {', '.join(names)}")
    return names


def _moment(time: Any) -> datetime:
    try:
        return time if isinstance(time, datetime) else datetime.fromisoformat(str(time))
    except ValueError as error:
        raise InputError(f"time is {time!r}; give a datetime, or text like 2024-03-01") from error


_OPTIONAL: tuple[tuple[str, Callable[[Any], object]], ...] = (
    ("rpm", _speed),
    ("machine", lambda machine: str(machine).strip()),
    ("point", lambda point: str(point).strip()),
    *((name, partial(checked, name)) for name in PLAIN),
    ("unit", lambda unit: str(unit).strip()),
    ("sensitivity", Sensitivity.parse),
    ("name", str),
    ("time", _moment),
)
_TIDIERS = dict(
    _OPTIONAL, teeth=_tooth_counts, bearing=_bearing, other_bearings=_bearings, train=_train
)
