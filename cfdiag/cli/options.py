"""Defines the arguments and options that several commands share.

A group of options reaches its command as one parameter.
"""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from cfdiag.cli.output import FORMATS, Output
from cfdiag.cli.workers import Workers
from cfdiag.errors import InputError
from cfdiag.facts import PLAIN

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

PATH = click.Path(path_type=Path, readable=False)  # The library reports file problems.


def _group(name: str, build: Callable[..., Any], **options: Decorator) -> Decorator:
    """Add `options` to a command, and pass it `build(**options)` as the parameter `name`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def grouped(**given: Any) -> Any:
            members = {key: given.pop(key) for key in options}
            return command(**given, **{name: build(**members)})

        decorated: Command = grouped
        for option in reversed(options.values()):
            decorated = option(decorated)
        return decorated

    return decorate


def _fact_option(name: str, metavar: str, help: str) -> Decorator:
    """Make an option that is parsed like the manifest column of the same name."""

    def fact(text: str) -> Any:
        from cfdiag.readers.facts import parsed

        if (value := parsed(name, text)) == 0:
            raise InputError(f"{name} is {text!r}; it must be a number above zero")
        return value

    return click.option(f"--{name.replace('_', '-')}", type=fact, metavar=metavar, help=help)


def _without_none(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _facts(
    channel: tuple[str, ...], bearing: tuple[str, ...] = (), **others: Any
) -> dict[str, Any]:
    """Build the readers' arguments. `machines` becomes a `Register`, which a model takes too."""
    from cfdiag.readers import read_catalogue, read_register
    from cfdiag.readers.facts import bearings_in
    from cfdiag.register import bearing_facts

    facts = _without_none(channel=channel[0] if len(channel) == 1 else channel or None, **others)
    if "catalogue" in facts:
        facts["catalogue"] = read_catalogue(facts["catalogue"])
    if "machines" in facts:
        facts["machines"] = read_register(facts["machines"], catalogue=facts.get("catalogue"))
    try:
        return facts | bearing_facts(bearings_in(bearing, facts.get("catalogue")))
    except InputError as error:
        context = click.get_current_context()
        raise click.BadParameter(str(error), context, param_hint="'--bearing'") from None


_READING = {
    "rate": _fact_option("rate", "HZ", "Sampling rate, as in 12000 or 25.6kHz."),
    "channel": click.option(
        "--channel",
        multiple=True,
        metavar="NAME",
        help="Signal to read, by name or by position from 1. Join several with +.",
    ),
    "tacho": _fact_option("tacho", "CHANNEL", "The tachometer's channel, with one pulse a turn."),
    "unit": _fact_option("unit", "UNIT", "The signal's unit, as in g, m/s2, mm/s, V or counts."),
    "sensitivity": _fact_option("sensitivity", "S", "The sensor's, as in '100 mV/g' or '50 g/FS'."),
    "rpm": _fact_option("rpm", "RPM", "Shaft speed. A nameplate's is enough."),
    **{name: _fact_option(name, fact.metavar, fact.help) for name, fact in PLAIN.items()},
    "point": click.option("--point", metavar="NAME", help="Where on the machine the sensor was."),
    "machines": click.option(
        "--machines", type=PATH, metavar="FILE", help="A table of each machine's facts."
    ),
    "catalogue": click.option(
        "--catalogue", type=PATH, metavar="FILE", help="A table of your own bearings."
    ),
}
_RIG = {
    "bearing": click.option(
        "--bearing",
        multiple=True,
        metavar="BEARING",
        help="A designation (6205), or shaft orders (bpfo=3.58,bpfi=5.42,bsf=2.36,ftf=0.4). "
        "Join several with +.",
    ),
    "teeth": _fact_option("teeth", "N+N", "Tooth counts of the gears on the shaft."),
}
_MACHINE = click.option("--machine", metavar="NAME", help="The machine that was measured.")
reading = _group("facts", _facts, **_READING, machine=_MACHINE)
facts_but_machine = _group("facts", _facts, **_READING, **_RIG)
facts = _group("facts", _facts, **_READING, **_RIG, machine=_MACHINE)

faults = click.option(
    "--faults", type=PATH, metavar="FILE", help="A table of your own faults and their symptoms."
)
settings = _group(
    "settings",
    _without_none,
    healthy=click.option(
        "--healthy", metavar="LABEL", help="The label of a healthy machine.  [default: normal]"
    ),
    faults=faults,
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
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]"
)
workers = _group(
    "workers",
    Workers,
    jobs=jobs,
    scheduler=click.option(
        "--scheduler", metavar="ADDRESS", help="Read and score the files on this Dask cluster."
    ),
)

title = click.option("--title", default="Machine condition report", help="The page's heading.")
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

about = _group(
    "about",
    _without_none,
    note=click.option("--note", metavar="TEXT", help="A remark for the finding's log."),
    work_order=click.option("--work-order", metavar="NUMBER", help="The work order's number."),
    by=click.option("--by", metavar="NAME", help="Who decided.  [default: your login name]"),
)
repair_time = click.option(
    "--time", metavar="TIME", help="When it was repaired.  [default: after its newest reading]"
)


def _open_history(_context: click.Context, _parameter: click.Parameter, path: Path) -> Any:
    from cfdiag.history import History

    return History(path)


history = click.argument("history", type=PATH, callback=_open_history)
model = click.argument("model_path", metavar="MODEL", type=PATH)
recordings = click.argument(
    "paths", metavar="FILES_OR_MANIFEST...", type=PATH, nargs=-1, required=True
)
model_and_recordings = click.argument(
    "paths", metavar="[MODEL] FILES_OR_MANIFEST...", type=PATH, nargs=-1, required=True
)
label = click.option("--label", metavar="LABEL", help="The condition of all these recordings.")
table = click.option(
    "--table", is_flag=True, help="The files are tables of features, with a row for each reading."
)
label_column = click.option(
    "--label-column", metavar="NAME", help="A table's column of conditions.  [default: label]"
)
manifests = click.argument("paths", metavar="MANIFEST...", type=PATH, nargs=-1, required=True)
