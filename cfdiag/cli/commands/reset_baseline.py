from pathlib import Path
from typing import Any

import click

from cfdiag.cli import models, options
from cfdiag.cli.teaching import gather_taught
from cfdiag.cli.terminal import counted, say, working
from cfdiag.errors import InputError
from cfdiag.labels import label_key


@click.command("reset-baseline")
@options.model
@click.argument("machine")
@options.recordings
@options.facts_but_machine
@options.jobs
def command(
    model_path: Path, machine: str, paths: tuple[Path, ...], facts: dict[str, Any], jobs: int | None
) -> None:
    """After a repair, renew a machine's healthy baseline.

    The recordings become the baseline. The machine's earlier healthy cases are kept without a
    label, and its faults stay taught.

    \b
    Example:
      cfdiag reset-baseline plant.cfdiag pump-3 after-repair/ --rpm 1480
    """
    with working("Reading the baseline"), models.editing(model_path, jobs) as model:
        manifest = gather_taught(paths, facts | {"machine": machine})
        sources: list[Any] = manifest.recordings.sources
        for source, label in zip(sources, manifest.labels, strict=True):
            found = source.machine, model.healthy if label is None else label
            if list(map(label_key, found)) != [label_key(machine), label_key(model.healthy)]:
                raise InputError(
                    f"{source.name}: is listed as {found[1]!r} on {found[0]!r}; "
                    f"give only healthy recordings of {machine!r}"
                )
        model.reset_baseline(machine, manifest.recordings)
    say(f"The baseline of {machine} is now {counted(len(manifest), 'recording')}.")
