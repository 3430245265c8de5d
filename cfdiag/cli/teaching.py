"""The labelled recordings that a model is taught from."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cfdiag.cli.terminal import listed, warn
from cfdiag.errors import FileError, InputError
from cfdiag.labels import label_key

if TYPE_CHECKING:
    from cfdiag.diagnosis import Diagnoser
    from cfdiag.readers import Manifest


def gather_taught(paths: Iterable[Path], facts: dict[str, Any]) -> "Manifest":
    """As `gather`, but a folder with a manifest stands for just the files that it lists."""
    from cfdiag.readers import gather
    from cfdiag.readers.paths import manifest_in

    return gather([(path.is_dir() and manifest_in(path)) or path for path in paths], **facts)


def read_manifests(paths: Sequence[Path], facts: dict[str, Any]) -> "Manifest":
    """Manifests and folders only."""
    from cfdiag.readers import read_manifest

    manifest = gather_taught(paths, facts)
    taken_for_signals = {source.name for source in manifest.recordings.sources}
    for path in paths:
        if str(path) in taken_for_signals:
            try:
                read_manifest(path)  # to say why it is not one
            except FileError as error:
                raise FileError(f"{error}; for a table of features, add --table") from error
    return manifest


def labels_of(manifest: "Manifest", label: str | None) -> list[str | None]:
    """The manifest's own labels, or `label` for all if none of those contradicts it."""
    from cfdiag.cases import condition_key

    if label is None:
        return manifest.labels
    for source, own in zip(manifest.recordings.sources, manifest.labels, strict=True):
        if own is not None and condition_key(own) != condition_key(label):
            raise InputError(
                f"{source.name}: its manifest or subfolder labels it {own!r}, not {label!r}; "
                f"leave out --label if {own!r} is its condition, or else name the files "
                "themselves, or list them in a manifest with their machines"
            )
    return [label] * len(manifest)


def warn_unless_healthy(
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
    """Recordings of one machine, none of which is listed as faulty."""
    manifest = gather_taught(paths, facts | {"machine": machine})
    sources: list[Any] = manifest.recordings.sources
    for source, label in zip(sources, manifest.labels, strict=True):
        found = source.machine, model.healthy if label is None else label
        if list(map(label_key, found)) != [label_key(machine), label_key(model.healthy)]:
            raise InputError(
                f"{source.name}: is listed as {found[1]!r} on {found[0]!r}; "
                f"give only healthy recordings of {machine!r}"
            )
    return manifest
