from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from cfdiag.cli import models, options
from cfdiag.cli.exits import Exit
from cfdiag.cli.output import Output
from cfdiag.cli.tables import as_facts
from cfdiag.cli.terminal import listed, working
from cfdiag.cli.verdicts import rows_of


@click.command("inspect")
@click.argument("path", metavar="FILE_OR_MODEL", type=options.PATH)
@options.reading
@options.output
def command(path: Path, facts: dict[str, Any], output: Output) -> Exit:
    """Show what a file, a manifest or a model holds.

    For a signal file: its channels, rate, unit, duration and data quality. For a manifest or a
    folder: how its rows were read. For a model: what it was taught, and whether a refit is due.

    \b
    Examples:
      cfdiag inspect export.csv
      cfdiag inspect 105.mat --rate 12000 --channel X105_DE_time
      cfdiag inspect plant.cfdiag --format json
    """
    from cfdiag.modelfile import is_model
    from cfdiag.readers.batch import _is_manifest

    if path.suffix.lower() == ".cfdiag" or (path.is_file() and is_model(path)):
        return _model(path, output)
    if path.is_dir() or _is_manifest(path):
        return _manifest(path, facts, output)
    return _signal_file(path, facts, output)


def _model(path: Path, output: Output) -> Exit:
    model = models.load(path)
    layout, cases = model.layout_, model.cases_
    machines = cases["machine"].dropna().unique().tolist()
    facts = {
        "model": str(path),
        "cases": len(cases),
        "unlabelled": int(cases["label"].isna().sum()),
        "ingested_since_fit": int((~cases["fitted"]).sum()),
        "drift": round(model.drift_, 2),
        "refit_due": model.refit_due_,
        "healthy_label": model.healthy,
        "machines": machines,
        "channels": [layout.channel_name(at) for at in range(layout.channel_count)],
        "unit": layout.unit,
        "rate_hz": layout.rate,
        "band_hz": layout.top,
        "window_seconds": layout.seconds,
        "families": [family.name for family in layout.families],
        "columns": layout.width,
        "rank": model.rank_,
    }
    taught = cases.groupby("label", sort=False).agg(
        cases=("id", "size"), machines=("machine", "nunique")
    )
    rows = rows_of(taught.reset_index(names="condition"))
    text = f"{as_facts(facts | {'machines': listed(machines)})}\n{output.table(rows)}"
    output.write(rows, text=text, whole=facts | {"conditions": rows})
    return Exit.DONE


def _manifest(path: Path, facts: dict[str, Any], output: Output) -> Exit:
    from cfdiag.readers import read_manifest

    manifest = read_manifest(path, **facts)
    sources: list[Any] = manifest.recordings.sources
    table = manifest.table.astype(object).where(manifest.table.notna(), None)
    notes = [None if Path(source.path).is_file() else "no such file" for source in sources]
    output.write(rows_of(table.assign(problem=notes)))
    return Exit.BAD_DATA if any(notes) else Exit.DONE


def _signal_file(path: Path, facts: dict[str, Any], output: Output) -> Exit:
    with working("Reading"):
        from cfdiag.diagnosis.quality import Quality, channel_quality
        from cfdiag.readers import describe

        found = describe(path, **facts)
        qualities = channel_quality(found.recording) if found.recording else []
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
        "problem": found.problem,
    }
    text = f"{as_facts(about)}\n{output.table(rows)}"
    output.write(rows, text=text, whole=about | {"channels": rows})
    is_sound = qualities and all(one.quality != "bad data" for one in qualities)
    return Exit.DONE if is_sound else Exit.BAD_DATA
