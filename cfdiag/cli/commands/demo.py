import csv
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cfdiag.bearing import ORDERS
from cfdiag.cli import options
from cfdiag.cli.exits import mark_saved
from cfdiag.cli.output import Output
from cfdiag.cli.terminal import counted, say, working
from cfdiag.cli.verdicts import rows_of
from cfdiag.errors import FileError

if TYPE_CHECKING:
    from cfdiag.recording import Recording

_MACHINES = ("pump", "fan", "conveyor")
_TAUGHT, _NEW = "train/manifest.csv", "new/manifest.csv"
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
    """Train and diagnose on simulated recordings.

    \b
    Examples:
      cfdiag demo
      cfdiag demo --write simulated
    """
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileError(f"{folder}: already exists; name a new or an empty folder")
    with working("Simulating and training"):
        from cfdiag.datasets import simulate
        from cfdiag.diagnosis.diagnoser import Diagnoser

        taught, labels = simulate(machines=_MACHINES, random_state=0)
        new, truth = simulate(machines=_MACHINES[0], per_condition=1, random_state=1)
        model = Diagnoser(n_jobs=jobs).fit(taught, labels)
        frame = model.diagnose(new).drop(columns="severity")
        explanation = model.explain(new[1])
    frame.insert(1, "simulated as", truth)
    if folder:
        _write(folder / _TAUGHT, taught, labels, _FIRST_DAY)
        _write(folder / _NEW, new, truth, _FIRST_DAY + timedelta(len(taught)))
        mark_saved(folder)

    say(f"Trained on {counted(len(taught), 'simulated recording')} of three machines.")
    say(f"The diagnosis of {len(new)} new ones, also simulated:")
    say()
    Output.chosen("table", None, False).write(rows_of(frame))
    click.echo(f"\n{explanation}\n")
    say("Real machines are harder than simulated ones: `cfdiag evaluate` measures yours.")
    if folder is None:
        say("For files to try the other commands on: cfdiag demo --write simulated")
        return
    earlier, later = folder / _TAUGHT, folder / _NEW
    model_path = folder / "model.cfdiag"
    say(f"Wrote the simulated recordings to {folder}. Try:")
    say(f"  cfdiag train {earlier} -o {model_path}")
    say(f"  cfdiag diagnose {model_path} {later}")
    say(f"  cfdiag report {model_path} {later} -o {folder / 'report.html'}")
    say(f"  cfdiag ingest {model_path} {later}")
    say(f"  cfdiag evaluate {earlier}")


def _write(
    manifest: Path,
    recordings: Sequence["Recording"],
    labels: Sequence[str],
    first_day: datetime,
) -> None:
    """A manifest, with its recordings beside it as WAV files."""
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
            "teeth": "+".join(map(str, recording.teeth)),
            **{name: f"{order:.4f}" for name, order in orders.items()},
        })  # fmt: skip
    with manifest.open("x", newline="") as table:
        writer = csv.DictWriter(table, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
