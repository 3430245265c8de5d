"""Gathers and checks the labelled recordings that a model learns from."""

from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cfdiag.cli.terminal import listed, say, warn
from cfdiag.errors import FileError, InputError
from cfdiag.labels import label_key

if TYPE_CHECKING:
    from cfdiag.diagnosis import Diagnoser
    from cfdiag.readers import Manifest


def gather_for_training(paths: Iterable[Path], facts: dict[str, Any]) -> "Manifest":
    """Gather recordings, but from a folder with a manifest take only the files that it lists."""
    from cfdiag.readers import gather
    from cfdiag.readers.paths import manifest_in

    return gather([(path.is_dir() and manifest_in(path)) or path for path in paths], **facts)


def read_manifests(paths: Sequence[Path], facts: dict[str, Any]) -> "Manifest":
    """Gather manifests and folders, and refuse any other file."""
    from cfdiag.readers import read_manifest

    manifest = gather_for_training(paths, facts)
    taken_for_signals = {source.name for source in manifest.recordings.sources}
    for path in paths:
        if str(path) in taken_for_signals:
            try:
                read_manifest(path)  # This raises the reason why the file is not a manifest.
            except FileError as error:
                raise FileError(f"{error}; for a table of features, add --table") from error
    return manifest


def labels_of(manifest: "Manifest", label: str | None) -> list[str | None]:
    """Return the manifest's labels, or `label` for every recording if none contradicts it."""
    from cfdiag.cases import condition_key

    if label is None:
        return manifest.labels
    for source, stated in zip(manifest.recordings.sources, manifest.labels, strict=True):
        if stated is not None and condition_key(stated) != condition_key(label):
            raise InputError(
                f"{source.name}: its manifest or subfolder labels it {stated!r}, not {label!r}; "
                f"leave out --label if {stated!r} is its condition, or else name the files "
                "themselves, or list them in a manifest with their machines"
            )
    return [label] * len(manifest)


def warn_if_no_healthy_label(
    labels: Iterable[object], healthy: object, sample: str = "recording"
) -> None:
    taught = dict.fromkeys(label for label in labels if label is not None)
    if taught and label_key(healthy) not in map(label_key, taught):
        warn(
            f"no {sample} is labelled {healthy!r}, so none will be called normal; "
            f"if one of {listed(taught)} is the healthy one, name it with --healthy"
        )


def gather_baseline(
    model: "Diagnoser", machine: str, paths: Sequence[Path], facts: dict[str, Any]
) -> "Manifest":
    """Gather recordings, and refuse any that is listed as faulty or as of another machine."""
    manifest = gather_for_training(paths, facts | {"machine": machine})
    sources: list[Any] = manifest.recordings.sources
    for source, label in zip(sources, manifest.labels, strict=True):
        condition = model.healthy if label is None else label
        is_healthy = label_key(condition) == label_key(model.healthy)
        if not is_healthy or label_key(source.machine) != label_key(machine):
            raise InputError(
                f"{source.name}: is listed as {condition!r} on {source.machine!r}; "
                f"give only healthy recordings of {machine!r}"
            )
    return manifest


def say_new_conditions(before: Container[object], after: Iterable[object]) -> None:
    if new := [condition for condition in after if condition not in before]:
        say(f"New to the model: {listed(new)}.")
