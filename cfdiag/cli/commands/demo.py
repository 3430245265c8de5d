"""`cfdiag demo` diagnoses simulated machines, and can save their recordings."""

import csv
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from cfdiag.bearing import ORDERS
from cfdiag.cli import options
from cfdiag.cli.exits import mark_saved
from cfdiag.cli.formatting import Row
from cfdiag.cli.output import Output
from cfdiag.cli.terminal import say, working
from cfdiag.cli.verdicts import planner_row, rows_of
from cfdiag.errors import FileError

if TYPE_CHECKING:
    import pandas as pd

    from cfdiag.recording import Recording

_MACHINES = ("pump", "fan", "conveyor")
_TRAINING_MANIFEST, _NEW_MANIFEST = "train/manifest.csv", "new/manifest.csv"
_PUMP_CONDITIONS = "normal", "outer", "imbalance"
_CONFIRMED_CAUSE = "fouled impeller"
_COLUMNS = "priority", "verdict", "finding", "rise dB", "mm/s", "action"
_TRAIN, _WORN_POINT = "gearbox", "gearbox-middle"
_FIRST_DAY = datetime(2024, 1, 1)


@click.command("demo")
@click.option(
    "--write",
    "folder",
    type=options.PATH,
    metavar="FOLDER",
    help="Save the simulated files and their manifests, to try the other commands on.",
)
@options.jobs
def command(folder: Path | None, jobs: int | None) -> None:
    """Try day one, baselines and a whole train, simulated.

    \b
    Examples:
      cfdiag demo
      cfdiag demo --write simulated
    """
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileError(f"{folder}: already exists; name a new or an empty folder")
    with working("Simulating and diagnosing"):
        from cfdiag.datasets import simulate
        from cfdiag.diagnosis import pretrained

        def pump_recordings(conditions: Sequence[str], count: int, seed: int) -> list["Recording"]:
            settings: dict[str, Any] = {
                "machines": _MACHINES[0],
                "duration": 2,
                "random_state": seed,
            }
            return simulate(conditions=conditions, per_condition=count, **settings)[0]

        model, today = pretrained().set_params(n_jobs=jobs), pump_recordings(_PUMP_CONDITIONS, 1, 1)
        day_one = model.diagnose(today)
        model.partial_fit(pump_recordings(["normal"], 4, 2), ["normal"] * 4)
        with_baseline = model.diagnose(today)
        model.partial_fit(pump_recordings(_PUMP_CONDITIONS[-1:], 1, 3), [_CONFIRMED_CAUSE])
        confirmed, explanation = model.diagnose(today), model.explain(today[-1])
        points, machine = _train_status(jobs)
        if folder:
            taught, labels = simulate(machines=_MACHINES, random_state=0)
            new, truth = simulate(machines=_MACHINES[0], per_condition=1, random_state=1)
            # Older dates would make their history stale.
            first_new = datetime.now() - timedelta(len(new))
            _write_recordings(
                folder / _TRAINING_MANIFEST, taught, labels, first_new - timedelta(len(taught))
            )
            _write_recordings(folder / _NEW_MANIFEST, new, truth, first_new)
            mark_saved(folder)

    _show_verdicts(
        "1. Day one: three simulated recordings of a pump, and no model of your own.", day_one
    )
    _show_verdicts(
        "2. A baseline of four healthy recordings says how far each has risen:", with_baseline
    )
    _show_verdicts(
        f"3. After one other imbalance was confirmed as a {_CONFIRMED_CAUSE}:", confirmed
    )
    click.echo(f"{explanation}\n")
    _show_train(points, machine)
    say("Real machines are harder than simulated ones: `cfdiag evaluate` measures yours.")
    if folder is None:
        say("For files to try the other commands on: cfdiag demo --write simulated")
        return
    earlier, later = folder / _TRAINING_MANIFEST, folder / _NEW_MANIFEST
    model_path = folder / "model.cfdiag"
    say(f"Wrote the simulated recordings to {folder}. Try:")
    say(f"  cfdiag diagnose {later}")
    say(f"  cfdiag train {earlier} -o {model_path}")
    say(f"  cfdiag diagnose {model_path} {later}")
    say(f"  cfdiag report {model_path} {later} -o {folder / 'report.html'}")
    say(f"  cfdiag ingest {model_path} {later}")
    say(f"  cfdiag evaluate {earlier}")


def _train_status(jobs: int | None) -> tuple["pd.DataFrame", "pd.DataFrame"]:
    """Return the status of the points and of the machine, after a visit with a damaged gear."""
    from cfdiag.datasets import simulate_train
    from cfdiag.diagnosis import pretrained
    from cfdiag.history import History

    settings: dict[str, Any] = {"machine": "mixer", "duration": 2, "time": _FIRST_DAY}
    healthy, labels = simulate_train(_TRAIN, random_state=1, **settings)
    today, _ = simulate_train(_TRAIN, faults={_WORN_POINT: "gear"}, random_state=2, **settings)
    model = pretrained().set_params(n_jobs=jobs).partial_fit(healthy, labels)
    with TemporaryDirectory() as folder:
        history = History(Path(folder) / "demo.db")
        history.diagnose(model, today)
        return history.points(as_of="newest"), history.status(as_of="newest")


def _show_train(points: "pd.DataFrame", machine: "pd.DataFrame") -> None:
    rows = [
        {
            "point": row["point"],
            "priority": row["priority"],
            "finding": row["condition"] or "unexplained",
            "rise dB": round(row["rise"]),
        }
        for row in rows_of(points)
    ]
    _show_table("4. A whole train: a motor and a gearbox with a damaged gear, in H, V and A.", rows)
    say("The points make one finding, placed where it is strongest:")
    say(f"  {machine['action'][0]}")
    say()


def _show_verdicts(heading: str, frame: "pd.DataFrame") -> None:
    planner_rows = (planner_row(row | {"note": ""}, "normal") for row in rows_of(frame))
    rows = [
        {"simulated as": truth} | {name: row[name] for name in _COLUMNS}
        for truth, row in zip(_PUMP_CONDITIONS, planner_rows, strict=True)
    ]
    _show_table(heading, rows)


def _show_table(heading: str, rows: Sequence[Row]) -> None:
    say(heading)
    say()
    Output.chosen("table", None, False).write(rows)
    say()


def _write_recordings(
    manifest: Path,
    recordings: Sequence["Recording"],
    labels: Sequence[str],
    first_day: datetime,
) -> None:
    """Write a manifest, with its recordings beside it as WAV files."""
    import soundfile

    manifest.parent.mkdir(parents=True)
    rows = []
    for at, (recording, label) in enumerate(zip(recordings, labels, strict=True)):
        file = f"simulated-{recording.machine}-{at + 1:02}.wav"
        with manifest.with_name(file).open("xb") as wav:
            soundfile.write(wav, recording.signal, round(recording.rate), "FLOAT", format="WAV")
        orders = (
            dict(zip(ORDERS, recording.bearing.orders, strict=True)) if recording.bearing else {}
        )
        rows.append({
            "file": file,
            "label": label,
            "machine": recording.machine,
            "time": (first_day + timedelta(at)).date(),
            "rpm": recording.rpm,
            "unit": recording.unit,
            "teeth": "+".join(map(str, recording.teeth)),
            **{name: f"{order:.4f}" for name, order in orders.items()},
        })  # fmt: skip
    with manifest.open("x", newline="") as table:
        writer = csv.DictWriter(table, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
