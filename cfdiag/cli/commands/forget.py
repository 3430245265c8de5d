from pathlib import Path

import click

from cfdiag.cli import models, options
from cfdiag.cli.terminal import counted, listed, say


@click.command("forget")
@options.model
@click.argument("cases", metavar="CASE...", nargs=-1, required=True)
def command(model_path: Path, cases: tuple[str, ...]) -> None:
    """Drop cases from a model.

    CASE is an id or a name from `cfdiag cases`. If one is not found, none is dropped. What a
    fitted case gave the factors goes at the next refit.

    \b
    Example:
      cfdiag forget plant.cfdiag 805b206fbcc71ac9 pump-3/monday.wav
    """
    with models.editing(model_path) as model:
        conditions = model.classes_
        for case in dict.fromkeys(cases):
            model.forget(case)
    left = counted(len(model.cases_), "case")
    say(f"Forgot {counted(len(set(cases)), 'case')}. The model has {left}.")
    if gone := [one for one in conditions if one not in model.classes_]:
        say(f"It no longer knows: {listed(gone)}.")
