from pathlib import Path
from typing import Any

import click

from cfdiag.cli import options
from cfdiag.cli.exits import Exit
from cfdiag.cli.output import Output
from cfdiag.cli.teaching import read_manifests, warn_unless_healthy
from cfdiag.cli.terminal import working
from cfdiag.cli.verdicts import rows_of
from cfdiag.cli.workers import Workers


@click.command("evaluate")
@options.manifests
@click.option(
    "--by",
    metavar="COLUMN",
    help="What to hold out: a manifest's column, or recording.  [default: machine, if possible]",
)
@options.settings
@options.facts
@options.output
@options.workers
def command(
    paths: tuple[Path, ...],
    by: str | None,
    settings: dict[str, Any],
    facts: dict[str, Any],
    output: Output,
    workers: Workers,
) -> Exit:
    """Measure accuracy on held-out machines or recordings.

    It says what was held out and what the figures promise, and puts a plain baseline beside them.
    CSV output has a row for each held-out recording; JSON has those and every figure.

    \b
    Examples:
      cfdiag evaluate manifest.csv
      cfdiag evaluate manifest.csv --by load -o by-load.json
    """
    with working("Evaluating") as progress, workers.client() as client:
        from cfdiag.diagnosis.diagnoser import Diagnoser
        from cfdiag.evaluation import evaluate

        manifest = read_manifests(paths, facts)
        model = Diagnoser(n_jobs=workers.jobs, **settings)
        warn_unless_healthy(manifest.labels, model.healthy)
        found = evaluate(manifest, by=by, model=model, client=client, progress=progress)
    output.write(rows_of(found.predictions), text=f"{found}\n", whole=found.to_dict())
    return Exit.BAD_DATA if len(found.left_out) else Exit.DONE
