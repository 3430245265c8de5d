"""A text file with several titles in it: of further pages, or of further waveforms."""

import re
from collections.abc import Iterator
from dataclasses import replace

from cfdiag.readers.contents import Contents
from cfdiag.readers.roles import SHORTEST

_SAMPLES = re.compile(
    r"(?:^[ \t]*[-+]?[.,]?\d[-+\d.,;:|eE \t]*\n(?:[ \t\f]*\n)*){8,}", re.MULTILINE
)
_FIRST_NUMBER = re.compile(r"\s*([-+]?\d*\.?\d*(?:[eE][-+]?\d+)?)")


def waveforms_in(text: str) -> list[str]:
    """The text of each, with its own title. Further pages lose theirs, and join their waveform."""
    waveforms: list[list[str]] = []
    for title, samples in _sections(text):
        lines = _lines(title)
        is_new = not waveforms or (len(lines) > 1 and not lines <= _lines(waveforms[-1][0]))
        if waveforms and is_new and _goes_on(waveforms[-1][-1], samples):
            waveforms[-1].append(samples)
        elif not waveforms or (is_new and len(samples.split()) >= SHORTEST):
            waveforms.append([title, samples])
        else:  # a remark, a repeated header or a footer, which the table deals with
            waveforms[-1] += [title, samples]
    return list(map("".join, waveforms))


def side_by_side(waveforms: list[Contents]) -> Contents:
    """Each under a name of its own, by which one can be chosen."""
    dates = (next((one.time for one in own.series if one.time), None) for own in waveforms)
    listed = [
        f"'waveform {at}'" + (f" of {date}" if date else "") for at, date in enumerate(dates, 1)
    ]
    split = (
        f"holds {len(waveforms)} waveforms ({', '.join(listed[:10])}{', …' * (len(listed) > 10)})"
    )
    series = [
        replace(one, name=scope + one.name, scope=scope, group=scope, split=split)
        for at, own in enumerate(waveforms, 1)
        for scope in [f"waveform {at}/"]
        for one in own.series
    ]
    return Contents(series, [note for own in waveforms for note in own.notes])


def _sections(text: str) -> Iterator[tuple[str, str]]:
    end = 0
    for samples in _SAMPLES.finditer(text):
        yield text[end : samples.start()], samples[0]
        end = samples.end()
    if text[end:]:
        yield text[end:], ""


def _lines(title: str) -> set[str]:
    """Those with words."""
    return {line.strip() for line in title.split("\n") if re.search(r"[^\W\d_eE]{2}", line)}


def _goes_on(earlier: str, later: str) -> bool:
    """Whether the first column rises through both, as times do from one page to the next."""
    lines = [*earlier.strip().split("\n")[-4:], *later.split("\n", 4)[:4]]
    try:
        times = [float(_FIRST_NUMBER.match(line)[1]) for line in lines]  # type: ignore[index]
    except ValueError:
        return False
    return len(times) == 8 and times == sorted(times) and times[0] < times[-1]
