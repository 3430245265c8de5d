"""Tells vibration apart from the time, counter, tachometer and other columns beside it."""

import re
from itertools import product, takewhile

import numpy as np

from cfdiag.errors import InputError
from cfdiag.priors import STEADY_LEVEL
from cfdiag.readers.clock import clock_of, combine_clocks, counter_gaps, with_counter
from cfdiag.readers.contents import Clock, Series, not_excluded
from cfdiag.readers.spelling import ANGLES, FREQUENCIES, IMU_UNITS, RATE_NAME, SECONDS, plain
from cfdiag.units import unit_named

TIME, COUNTER, CLOCK_PART = "time", "a counter", "part of a clock"
TACHOMETER, PROCESS, FREQUENCY = "a tachometer", "not vibration", "frequency"
SPECTRUM, TOO_SHORT, OVERALL = "a spectrum", "too short", "an overall value"
MIN_SAMPLES = 64  # Beside a longer series, a shorter one than this holds settings.
_PROBE_SAMPLES = 32768

_TIME_WORD = (
    r"time|timestamps?|datetime|zeit|zeitstempel|temps|tiempo|tempo|tijd|czas|время|时间|時間"
)
_FREQUENCY_WORD = r"fr[eé]q(?:uency|uenz|uencies|uence|uenza|uentie|s)?|frecuencia|частота|频率"
_ROLE_PATTERNS = {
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
# These names mean frequency only if the column rises.
_FREQUENCY_AXIS = re.compile(
    rf"(?<![a-z\d])(?<!\d )(?:{_FREQUENCY_WORD}|k?hz|k?cpm|orders|ordnung|bins?)(?![a-z])"
    r"|^(?:f|order)$"
)
_OVERALL = re.compile(
    r"rms|overall|p2p|(?<![a-z])(?:oa|peak|pk|pp|crest|std|var(?:iance)?|energy)(?![a-z])|kurt|crestf"
)
_SIGNED_OVERALL = re.compile(r"kurt|skew|(?<![a-z])(?:mean|min|max)(?![a-z])")
_PART_OF_SPECTRUM = re.compile(r"(?<![a-z])(?:mag(?:nitude)?|phase|real|imag\w*|db)(?![a-z])")
_BY_NAME = re.compile("|".join(f"({pattern})" for pattern in _ROLE_PATTERNS.values()))
_ROLE_OF_GROUP: dict[int | None, str] = dict(enumerate(_ROLE_PATTERNS, 1))
_BY_UNIT = {
    **dict.fromkeys(SECONDS, TIME),
    **dict.fromkeys(("rpm", "1/min"), TACHOMETER),
    **dict.fromkeys(("°c", "°f", "degc", "%", *IMU_UNITS), PROCESS),
    **dict.fromkeys(FREQUENCIES, FREQUENCY),
}


def role_by_name(name: str, unit: str | None = None) -> str | None:
    by_unit = _BY_UNIT.get(plain(unit or ""))
    if match := _BY_NAME.fullmatch(re.sub(r"[\s_.:/-]+", " ", plain(name)).strip()):
        role = _ROLE_OF_GROUP[match.lastindex]
        # "n [rpm]" is a speed, although "n" alone is a counter.
        return TACHOMETER if (role, by_unit) == (COUNTER, TACHOMETER) else role
    return by_unit


def assign_roles(all_series: list[Series]) -> None:
    """Exclude what is not vibration, and give each series the clock of its time column."""
    longest = max((series.length for series in all_series if series.numeric), default=0)
    by_length: dict[int, list[Series]] = {}
    for series in all_series:
        series.excluded_as = series.excluded_as or _role_alone(series, longest)
        if series.numeric:
            by_length.setdefault(series.length, []).append(series)
    for length, peers in by_length.items():
        if len(peers) > 1 and length >= min(MIN_SAMPLES, longest):
            _exclude_spectra(peers)
            _exclude_ramps(peers)
            _share_clocks(peers)
    roles = [series.excluded_as for series in all_series]
    if SPECTRUM in roles and all(roles):
        over = f" over {all_series[roles.index(FREQUENCY)].name!r}" if FREQUENCY in roles else ""
        raise InputError(f"holds a spectrum{over}, not a time history; export the waveform")


def _role_alone(series: Series, longest: int) -> str | None:
    """Return the role that a series shows by its length, name or unit, whatever is beside it."""
    if not series.has_format_clock and series.length < MIN_SAMPLES <= longest:
        return TOO_SHORT
    name = series.short_name if series.has_name else ""
    if (name or series.unit) and (role := role_by_name(name, series.unit)):
        return role
    return (
        OVERALL if series.has_name and not series.has_format_clock and _is_overall(series) else None
    )


def exclude_pulse_trains(channels: list[Series]) -> None:
    """Exclude the tachometers among channels that were recorded together."""
    pulses = (
        [series for series in channels if is_pulse_train(series.values)]
        if len(channels) > 1
        else []
    )
    if len(pulses) < len(channels):
        for series in pulses:
            series.excluded_as = TACHOMETER


def exclude_process_values(channels: list[Series]) -> None:
    """Exclude flags, speeds and gyroscopes that only the channels beside them reveal as such."""
    vibrating = [series for series in channels if _is_named_as_vibration(series)]
    others = [series for series in channels if series.has_name and series not in vibrating]
    names, units = (
        {plain(series.short_name) for series in channels},
        {series.unit for series in channels},
    )
    # If the vibration has a steady level too, that is a converter's offset.
    is_offset = not others or all(_has_steady_level(series, 1) for series in vibrating)
    for series in others:
        name = plain(series.short_name)
        is_flag = (
            not series.unit and len(units) > 1 and _is_stepwise(series.values[:_PROBE_SAMPLES])
        )
        is_rotation = plain(series.unit or "") in ANGLES or (
            # "gx" beside "ax" is a gyroscope.
            re.fullmatch("[gmwh][xyz]", name) and f"a{name[1:]}" in names
        )
        if (
            is_flag
            or (is_rotation and vibrating)
            or (not is_offset and _has_steady_level(series, STEADY_LEVEL))
        ):
            series.excluded_as = PROCESS


def _has_steady_level(series: Series, deviations: float) -> bool:
    """Tell whether the mean is further from zero than this many standard deviations."""
    values = series.values[:_PROBE_SAMPLES].astype(float)
    return bool(np.isfinite(values).all() and 0 < deviations * values.std() < abs(values.mean()))


def _is_named_as_vibration(series: Series) -> bool:
    return bool(
        unit_named(series.unit) or (series.has_name and _VIBRATION.search(plain(series.short_name)))
    )


def unit_of_axis(axis: Series) -> str | None:
    """Return an axis's stated unit, or else the last word of a name like `time_ms`."""
    last_word = re.split(r"[\s_/]", axis.short_name)[-1]
    return axis.unit or (last_word if plain(last_word) in SECONDS else None)


def _exclude_spectra(peers: list[Series]) -> None:
    """Exclude each frequency axis, and the columns from there to the next time column."""
    for at, axis in enumerate(peers):
        if not _is_frequency_axis(axis):
            continue
        axis.excluded_as = FREQUENCY
        table = [
            series
            for series in peers
            if series.scope == axis.scope and series.excluded_as in (None, TIME)
        ]
        signals = not_excluded(table)
        until_time = takewhile(lambda series: series.excluded_as != TIME, peers[at + 1 :])
        after = [series for series in until_time if series in signals]
        has_waveform = any(
            series not in after and not _is_like_spectrum(series) for series in signals
        )
        has_time = any(series.excluded_as == TIME or series.has_format_clock for series in table)
        if has_time and not (has_waveform and axis.values[0] == 0):
            # In a run-up, the drive's frequency rises beside the waveform.
            after = [*filter(_is_like_spectrum, after)]
        # Arrays come in any order, so the amplitudes may stand before their axis.
        before = [series for series in peers[max(at - 1, 0) : at] if series in signals]
        for series in after or filter(_is_like_spectrum, before if has_time else signals):
            series.excluded_as = SPECTRUM


def _is_frequency_axis(series: Series) -> bool:
    name = plain(series.short_name) if series.has_name else ""
    is_named = series.excluded_as == FREQUENCY or (
        series.excluded_as in (None, TACHOMETER, SPECTRUM) and _FREQUENCY_AXIS.search(name)
    )
    if not (is_named and is_ramp(series.values)):
        return False
    # An "order" of whole numbers only counts the rows.
    return name != "order" or bool(np.any(series.values[:10] % 1))


def _is_like_spectrum(series: Series) -> bool:
    """Tell whether a series is named as part of a spectrum, or has one sign as amplitudes do."""
    if _PART_OF_SPECTRUM.search(plain(f"{series.short_name} {series.unit}")):
        return True
    return has_one_sign(series.values)


def has_one_sign(values: np.ndarray) -> bool:
    return not (np.any(values < 0) and np.any(values > 0))


def _is_overall(series: Series) -> bool:
    """Tell whether a series holds overall values, such as one RMS for each reading.

    A waveform's heading may say `peak` or `RMS` too, but its values swing both ways.
    """
    heading = plain(re.sub("(?<=[a-z])(?=[A-Z])", " ", f"{series.short_name} {series.unit or ''}"))
    return bool(
        _SIGNED_OVERALL.search(heading)
        or (_OVERALL.search(heading) and has_one_sign(series.values))
    )


def _exclude_ramps(peers: list[Series]) -> None:
    """Exclude each series that only rises, as a time, a counter or a part of a clock."""
    for at, series in enumerate(peers):
        if series.excluded_as is not None or series.has_format_clock or not is_ramp(series.values):
            continue
        is_last_candidate = all(other.excluded_as for other in peers if other is not series)
        if (
            series.has_name
            and is_last_candidate
            and any(other.excluded_as == TIME for other in peers)
        ):
            continue
        head = series.values[:1000]
        is_named_time = series.has_name and re.search(_TIME_WORD, plain(series.short_name))
        series.excluded_as = TIME if is_named_time or np.any(head % 1 > 0) else COUNTER
        # Hours, minutes and seconds stand before the fastest part of a clock.
        slower = [other for other in peers[:at] if other.excluded_as is None and not other.has_name]
        if slower and all(_is_stepwise(other.values) for other in slower):
            for part in (*slower, series):
                part.excluded_as = CLOCK_PART


def _share_clocks(peers: list[Series]) -> None:
    """Give each series the clock of the time column that serves it, or else of a counter."""
    counters = [series for series in peers if series.excluded_as == COUNTER]
    skips = {series: counter_gaps(series.values, series.has_name) for series in counters}
    clocks = {series: _clock_of(series) for series in peers if series.excluded_as == TIME}
    for axis, counter in product(clocks, counters):
        if skips[counter] and counter.scope == axis.scope and _counts_samples(counter):
            clocks[axis] = with_counter(clocks[axis], counter.values, skips[counter])
    clocks = clocks or {series: Clock(gaps=gaps) for series, gaps in skips.items()}
    position = {series: at for at, series in enumerate(peers)}
    for series in peers:
        serving = [axis for axis in clocks if series.scope.startswith(axis.scope)]
        serving = [axis for axis in serving if clocks[axis].rate] or serving
        if series.excluded_as != TIME and serving:
            # Exports with a time column for each channel put it just before that channel.
            before = [axis for axis in serving if position[axis] < position[series]] or serving[:1]
            nearest = max(reversed(before), key=lambda axis: _clock_preference(axis, clocks[axis]))
            series.clock = combine_clocks(series.clock, clocks[nearest])


def _clock_preference(axis: Series, clock: Clock) -> tuple[int, bool, bool]:
    """Rank the axes that could serve a series.

    An inner scope wins. Among counters, one that skips beats row numbers that were added later.
    """
    return len(axis.scope), axis.excluded_as == COUNTER and bool(clock.gaps), axis.has_name


def _counts_samples(counter: Series) -> bool:
    """Tell whether a counter counts samples, and not pulses or time, by its name and its steps."""
    head = counter.values[:257]
    by_one = np.count_nonzero(head[1:] == head[:-1] + 1) >= len(head) / 2 - 1
    return bool(by_one) and bool(_SAMPLE_COUNTER.search(plain(counter.short_name)))


def _clock_of(axis: Series) -> Clock:
    if axis.unit and plain(axis.unit) not in SECONDS and role_by_name(axis.short_name) != TIME:
        return Clock(problem=f"{axis.name!r} is in {axis.unit}, which is no known unit of time")
    return clock_of(axis.name, axis.values, unit_of_axis(axis), axis.is_padded)


def is_ramp(values: np.ndarray) -> bool:
    """Tell whether the values only rise, but for a rare restart. Vibration falls as often."""
    for part in (values[:256], values):  # The start alone rules out nearly every signal.
        rises = np.count_nonzero(part[1:] > part[:-1])
        falls = np.count_nonzero(part[1:] < part[:-1])
        if falls > rises / 10:
            return False
    return bool(rises >= max(3, min(len(values) - 1, 8)))


def _is_stepwise(values: np.ndarray) -> bool:
    changes = np.count_nonzero(values[1:] != values[:-1])
    return bool(changes <= len(values) / 10 and not np.any(values[:1000] % 1))


def is_pulse_train(values: np.ndarray) -> bool:
    """Tell whether the values switch between two levels at a steady pace."""
    start = values[:512].astype(np.float64)
    if len(start) < 256 or not np.isfinite(start).all():
        return False
    head = np.ascontiguousarray(values[:_PROBE_SAMPLES])
    if (found := _has_steady_pulses(head, head, 0)) or len(values) == len(head):
        return found
    # A slow shaft has too few pulses in the head, so search the whole signal. A minimum period
    # keeps the ringing of one late impact from passing for pulses.
    sparse = np.append(head, values[:: -(-len(values) // _PROBE_SAMPLES)])
    return _has_steady_pulses(values, sparse, _PROBE_SAMPLES // 4)


def _has_steady_pulses(values: np.ndarray, probe: np.ndarray, min_period: int) -> bool:
    """Take the two levels from `probe`, which cheaply rules out nearly every other signal."""
    low, high = float(probe.min()), float(probe.max())
    if not 0 < high - low < np.inf:
        return False
    middle, margin = (low + high) / 2, 0.3 * (high - low)
    if any(np.mean(np.abs(part - middle) < margin) > 0.1 for part in (probe[:512], probe)):
        return False
    above = values > middle
    periods = np.diff(np.flatnonzero(above[1:] & ~above[:-1]))
    if len(periods) < 2 or (usual := np.median(periods)) < min_period:
        return False
    return bool(np.mean(np.abs(periods / usual - 1) < 0.25) > 0.8)
