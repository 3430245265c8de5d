"""Defines the commands that list a history's findings and change their states."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cfdiag.cli import models, options
from cfdiag.cli.output import Output
from cfdiag.cli.status_rows import rows_with_none
from cfdiag.cli.terminal import say, working
from cfdiag.cli.training_data import gather_baseline

if TYPE_CHECKING:
    from cfdiag.history import History

_finding_id = click.argument("id", type=click.IntRange(1))


def _model_option(help: str) -> options.Decorator:
    return click.option("--model", "model_path", type=options.PATH, metavar="FILE", help=help)


@click.command("findings")
@options.history
@click.argument("id", type=click.IntRange(1), required=False)
@click.option("--all", "every", is_flag=True, help="List rejected, closed and cleared ones too.")
@options.output
def listing(history: "History", id: int | None, every: bool, output: Output) -> None:
    """List a history's findings, or with an ID, its log.

    A finding keeps its id from round to round, so a work-order system can match it.

    \b
    Examples:
      cfdiag findings plant.db -o work.csv
      cfdiag findings plant.db 12
    """
    frame = history.findings(all=every) if id is None else history.log(id)
    rows = rows_with_none(frame)
    shown = [(_finding_row if id is None else _log_row)(row) for row in rows]
    text = output.table(shown, ("opened", "notes")) if rows else "There are no findings.\n"
    output.write(rows, text=text, columns=list(frame))


def _finding_row(row: dict[str, Any]) -> dict[str, Any]:
    shown = {
        name: row[name] for name in ("id", "machine", "point", "priority", "condition", "state")
    }
    opened = {"opened": f"{row['opened']:%Y-%m-%d}", "work order": row["work_order"]}
    return shown | opened | {"notes": row["notes"], "action": row["action"]}


def _log_row(row: dict[str, Any]) -> dict[str, Any]:
    who = {"time (UTC)": f"{row['time']:%Y-%m-%d %H:%M}", "by": row["by"] or "(the readings)"}
    return who | {"change": row["change"], "note": row["note"]}


@click.command("acknowledge")
@options.history
@_finding_id
@options.about
def acknowledge(history: "History", id: int, about: dict[str, str]) -> None:
    """Accept a finding. It raises no alarm until it worsens.

    \b
    Example:
      cfdiag acknowledge plant.db 12 --work-order WO-4411 --note "bearing ordered"
    """
    history.acknowledge(id, **about)
    say(f"Finding {id} is acknowledged.")


@click.command("reject")
@options.history
@_finding_id
@_model_option("Teach this model the finding's readings as healthy.")
@options.about
def reject(history: "History", id: int, model_path: Path | None, about: dict[str, str]) -> None:
    """Drop a false finding, until it worsens.

    \b
    Example:
      cfdiag reject plant.db 12 --model plant.cfdiag --note "new duty point"
    """
    with _editing_if_given(model_path) as model:
        history.reject(id, model=model, **about)
    say(f"Finding {id} is rejected{_model_suffix(model_path)}.")


@click.command("confirm")
@options.history
@_finding_id
@click.option("--label", metavar="LABEL", help="What it truly was.  [default: what it was called]")
@_model_option("Teach this model the finding's reading. Its file need not exist.")
@options.about
def confirm(
    history: "History", id: int, label: str | None, model_path: Path | None, about: dict[str, str]
) -> None:
    """Say that a finding is real, and teach it.

    \b
    Example:
      cfdiag confirm plant.db 12 --label outer --model plant.cfdiag
    """
    with _editing_if_given(model_path) as model:
        history.confirm(id, label, model=model, **about)
    say(f"Finding {id} is confirmed{_model_suffix(model_path)}.")


@click.command("close")
@options.history
@_finding_id
@click.argument("paths", metavar="[NEW_BASELINE]...", type=options.PATH, nargs=-1)
@options.repair_time
@_model_option("Renew the machine's baseline in this model, from NEW_BASELINE's files or manifest.")
@options.about
@options.facts_but_machine
def close(
    history: "History",
    id: int,
    paths: tuple[Path, ...],
    time: str | None,
    model_path: Path | None,
    about: dict[str, str],
    facts: dict[str, Any],
) -> None:
    """Record a finding's repair or greasing.

    Its trend starts again. If later readings still show the fault, it opens again.

    \b
    Examples:
      cfdiag close plant.db 12 --note "greased"
      cfdiag close plant.db 12 after-repair.csv --model plant.cfdiag
    """
    if bool(paths) != bool(model_path):
        raise click.UsageError("to renew a baseline, give both --model and the new recordings")
    with _editing_if_given(model_path) as model:
        baseline = None
        if model:
            history.log(id)  # This raises an error if there is no such finding.
            machine = history.findings(all=True).set_index("id")["machine"][id]
            baseline = gather_baseline(model, machine, paths, facts).recordings
        history.close(id, time=time, model=model, baseline=baseline, **about)
    say(f"Finding {id} is closed{_model_suffix(model_path)}.")


@click.command("annotate")
@options.history
@_finding_id
@options.about
def annotate(history: "History", id: int, about: dict[str, str]) -> None:
    """Add a note or a work order's number to a finding.

    \b
    Example:
      cfdiag annotate plant.db 12 --note "parts due on Friday"
    """
    history.annotate(id, **about)
    say(f"Finding {id} is annotated.")


@contextmanager
def _editing_if_given(path: Path | None) -> Iterator[Any]:
    if path is None:
        yield None
        return
    with working("Teaching the model"), models.editing(path) as model:
        yield model


def _model_suffix(path: Path | None) -> str:
    return f", and {path} has learnt it" if path else ""


COMMANDS = listing, acknowledge, reject, confirm, close, annotate
