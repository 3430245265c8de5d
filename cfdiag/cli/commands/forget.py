"""`cfdiag forget` drops cases from a model, or readings from a history."""

from pathlib import Path

import click

from cfdiag.atomic import is_history
from cfdiag.cli import models, options
from cfdiag.cli.terminal import counted, listed, say


@click.command("forget")
@click.argument("model_path", metavar="MODEL_OR_HISTORY", type=options.PATH)
@click.argument("cases", metavar="CASE... | MACHINE [POINT]", nargs=-1, required=True)
def command(model_path: Path, cases: tuple[str, ...]) -> None:
    """Drop cases from a model, or a machine from a history.

    CASE is an id or a name from `cfdiag cases`. If one is not found, none is dropped. The
    factors keep a fitted case's effect until a refit. A history loses every reading of the
    MACHINE, or of its POINT.

    \b
    Examples:
      cfdiag forget plant.cfdiag 805b206fbcc71ac9 pump-3/monday.wav
      cfdiag forget plant.db pmup-3
    """
    if model_path.is_file() and is_history(model_path):
        from cfdiag.history import History

        if len(cases) > 2:
            raise click.UsageError("give one MACHINE, and at most one POINT")
        before = len(history := History(model_path))
        history.forget(*cases)
        say(f"Forgot {counted(before - len(history), 'reading')} of {', '.join(cases)}.")
        return
    with models.editing(model_path) as model:
        conditions = model.classes_
        for case in dict.fromkeys(cases):
            model.forget(case)
    left = counted(len(model.cases_), "case")
    say(f"Forgot {counted(len(set(cases)), 'case')}. The model has {left}.")
    if gone := [condition for condition in conditions if condition not in model.classes_]:
        say(f"It no longer knows: {listed(gone)}.")
