"""Splits a text file that has several headers into its waveforms, and joins their pages."""

import re
from collections.abc import Iterator
from dataclasses import replace

from cfdiag.readers.contents import Contents
from cfdiag.readers.roles import MIN_SAMPLES

_SAMPLES = re.compile(
    r"(?:^[ \t]*[-+]?[.,]?\d[-+\d.,;:|eE \t]*\n(?:[ \t\f]*\n)*){8,}", re.MULTILINE
)
_FIRST_NUMBER = re.compile(r"\s*([-+]?\d*\.?\d*(?:[eE][-+]?\d+)?)")


def waveforms_in(text: str) -> list[str]:
    """Return the text of each waveform, under its header. Further pages join their waveform."""
    waveforms: list[list[str]] = []
    for title, samples in _sections(text):
        lines = _lines_with_words(title)
        is_new = not waveforms or (
            len(lines) > 1 and not lines <= _lines_with_words(waveforms[-1][0])
        )
        if waveforms and is_new and _times_continue(waveforms[-1][-1], samples):
            waveforms[-1].append(samples)
        elif not waveforms or (is_new and len(samples.split()) >= MIN_SAMPLES):
            waveforms.append([title, samples])
        else:  # The table's parser deals with a remark, a repeated header or a footer.
            waveforms[-1] += [title, samples]
    return list(map("".join, waveforms))


def side_by_side(waveforms: list[Contents]) -> Contents:
    """Merge the waveforms' series, under names like `waveform 2/acc` that `channel` can choose."""
    listed = []
    for number, waveform in enumerate(waveforms, 1):
        date = next((series.time for series in waveform.series if series.time), None)
        listed.append(f"'waveform {number}'" + (f" of {date}" if date else ""))
    more = ", …" if len(listed) > 10 else ""
    reason = f"holds {len(waveforms)} waveforms ({', '.join(listed[:10])}{more})"
    merged = []
    for number, waveform in enumerate(waveforms, 1):
        scope = f"waveform {number}/"
        merged += [
            replace(series, name=scope + series.name, scope=scope, group=scope, split_reason=reason)
            for series in waveform.series
        ]
    return Contents(merged, [note for waveform in waveforms for note in waveform.notes])


def _sections(text: str) -> Iterator[tuple[str, str]]:
    end = 0
    for samples in _SAMPLES.finditer(text):
        yield text[end : samples.start()], samples[0]
        end = samples.end()
    if text[end:]:
        yield text[end:], ""


def _lines_with_words(title: str) -> set[str]:
    return {line.strip() for line in title.split("\n") if re.search(r"[^\W\d_eE]{2}", line)}


def _times_continue(earlier: str, later: str) -> bool:
    """Tell whether the first column rises through both texts, as times do from page to page."""
    lines = [*earlier.strip().split("\n")[-4:], *later.split("\n", 4)[:4]]
    try:
        times = [float(_FIRST_NUMBER.match(line)[1]) for line in lines]  # type: ignore[index]
    except ValueError:
        return False
    return len(times) == 8 and times == sorted(times) and times[0] < times[-1]
