from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cfdiag.cli import feature_tables, models, options
from cfdiag.cli.output import Output
from cfdiag.cli.summary import show_model
from cfdiag.cli.tables import as_facts
from cfdiag.cli.terminal import with_options, working
from cfdiag.cli.verdicts import rows_of
from cfdiag.limits import limits_of

if TYPE_CHECKING:
    from cfdiag.readers import Description
    from cfdiag.recording import Recording
    from cfdiag.signals import Overall

_CHECKED_AT_ONCE = 8192  # samples


@click.command("inspect")
@click.argument("path", metavar="FILE_OR_MODEL", type=options.PATH)
@options.reading
@options.output
def command(path: Path, facts: dict[str, Any], output: Output) -> None:
    """Show what a file, a manifest, a register or a model holds.

    For a signal file: its channels, rate, unit, duration, data quality and overall values. For a
    manifest or a folder: how its rows were read. For a register: each machine's frequencies. For
    a model: what it was taught, at which points and in which layouts, and whether a refit is due.

    \b
    Examples:
      cfdiag inspect export.csv
      cfdiag inspect 105.mat --rate 12000 --channel X105_DE_time
      cfdiag inspect machines.csv
      cfdiag inspect plant.cfdiag --format json
    """
    from cfdiag.readers.batch import is_manifest_file
    from cfdiag.readers.machines import is_register, read_register

    if models.is_for_tables(path):
        feature_tables.show_model(path, output)
    elif models.names_model(path):
        show_model(path, output)
    elif path.is_dir() or is_manifest_file(path):
        _manifest(path, facts, output)
    elif is_register(path):
        from cfdiag.cli.frequencies import show_frequencies

        show_frequencies(read_register(path, catalogue=facts.get("catalogue")), output)
    else:
        _signal_file(path, facts, output)


def _manifest(path: Path, facts: dict[str, Any], output: Output) -> None:
    from cfdiag.readers import read_manifest

    manifest = read_manifest(path, **facts)
    sources: list[Any] = manifest.recordings.sources
    table = manifest.table.astype(object).where(manifest.table.notna(), None)
    notes: list[Any] = [
        None if Path(source.path).is_file() else "no such file" for source in sources
    ]
    output.write(rows_of(table.assign(problem=notes)))


def _signal_file(path: Path, facts: dict[str, Any], output: Output) -> None:
    with working("Reading"):
        from cfdiag.diagnosis.quality import Quality, channel_quality
        from cfdiag.readers import describe
        from cfdiag.signals import Overall, overall

        found = describe(path, **facts)
        recording = _to_check(found, facts)
        qualities = channel_quality(recording) if recording else []
        is_sound = any(one.quality == "good" for one in qualities)
        values = overall(found.recording) if found.recording and is_sound else Overall()
    measured = iter(qualities)
    rows = [
        {
            "channel": one.name,
            "used": one.chosen,
            "samples": one.samples,
            "rate_hz": one.rate,
            "seconds": one.duration,
            "unit": one.unit,
            **asdict(next(measured) if one.chosen and qualities else Quality(note=one.aside)),
        }
        for one in found.signals
    ]
    about = {
        "file": found.path,
        "format": found.format,
        "rpm": found.recording.rpm if found.recording else None,
        "notes": "; ".join(found.notes) or None,
        "problem": found.problem and with_options(found.problem),
    }
    text = f"{as_facts(about | _in_words(values, found.recording))}\n{output.table(rows)}"
    output.write(rows, text=text, whole=about | values._asdict() | {"channels": rows})


def _in_words(values: "Overall", recording: "Recording | None") -> dict[str, str | None]:
    def shown(value: float, unit: str = "") -> str | None:
        return f"{value:.3g} {unit}".strip() if value >= 0 else None

    limits = limits_of(vars(recording)) if recording else None
    return {
        "velocity": shown(values.velocity, "mm/s RMS"),
        "displacement": shown(values.displacement, "µm RMS"),
        "zone": f"{values.zone}, by {limits.standard}" if values.zone and limits else None,
        "remark": values.remark,
        "acceleration": shown(values.acceleration, "g RMS"),
        "peak": shown(values.peak, "g"),
        "crest factor": shown(values.crest),
    }


def _to_check(found: "Description", facts: dict[str, Any]) -> "Recording | None":
    """The chosen signals in the order that they are shown in, even if their rate is not known."""
    from cfdiag.readers import describe

    chosen = [one for one in found.signals if one.chosen]
    again: dict[str, Any] = {}
    if "channel" in facts and len(chosen) > 1:
        again["channel"] = [one.name for one in chosen]
    if chosen and chosen[0].rate is None:
        again["rate"] = (
            _CHECKED_AT_ONCE  # quality is judged a second at a time, and has no Hz in it
        )
    return describe(found.path, **facts | again).recording if again else found.recording
