"""`cfdiag cases` lists the cases in a model."""

from pathlib import Path

import click

from cfdiag.cli import models, options
from cfdiag.cli.output import Output
from cfdiag.cli.terminal import listed
from cfdiag.cli.verdicts import rows_of
from cfdiag.errors import InputError
from cfdiag.labels import label_key


@click.command("cases")
@options.model
@click.option("--label", metavar="LABEL", help="Only this condition. '' is the unlabelled.")
@click.option("--machine", metavar="NAME", help="Only this machine.")
@click.option("--point", metavar="NAME", help="Only this measuring point.")
@options.output
def command(model_path: Path, output: Output, **wanted: str | None) -> None:
    """List the cases that a model keeps.

    A case is "fitted" if the last fit used it, and not if it was ingested after that.

    \b
    Examples:
      cfdiag cases plant.cfdiag --machine pump-3
      cfdiag cases plant.cfdiag -o cases.csv
    """
    cases = models.load(model_path).cases_
    for column, value in wanted.items():
        if value is not None:
            matches = cases[column].astype(object).fillna("").map(label_key) == label_key(value)
            if not matches.any():
                present = listed(cases[column].dropna().unique()) or "none"
                raise InputError(f"no case has the {column} {value!r}; they have {present}")
            cases = cases[matches]
    output.write(rows_of(cases))
