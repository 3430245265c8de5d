"""Telling vibration from the time, counter and tachometer columns that come with it."""

import re
from itertools import product, takewhile

import numpy as np

from cfdiag.errors import InputError
from cfdiag.priors import STEADY_LEVEL
from cfdiag.readers.clock import agreed, clock_of, counter_gaps, with_counter
from cfdiag.readers.contents import Clock, Series
from cfdiag.readers.spelling import ANGLES, FREQUENCIES, OF_MOTION, RATE_NAME, SECONDS, plain
from cfdiag.units import unit_named

TIME, COUNTER, CLOCK_PART = "time", "a counter", "part of a clock"
TACHOMETER, PROCESS, FREQUENCY = "a tachometer", "not vibration", "frequency"
SPECTRUM, TOO_SHORT, OVERALL = "a spectrum", "too short", "an overall value"
SHORTEST = 64  # beside a longer series, fewer values than this are settings
_PROBED = 32768  # samples

_TIME_WORD = (
    r"time|timestamps?|datetime|zeit|zeitstempel|temps|tiempo|tempo|tijd|czas|время|时间|時間"
)
_FREQUENCY_WORD = r"fr[eé]q(?:uency|uenz|uencies|uence|uenza|uentie|s)?|frecuencia|частота|频率"
_NAMES = {
    TIME: r"t(?: [mμun]?s)?|ts|x value"
    r"|date time|seconds|millis|micros|elapsed|(?:(?:rel|abs|elapsed|sample|unix|utc)\w* )?"
    rf"(?:{_TIME_WORD})(?: in)?(?: ?(?:stamp|vector|vec|axis|utc|{'|'.join(SECONDS)}))?",
    COUNTER: r"#|n|no|nr|id|idx|index|row|counter|seq|sequence|unnamed 0|index level 0"
    r"|(?:sample|scan|point) (?:no|nr|number|index|id|count)",
    CLOCK_PART: r"date|datum|year|month|day|hours?|minutes?|second|(?:milli|micro|u )seconds?",
    TACHOMETER: r"(?:.* )?(?:tach|tacho\w*|key ?phasor|encoder)(?: ?\d+| .*)?|trig(?:ger)?|pulses?"
    r"|(?:(?:motor|shaft|rotor|engine|rot\w*) ?)?(?:rpm|speed|drehzahl)(?: rpm| hz| ?\d)?|rpm .*",
    PROCESS: r"(?:\w+ )?temp(?:erature?)?(?: ?\d| c)?|load|torque|label|class|target|status|marker"
    rf"|fault (?:code|type|id)|event|comment|severity|{RATE_NAME}"
    r"|(?:alarm|alm|flag|status|event|marker)s? ?\d*|roll|pitch|yaw|heading"
    r"|(?:\w+ )?(?:gyr\w*|ang(?:le|ular)\w*|magnet\w*|quat\w*|euler\w*)(?: .*)?|mag ?[xyz]",
    FREQUENCY: rf"(?:{_FREQUENCY_WORD})(?: (?:in )?(?:{'|'.join(FREQUENCIES)}))?",
    SPECTRUM: r"(?:.* )?(?:fft|psd|spectrum|spektrum|autopower)(?: ?\d+| .*)?",
}
_VIBRATION = re.compile(
    r"(?<![a-z])(?:acc|vib|vel|disp|beschl|schwing|axi|hori|vert|radial|tangen"
    r"|(?:a?[xyz]|[ahv])(?![a-z]))"
)
_SAMPLE_COUNTER = re.compile(r"sample|scan|seq|index|idx|^(?:count(?:er)?|cnt|n[or]?|#)$")
# Names that mean frequency only over a column that rises.
_FREQUENCY_AXIS = re.compile(
    rf"(?<![a-z\d])(?<!\d )(?:{_FREQUENCY_WORD}|k?hz|k?cpm|orders|ordnung|bins?)(?![a-z])"
    r"|^(?:f|order)$"
)
_OVERALL = re.compile(
    r"rms|overall|p2p|(?<![a-z])(?:oa|peak|pk|pp|crest|std|var(?:iance)?|energy)(?![a-z])|kurt|crestf"
)
_SIGNED_OVERALL = re.compile(r"kurt|skew|(?<![a-z])(?:mean|min|max)(?![a-z])")
_PART_OF_SPECTRUM = re.compile(r"(?<![a-z])(?:mag(?:nitude)?|phase|real|imag\w*|db)(?![a-z])")
_BY_NAME = re.compile("|".join(f"({pattern})" for pattern in _NAMES.values()))
_BY_UNIT = {
    **dict.fromkeys(SECONDS, TIME),
    **dict.fromkeys(("rpm", "1/min"), TACHOMETER),
    **dict.fromkeys(("°c", "°f", "degc", "%", *OF_MOTION), PROCESS),
    **dict.fromkeys(FREQUENCIES, FREQUENCY),
}


