from pathlib import Path

import click

from cfdiag.cli import models, options
from cfdiag.cli.terminal import counted, say, working


@click.command("refit")
@options.model
@options.jobs
def command(model_path: Path, jobs: int | None) -> None:
    """Fit the factors again from the stored cases.

    No signal file is needed. `cfdiag ingest` and `cfdiag inspect` say when a refit is due.

    \b
    Example:
      cfdiag refit plant.cfdiag
    """
    with working("Refitting"), models.editing(model_path, jobs) as model:
        model.refit()
    say(f"Refitted {model_path} from {counted(len(model.cases_), 'case')}.")
