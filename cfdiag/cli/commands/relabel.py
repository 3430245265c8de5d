"""`cfdiag relabel` corrects the label of a stored case."""

from pathlib import Path

import click

from cfdiag.cli import models, options
from cfdiag.cli.terminal import say
from cfdiag.cli.training_data import say_new_conditions


@click.command("relabel")
@options.model
@click.argument("case")
@click.argument("label")
@click.option("--severity", type=float, metavar="GRADE", help="A new grade as well.")
def command(model_path: Path, case: str, label: str, severity: float | None) -> None:
    """Correct the label of a case.

    CASE is an id or a name from `cfdiag cases`. An empty LABEL leaves the case unlabelled.

    \b
    Examples:
      cfdiag relabel plant.cfdiag 805b206fbcc71ac9 outer
      cfdiag relabel plant.cfdiag pump-3/monday.wav inner+outer --severity 2
    """
    with models.editing(model_path) as model:
        conditions = set(model.classes_)
        model.relabel(case, label, severity)
    say(f"{case} is now {label.strip() or 'unlabelled'}.")
    say_new_conditions(conditions, model.classes_)