def role_by_name(name: str, unit: str | None = None) -> str | None:
    by_unit = _BY_UNIT.get(plain(unit or ""))
    if match := _BY_NAME.fullmatch(re.sub(r"[\s_.:/-]+", " ", plain(name)).strip()):
        role = list(_NAMES)[(match.lastindex or 1) - 1]
        return TACHOMETER if (role, by_unit) == (COUNTER, TACHOMETER) else role  # as in n [rpm]
    return by_unit


def assign_roles(everything: list[Series]) -> None:
    """Set aside what is not vibration, and give each series the clock of its time column."""
    longest = max((one.length for one in everything if one.numeric), default=0)
    beside: dict[int, list[Series]] = {}
    for one in everything:
        if one.aside is None and not one.timed and one.length < SHORTEST <= longest:
            one.aside = TOO_SHORT
        if one.aside is None and (one.named or one.unit):
            one.aside = role_by_name(one.own_name if one.named else "", one.unit)
        if one.aside is None and one.named and not one.timed and _is_overall(one):
            one.aside = OVERALL
        if one.numeric:
            beside.setdefault(one.length, []).append(one)
    for length, peers in beside.items():
        if len(peers) > 1 and length >= min(SHORTEST, longest):
            _set_spectra_aside(peers)
            _set_ramps_aside(peers)
            _share_clocks(peers)
    spectra = [one for one in everything if one.aside == SPECTRUM]
    if spectra and all(one.aside for one in everything):
        axis = next((one for one in everything if one.aside == FREQUENCY), None)
        over = f" over {axis.name!r}" if axis else ""
        raise InputError(f"holds a spectrum{over}, not a time history; export the waveform")


def set_pulses_aside(channels: list[Series]) -> None:
    """Mark the tachometers among channels that were recorded together."""
    pulses = [one for one in channels if is_pulse_train(one.values)] if channels[1:] else []
    if len(pulses) < len(channels):
        for one in pulses:
            one.aside = TACHOMETER


def set_others_aside(channels: list[Series]) -> None:
    """Mark what no name gives away as a flag, a speed or a gyroscope, by what stands beside it."""
    vibrating = [one for one in channels if _is_named_as_vibration(one)]
    others = [one for one in channels if one.named and one not in vibrating]
    names, units = {plain(one.own_name) for one in channels}, {one.unit for one in channels}
    # If the vibration has a steady level too, that is a converter's offset.
    is_offset = not others or all(_is_level(one, 1) for one in vibrating)
    for one in others:
        name = plain(one.own_name)
        is_flag = not one.unit and len(units) > 1 and _is_stepwise(one.values[:_PROBED])
        is_turning = plain(one.unit or "") in ANGLES or (
            re.fullmatch("[gmwh][xyz]", name) and f"a{name[1:]}" in names  # gx, beside ax
        )
        if (
            is_flag
            or (is_turning and vibrating)
            or (not is_offset and _is_level(one, STEADY_LEVEL))
        ):
            one.aside = PROCESS


