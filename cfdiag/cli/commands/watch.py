"""`cfdiag watch` diagnoses files as they arrive in a folder."""

import json
from pathlib import Path
from typing import Any

import click

from cfdiag.cli import models, options
from cfdiag.cli.exits import Exit
from cfdiag.cli.formatting import as_json
from cfdiag.cli.status_rows import state_of, time_left
from cfdiag.cli.terminal import counted, remark, say, warn, with_cli_options


@click.command("watch")
@click.argument("paths", metavar="[MODEL] FOLDER", type=options.PATH, nargs=-1, required=True)
@click.option(
    "--history",
    "history_path",
    type=options.PATH,
    required=True,
    metavar="FILE",
    help="The history to add to. It is made if there is none.",
)
@click.option(
    "--format",
    type=click.Choice(("text", "json"), case_sensitive=False),
    default="text",
    help="json is one object a line.  [default: text]",
)
@click.option(
    "--settle",
    type=click.FloatRange(0, 86_400),
    default=2.0,
    metavar="SECONDS",
    help="How long a file must stay unchanged before it is read.  [default: 2]",
)
@click.option(
    "--poll",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=10.0,
    metavar="SECONDS",
    help="How often to look when no event comes, as on a network share.  [default: 10]",
)
@click.option("--once", is_flag=True, help="Diagnose what is there now, and end.")
@options.facts
@options.jobs
def command(
    paths: tuple[Path, ...],
    history_path: Path,
    format: str,
    settle: float,
    poll: float,
    once: bool,
    facts: dict[str, Any],
    jobs: int | None,
) -> Exit:
    """Diagnose files as they arrive, into a history.

    It prints a line when a machine's priority changes, or it turns stale. A manifest in the folder
    says what each file is; without one, subfolders do, as FOLDER/MACHINE/POINT/file. Without a
    MODEL the built-in one answers. Stop it at any time: it goes on where it left off.

    \b
    Examples:
      cfdiag watch incoming/ --history plant.db --machines machines.csv
      cfdiag watch plant.cfdiag incoming/ --history plant.db --format json
    """
    if len(paths) > 2:
        raise click.UsageError("give one FOLDER, after the MODEL if there is one")
    from cfdiag.history import History
    from cfdiag.history.watching import Watcher

    model = models.Current(paths[0] if len(paths) == 2 else None, jobs)
    watcher = Watcher(
        paths[-1],
        History(history_path),
        model,
        facts=facts,
        settle=settle,
        tell=_print_json_line if format == "json" else _print_sentence,
        warn=lambda line: warn(with_cli_options(line)),
    )
    remark(f"Watching {paths[-1]} with {model.path or 'the built-in model'}.")
    watcher.run(poll, once)
    remark(f"Diagnosed {counted(watcher.diagnosed, 'recording')}.")
    return Exit.DONE if watcher.all_sound else Exit.BAD_DATA


def _print_json_line(change: dict[str, Any]) -> None:
    click.echo(json.dumps(json.loads(as_json(change))))


def _print_sentence(change: dict[str, Any]) -> None:
    when = change["as_of"] if change["stale"] else change["measured"] or change["as_of"]
    where = ", ".join(filter(None, [change["machine"] or "(unnamed)", change["point"]]))
    was = f", was {change['was']}" if change["was"] not in (None, change["priority"]) else ""
    left = f" Time left: {span}." if (span := time_left(change)) else ""
    say(f"{when:%Y-%m-%d %H:%M}  {where}: {state_of(change)}{was}. {change['action']}{left}")
