"""`cfdiag reset-baseline` replaces a machine's baseline after a repair."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cfdiag.cli import models, options
from cfdiag.cli.terminal import counted, listed, say, working
from cfdiag.cli.training_data import gather_baseline
from cfdiag.labels import label_key

if TYPE_CHECKING:
    from cfdiag.diagnosis import Diagnoser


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

    The recordings become the baseline of the points that they name. The earlier healthy cases of
    those points are retired, and the machine's faults stay taught.

    \b
    Examples:
      cfdiag reset-baseline plant.cfdiag pump-3 after-repair/ --rpm 1480
      cfdiag reset-baseline plant.cfdiag pump-3 de.wav --point "motor DE"
    """
    with working("Reading the baseline"), models.editing(model_path, jobs) as model:
        manifest = gather_baseline(model, machine, paths, facts)
        sources: list[Any] = manifest.recordings.sources
        model.reset_baseline(machine, manifest.recordings)
    renewed = {label_key(point): point for point in (source.point for source in sources) if point}
    where = f" at {listed(renewed.values())}" if renewed else ""
    say(f"The baseline of {machine}{where} is now {counted(len(manifest), 'recording')}.")
    kept = [
        point
        for key, point in _baseline_points(model, machine).items()
        if key and key not in renewed
    ]
    if kept:
        say(f"Its other points keep the baseline that they had: {listed(kept)}.")


def _baseline_points(model: "Diagnoser", machine: str) -> dict[str, str | None]:
    """Map the key of each point with a baseline to its name. The whole machine's key is ""."""
    from cfdiag.cases import condition_key

    return {
        label_key(case.point or ""): case.point
        for case in model.snapshot()[1]
        if label_key(case.machine or "") == label_key(machine)
        and case.condition == condition_key(model.healthy)
    }