def _is_level(one: Series, spreads: float) -> bool:
    values = one.values[:_PROBED].astype(float)
    return bool(np.isfinite(values).all() and 0 < spreads * values.std() < abs(values.mean()))


def _is_named_as_vibration(one: Series) -> bool:
    return bool(unit_named(one.unit) or (one.named and _VIBRATION.search(plain(one.own_name))))


def unit_of_axis(axis: Series) -> str | None:
    """Its own, or the last word of a name like `time_ms` or `millis`."""
    last_word = re.split(r"[\s_/]", axis.own_name)[-1]
    return axis.unit or (last_word if plain(last_word) in SECONDS else None)


def _set_spectra_aside(peers: list[Series]) -> None:
    """Mark each frequency axis, and the columns from there to the next time column."""
    for at, axis in enumerate(peers):
        if not _is_frequency_axis(axis):
            continue
        axis.aside = FREQUENCY
        table = [one for one in peers if one.scope == axis.scope and one.aside in (None, TIME)]
        signals = [one for one in table if one.aside is None]
        until_time = takewhile(lambda one: one.aside != TIME, peers[at + 1 :])
        after = [one for one in until_time if one in signals]
        has_waveform = any(one not in after and not _is_like_spectrum(one) for one in signals)
        has_time = any(one.aside == TIME or one.timed for one in table)
        if has_time and not (has_waveform and axis.values[0] == 0):
            # In a run-up, the drive's frequency rises beside the waveform.
            after = [*filter(_is_like_spectrum, after)]
        # Arrays come in any order, so the amplitudes may stand before their axis.
        before = [one for one in peers[max(at - 1, 0) : at] if one in signals]
        for one in after or filter(_is_like_spectrum, before if has_time else signals):
            one.aside = SPECTRUM


def _is_frequency_axis(one: Series) -> bool:
    name = plain(one.own_name) if one.named else ""
    is_named = one.aside == FREQUENCY or (
        one.aside in (None, TACHOMETER, SPECTRUM) and _FREQUENCY_AXIS.search(name)
    )
    if not (is_named and is_ramp(one.values)):
        return False
    return name != "order" or bool(np.any(one.values[:10] % 1))  # or it numbers the rows


def _is_like_spectrum(one: Series) -> bool:
    """Whether it is named as a part of one, or keeps its sign as amplitudes and levels do."""
    if _PART_OF_SPECTRUM.search(plain(f"{one.own_name} {one.unit}")):
        return True
    return keeps_its_sign(one.values)


def keeps_its_sign(values: np.ndarray) -> bool:
    return not (np.any(values < 0) and np.any(values > 0))


def _is_overall(one: Series) -> bool:
    """A waveform's heading may say `peak` or `RMS` too, but its values swing both ways."""
    heading = plain(re.sub("(?<=[a-z])(?=[A-Z])", " ", f"{one.own_name} {one.unit or ''}"))
    return bool(
        _SIGNED_OVERALL.search(heading) or (_OVERALL.search(heading) and keeps_its_sign(one.values))
    )


def _set_ramps_aside(peers: list[Series]) -> None:
    for at, one in enumerate(peers):
        if one.aside is not None or one.timed or not is_ramp(one.values):
            continue
        is_the_last = all(other.aside for other in peers if other is not one)
        if one.named and is_the_last and any(other.aside == TIME for other in peers):
            continue
        head = one.values[:1000]
        in_name = one.named and re.search(_TIME_WORD, plain(one.own_name))
        one.aside = TIME if in_name or np.any(head % 1 > 0) else COUNTER
        # Hours, minutes and seconds stand before the fastest part of a clock.
        slower = [other for other in peers[:at] if other.aside is None and not other.named]
        if slower and all(_is_stepwise(other.values) for other in slower):
            for part in (*slower, one):
                part.aside = CLOCK_PART


