"""`cfdiag refit` fits a model's factors again from its stored cases."""

from pathlib import Path

import click

from cfdiag.cli import models, options
from cfdiag.cli.terminal import counted, say, working


@click.command("refit")
@options.model
@options.faults
@options.jobs
def command(model_path: Path, faults: Path | None, jobs: int | None) -> None:
    """Fit the factors again from the stored cases.

    No signal file is needed. `cfdiag ingest` and `cfdiag inspect` say when a refit is due.
    --faults replaces the table of your own faults that the model keeps.

    \b
    Examples:
      cfdiag refit plant.cfdiag
      cfdiag refit plant.cfdiag --faults faults.csv
    """
    with (
        working("Refitting"),
        models.editing(model_path, jobs, models.WAVEFORM + models.TABLE) as model,
    ):
        if faults:
            model.set_params(faults=faults)
        model.refit()
    is_table = models.is_table_model(model_path)
    taught = counted(len(model.labels_), "row") if is_table else counted(len(model.cases_), "case")
    say(f"Refitted {model_path} from {taught}.")
