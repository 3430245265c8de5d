"""Arguments and options that several commands share. Each group arrives as one parameter."""

import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from cfdiag.cli.output import FORMATS, Output
from cfdiag.cli.workers import Workers
from cfdiag.errors import InputError, positive

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

PATH = click.Path(path_type=Path, readable=False)  # the library says what is wrong with a file
_ORDERS = {"bpfo", "bpfi", "bsf", "ftf"}
_GEOMETRY = {"balls", "ball_diameter", "pitch_diameter"}


def _group(name: str, build: Callable[..., Any], **options: Decorator) -> Decorator:
    """Add `options` to a command, which gets what `build` makes of them as `name`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def grouped(**given: Any) -> Any:
            own = {key: given.pop(key) for key in options}
            return command(**given, **{name: build(**own)})

        decorated: Command = grouped
        for option in reversed(options.values()):
            decorated = option(decorated)
        return decorated

    return decorate


def _rate(text: str) -> float | None:
    from cfdiag.readers.source import as_rate

    return as_rate(text)


def _rpm(text: str) -> float:
    from cfdiag.readers.spelling import RPM, quantity

    try:
        return positive("it", quantity(text, RPM))
    except InputError as error:
        raise InputError(f"{text!r}: {error}") from None


def _bearing(text: str) -> Any:
    from cfdiag.bearing import Bearing

    if "=" not in text:
        return Bearing.from_designation(text)
    parts = re.split(r"[,;\s]+", re.sub(r"\s*=\s*", "=", text.lower().strip(",; ")))
    given: dict[str, Any] = dict(part.partition("=")[::2] for part in parts)
    if len(given) == len(parts) and given.keys() <= _ORDERS:
        return Bearing(**given)
    if len(given) == len(parts) and given.keys() - {"contact_angle"} == _GEOMETRY:
        return Bearing.from_geometry(**given)
    raise InputError(
        f"{text!r}: give orders like bpfo=3.58,bpfi=5.42,bsf=2.36,ftf=0.4, "
        "or a geometry like balls=9,ball_diameter=7.94,pitch_diameter=39.04,contact_angle=0"
    )


def _teeth(text: str) -> tuple[int, ...]:
    counts = re.split(r"[+,\s]+", text.strip())
    if not all(count.isdecimal() and int(count) for count in counts):
        raise InputError(f"{text!r}: give whole numbers, as in 23+41")
    return tuple(map(int, counts))


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _facts(channel: tuple[str, ...], **others: Any) -> dict[str, Any]:
    return _given(channel=channel[0] if len(channel) == 1 else channel or None, **others)


_READING = {
    "rate": click.option(
        "--rate", type=_rate, metavar="HZ", help="Sampling rate, as in 12000 or 25.6kHz."
    ),
    "channel": click.option(
        "--channel",
        multiple=True,
        metavar="NAME",
        help="Signal to read, by name or by position from 1. Join several with +.",
    ),
    "rpm": click.option("--rpm", type=_rpm, metavar="RPM", help="Shaft speed."),
}
reading = _group("facts", _facts, **_READING)
_RIG = {
    "bearing": click.option(
        "--bearing",
        type=_bearing,
        metavar="BEARING",
        help="A designation (6205), or shaft orders (bpfo=3.58,bpfi=5.42,bsf=2.36,ftf=0.4).",
    ),
    "teeth": click.option(
        "--teeth", type=_teeth, metavar="N+N", help="Tooth counts of the gears on the shaft."
    ),
}
facts_but_machine = _group("facts", _facts, **_READING, **_RIG)
facts = _group(
    "facts",
    _facts,
    **_READING,
    **_RIG,
    machine=click.option("--machine", metavar="NAME", help="The machine that was measured."),
)

settings = _group(
    "settings",
    _given,
    healthy=click.option(
        "--healthy", metavar="LABEL", help="The label of a healthy machine.  [default: normal]"
    ),
    vsf=click.option("--vsf", is_flag=True, help="Add a VSF-BP network's features as columns."),
    window=click.option(
        "--window",
        type=click.FloatRange(0, min_open=True),
        metavar="SECONDS",
        help="Length of a window.  [default: from the data]",
    ),
    random_state=click.option(
        "--seed", "random_state", type=click.IntRange(0), metavar="N", help="[default: 0]"
    ),
)

jobs = click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Threads.  [default: every core]"
)
workers = _group(
    "workers",
    Workers,
    jobs=jobs,
    scheduler=click.option(
        "--scheduler", metavar="ADDRESS", help="Read and score the files on this Dask cluster."
    ),
)

force = click.option("--force", is_flag=True, help="Replace the output if it exists.")
output = _group(
    "output",
    Output.chosen,
    format=click.option(
        "--format",
        type=click.Choice(FORMATS, case_sensitive=False),
        help="[default: table, or by the suffix of --output]",
    ),
    file=click.option(
        "-o", "--output", "file", type=PATH, metavar="FILE", help="Write the result to a file."
    ),
    force=force,
)

model = click.argument("model_path", metavar="MODEL", type=PATH)
recordings = click.argument(
    "paths", metavar="FILES_OR_MANIFEST...", type=PATH, nargs=-1, required=True
)
manifests = click.argument("paths", metavar="MANIFEST...", type=PATH, nargs=-1, required=True)