def _share_clocks(peers: list[Series]) -> None:
    counters = [one for one in peers if one.aside == COUNTER]
    skips = {one: counter_gaps(one.values, one.named) for one in counters}
    clocks = {one: _clock_of(one) for one in peers if one.aside == TIME}
    for axis, counter in product(clocks, counters):
        if skips[counter] and counter.scope == axis.scope and _counts_samples(counter):
            clocks[axis] = with_counter(clocks[axis], counter.values, skips[counter])
    clocks = clocks or {one: Clock(gaps=gaps) for one, gaps in skips.items()}
    place = {one: at for at, one in enumerate(peers)}
    for one in peers:
        serving = [axis for axis in clocks if one.scope.startswith(axis.scope)]
        serving = [axis for axis in serving if clocks[axis].rate] or serving
        if one.aside != TIME and serving:
            # Exports with a time column for each channel put it just before that channel.
            before = [axis for axis in serving if place[axis] < place[one]] or serving[:1]
            nearest = max(reversed(before), key=lambda axis: _claim(axis, clocks[axis]))
            one.clock = agreed(one.clock, clocks[nearest])


def _claim(axis: Series, clock: Clock) -> tuple[int, bool, bool]:
    """Among counters, one that skips beats the row numbers that were added later."""
    return len(axis.scope), axis.aside == COUNTER and bool(clock.gaps), axis.named


def _counts_samples(counter: Series) -> bool:
    """Whether it is called a counter and mostly rises by one. Others may count pulses or time."""
    head = counter.values[:257]
    by_one = np.count_nonzero(head[1:] == head[:-1] + 1) >= len(head) / 2 - 1
    return bool(by_one) and bool(_SAMPLE_COUNTER.search(plain(counter.own_name)))


def _clock_of(axis: Series) -> Clock:
    if axis.unit and plain(axis.unit) not in SECONDS and role_by_name(axis.own_name) != TIME:
        return Clock(doubt=f"{axis.name!r} is in {axis.unit}, which is no known unit of time")
    return clock_of(axis.name, axis.values, unit_of_axis(axis), axis.is_padded)


def is_ramp(values: np.ndarray) -> bool:
    """Whether it only rises, but for an occasional restart. Vibration falls as often."""
    for part in (values[:256], values):  # the start alone rules out nearly every signal
        rises, falls = (np.count_nonzero(way(part[1:], part[:-1])) for way in (np.greater, np.less))
        if falls > rises / 10:
            return False
    return bool(rises >= max(3, min(len(values) - 1, 8)))


def _is_stepwise(values: np.ndarray) -> bool:
    changes = np.count_nonzero(values[1:] != values[:-1])
    return bool(changes <= len(values) / 10 and not np.any(values[:1000] % 1))


def is_pulse_train(values: np.ndarray) -> bool:
    """Whether it switches between two levels at a steady pace."""
    start = values[:512].astype(np.float64)
    if len(start) < 256 or not np.isfinite(start).all():
        return False
    head = np.ascontiguousarray(values[:_PROBED])
    if (found := _pulses_in(head, head, 0)) or len(values) == len(head):
        return found
    # A slow shaft has too few pulses there. The ringing of one late knock must not pass for them.
    sparse = np.append(head, values[:: -(-len(values) // _PROBED)])
    return _pulses_in(values, sparse, _PROBED // 4)


def _pulses_in(values: np.ndarray, probe: np.ndarray, shortest: int) -> bool:
    """The two levels are taken from the `probe`, which rules out nearly all else at a glance."""
    low, high = float(probe.min()), float(probe.max())
    if not 0 < high - low < np.inf:
        return False
    middle, margin = (low + high) / 2, 0.3 * (high - low)
    if any(np.mean(np.abs(part - middle) < margin) > 0.1 for part in (probe[:512], probe)):
        return False
    above = values > middle
    periods = np.diff(np.flatnonzero(above[1:] & ~above[:-1]))
    if len(periods) < 2 or (usual := np.median(periods)) < shortest:
        return False
    return bool(np.mean(np.abs(periods / usual - 1) < 0.25) > 0.8)
