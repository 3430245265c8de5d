from pathlib import Path
from typing import Any

import click

from cfdiag.cli import models, options
from cfdiag.cli.output import require_free
from cfdiag.cli.teaching import read_manifests, warn_unless_healthy
from cfdiag.cli.terminal import counted, listed, say, working
from cfdiag.cli.workers import Workers


@click.command("train")
@options.manifests
@click.option(
    "-o", "--output", type=options.PATH, required=True, metavar="MODEL", help="The model to write."
)
@options.force
@options.settings
@options.facts
@options.workers
def command(
    paths: tuple[Path, ...],
    output: Path,
    force: bool,
    settings: dict[str, Any],
    facts: dict[str, Any],
    workers: Workers,
) -> None:
    """Learn conditions from labelled recordings.

    MANIFEST is a CSV or xlsx table with the columns file and label, and any of rate, channel, rpm,
    machine, time, severity, bearing and teeth. A folder with one subfolder a condition does as
    well. Options fill in what rows lack. If any file is bad, all are listed and nothing is written.

    \b
    Examples:
      cfdiag train manifest.csv -o plant.cfdiag
      cfdiag train recordings/ --rate 25.6kHz --healthy good -o pump.cfdiag
    """
    require_free(output, force, model=True)
    with working("Training") as progress, workers.client() as client:
        from cfdiag.diagnosis.diagnoser import Diagnoser

        manifest = read_manifests(paths, facts)
        model = Diagnoser(n_jobs=workers.jobs, **settings)
        warn_unless_healthy(manifest.labels, model.healthy)
        model.fit(
            manifest.recordings,
            manifest.labels,
            manifest.severity,
            client=client,
            progress=progress,
        )
    models.save_new(model, output, force)
    cases = model.cases_
    counts = cases["label"].value_counts(dropna=False, sort=False).items()
    taught = (f"{label if isinstance(label, str) else 'no label'} ({n})" for label, n in counts)
    say(f"Trained on {counted(len(cases), 'recording')}: {listed(taught)}.")
    if repeats := len(manifest) - len(cases):
        say(f"Left out {counted(repeats, 'recording')} with the same samples as another.")
    say(f"Wrote {output}.")
