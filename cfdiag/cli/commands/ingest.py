"""`cfdiag ingest` adds cases to a model without refitting it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cfdiag.cli import feature_tables, models, options
from cfdiag.cli.terminal import counted, say, working
from cfdiag.cli.training_data import gather_for_training, labels_of, say_new_conditions
from cfdiag.cli.workers import Workers

if TYPE_CHECKING:
    from cfdiag.cases import Case


@click.command("ingest")
@options.model
@options.recordings
@options.label
@click.option("--severity", type=float, metavar="GRADE", help="Their grade, where they have none.")
@options.table
@options.label_column
@options.facts
@options.workers
def command(
    model_path: Path,
    paths: tuple[Path, ...],
    label: str | None,
    severity: float | None,
    table: bool,
    label_column: str | None,
    facts: dict[str, Any],
    workers: Workers,
) -> None:
    """Teach a model new cases, without retraining.

    They may be unlabelled, or of a new condition or machine. A recording that the model already
    has counts once, and takes a machine, point or speed that is given anew. If any file is bad,
    all are listed and the model stays as it was.

    \b
    Examples:
      cfdiag ingest plant.cfdiag findings.csv
      cfdiag ingest plant.cfdiag pump-3/*.wav --label outer --machine pump-3 --rpm 1480
      cfdiag ingest fans.cfdiag --table confirmed.csv
    """
    if table or label_column or models.is_table_model(model_path):
        feature_tables.refuse_options(**facts, severity=severity, scheduler=workers.scheduler)
        feature_tables.ingest(model_path, paths, label, label_column)
        return
    with (
        working("Ingesting") as progress,
        workers.client() as client,
        models.editing(model_path, workers.jobs) as model,
    ):
        manifest = gather_for_training(paths, facts)
        labels = labels_of(manifest, label)
        grades = [
            severity if grade is None else grade
            for grade in manifest.severity or [None] * len(labels)
        ]
        before, conditions = model.snapshot()[1], set(model.classes_)
        model.partial_fit(manifest.recordings, labels, grades, client=client, progress=progress)
        after = model.snapshot()[1]
        retired = {case.id for case in after if case.retired}
        if retired and len(after) - len(before) < len(manifest):
            from cfdiag.diagnosis import in_runs

            # Only its samples tell which case a file is, so the files are read once more.
            runs = in_runs(_case_ids, manifest.recordings, workers.jobs, client)
            retired &= {case_id for run in runs for case_id in run}
        else:
            retired.clear()
    say(_summary(len(manifest), before, after, retired))
    if retired:
        say("Retired ones were a baseline before a repair. They teach nothing unless relabelled.")
    say_new_conditions(conditions, model.classes_)
    if model.refit_due_:
        say(
            f"A refit is due: the model's error on recent cases is {model.drift_:.1f} times "
            f"its usual error. Run: cfdiag refit {model_path}"
        )


def _case_ids(recordings: Iterable[Any]) -> list[str]:
    from cfdiag.cases import Identity
    from cfdiag.recording import Recording

    return [Identity.of(item).id for item in recordings if isinstance(item, Recording)]


def _summary(
    given: int, before: Sequence["Case"], after: Sequence["Case"], retired: set[str]
) -> str:
    earlier = {case.id: case for case in before}
    new = [case for case in after if case.id not in earlier]
    pairs = [
        (earlier[case.id], case) for case in after if case.id in earlier and case.id not in retired
    ]
    corrected = sum(_correctable_facts(old) != _correctable_facts(case) for old, case in pairs)
    parts = [f"{len(new):,} new"]
    if unlabelled := sum(case.label is None for case in new):
        parts[0] += f" ({unlabelled:,} without a label)"
    known = given - len(new) - corrected - len(retired)
    others = {"corrected": corrected, "retired": len(retired), "already known": known}
    parts += [f"{count:,} {what}" for what, count in others.items() if count]
    if named := sum(old.label is None and case.label is not None for old, case in pairs):
        parts[-1] += f" ({named:,} labelled now)"
    total = counted(len(after), "case")
    return f"{counted(given, 'recording')}: {', '.join(parts)}. The model has {total}."


def _correctable_facts(case: "Case") -> tuple[object, ...]:
    known_rig_values = [(at, value) for at, value in enumerate(case.rig) if value > 0]
    return case.machine, case.point, case.time, known_rig_values
