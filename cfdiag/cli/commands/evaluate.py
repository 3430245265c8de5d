"""`cfdiag evaluate` measures accuracy on held-out data."""

from pathlib import Path
from typing import Any

import click

from cfdiag.cli import feature_tables, options
from cfdiag.cli.exits import Exit
from cfdiag.cli.output import Output
from cfdiag.cli.terminal import working
from cfdiag.cli.training_data import read_manifests, warn_if_no_healthy_label
from cfdiag.cli.verdicts import rows_of
from cfdiag.cli.workers import Workers


@click.command("evaluate")
@options.manifests
@click.option(
    "--by",
    metavar="COLUMN",
    help="What to hold out: a manifest's column, or recording.  [default: machine, if possible]",
)
@options.table
@options.label_column
@options.settings
@options.facts
@options.output
@options.workers
def command(
    paths: tuple[Path, ...],
    by: str | None,
    table: bool,
    label_column: str | None,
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
      cfdiag evaluate --table features.csv
    """
    with working("Evaluating") as progress, workers.client() as client:
        from cfdiag.diagnosis.diagnoser import Diagnoser
        from cfdiag.evaluation import evaluate

        data: Any
        if table or label_column:
            feature_tables.refuse_options(**facts, scheduler=workers.scheduler)
            model: Any = feature_tables.new_model(settings, workers.jobs)
            data = feature_tables.read_tables(paths, label_column)
            feature_tables.require_labels(data.labels)
        else:
            data, model = read_manifests(paths, facts), Diagnoser(n_jobs=workers.jobs, **settings)
        warn_if_no_healthy_label(data.labels, model.healthy)
        result = evaluate(data, by=by, model=model, client=client, progress=progress)
    output.write(rows_of(result.predictions), text=f"{result}\n", whole=result.to_dict())
    return Exit.BAD_DATA if len(result.left_out) else Exit.DONE
