"""`cfdiag inspect` shows what a signal file, manifest, register or model holds."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cfdiag.cli import feature_tables, models, options
from cfdiag.cli.formatting import as_name_value_lines
from cfdiag.cli.model_summary import show_model
from cfdiag.cli.output import Output
from cfdiag.cli.terminal import with_cli_options, working
from cfdiag.cli.verdicts import rows_of
from cfdiag.limits import limits_of

if TYPE_CHECKING:
    from cfdiag.readers import Description
    from cfdiag.recording import Recording
    from cfdiag.signals import Overall

# Quality is judged one second at a time and uses no frequencies, so any rate will do for it.
_STAND_IN_RATE_HZ = 8192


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

    if models.is_table_model(path):
        feature_tables.show_model(path, output)
    elif models.is_model_path(path):
        show_model(path, output)
    elif path.is_dir() or is_manifest_file(path):
        _show_manifest(path, facts, output)
    elif is_register(path):
        from cfdiag.cli.frequencies import show_frequencies

        show_frequencies(read_register(path, catalogue=facts.get("catalogue")), output)
    else:
        _show_signal_file(path, facts, output)


def _show_manifest(path: Path, facts: dict[str, Any], output: Output) -> None:
    from cfdiag.readers import read_manifest

    manifest = read_manifest(path, **facts)
    sources: list[Any] = manifest.recordings.sources
    table = manifest.table.astype(object).where(manifest.table.notna(), None)
    notes: list[Any] = [
        None if Path(source.path).is_file() else "no such file" for source in sources
    ]
    output.write(rows_of(table.assign(problem=notes)))


def _show_signal_file(path: Path, facts: dict[str, Any], output: Output) -> None:
    with working("Reading"):
        from cfdiag.diagnosis.quality import Quality, channel_quality
        from cfdiag.readers import describe
        from cfdiag.signals import Overall, overall

        description = describe(path, **facts)
        recording = _recording_for_quality_check(description, facts)
        qualities = channel_quality(recording) if recording else []
        has_good_channel = any(channel.quality == "good" for channel in qualities)
        values = (
            overall(description.recording)
            if description.recording and has_good_channel
            else Overall()
        )
    measured = iter(qualities)
    rows = [
        {
            "channel": signal.name,
            "used": signal.chosen,
            "samples": signal.samples,
            "rate_hz": signal.rate,
            "seconds": signal.duration,
            "unit": signal.unit,
            **asdict(next(measured) if signal.chosen and qualities else Quality(note=signal.aside)),
        }
        for signal in description.signals
    ]
    about = {
        "file": description.path,
        "format": description.format,
        "rpm": description.recording.rpm if description.recording else None,
        "notes": "; ".join(description.notes) or None,
        "problem": description.problem and with_cli_options(description.problem),
    }
    heading = as_name_value_lines(about | _overall_values_text(values, description.recording))
    text = f"{heading}\n{output.table(rows)}"
    output.write(rows, text=text, whole=about | values._asdict() | {"channels": rows})


def _overall_values_text(values: "Overall", recording: "Recording | None") -> dict[str, str | None]:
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


def _recording_for_quality_check(
    description: "Description", facts: dict[str, Any]
) -> "Recording | None":
    """Return the chosen signals in the order that they are shown, even without a known rate."""
    from cfdiag.readers import describe

    chosen = [signal for signal in description.signals if signal.chosen]
    overrides: dict[str, Any] = {}
    if "channel" in facts and len(chosen) > 1:
        overrides["channel"] = [signal.name for signal in chosen]
    if chosen and chosen[0].rate is None:
        overrides["rate"] = _STAND_IN_RATE_HZ
    return (
        describe(description.path, **facts | overrides).recording
        if overrides
        else description.recording
    )
