"""Finds the files that a manifest names, and the signal files in a folder."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from cfdiag.readers.formats import BY_SUFFIX, JSON
from cfdiag.readers.roles import MIN_SAMPLES
from cfdiag.readers.spelling import legible, plain

_MAX_SETTINGS_BYTES = 2**14  # A larger JSON file is taken for a waveform without a look.
_MAX_CAUSES_LISTED = 8
_NOT_SIGNALS = re.compile(
    r"(?:readme|licen[cs]e|notes?|manifest)(?:\.\w+)?|(?:machines|catalogue)\.(?:csv|xlsx)"
    r"|.*\.(?:cfdiag|db|db-journal)|desktop\.ini",
    re.IGNORECASE,
)


class Locator:
    """Resolves paths that may have been written on Windows, relative to a manifest's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._names_by_folder: dict[Path, dict[str, list[str]]] = {}

    def find(self, written: str) -> str:
        """Return the file that is meant or, if there is none, the path as it was written."""
        written = written.strip('"')  # Windows adds quotes when it copies a path.
        literal = self.folder / written.replace("\\", "/")
        if os.path.exists(literal):  # noqa: PTH110  # Path.exists raises on a name too long
            return str(literal)
        windows = PureWindowsPath(written)
        if windows.drive:
            # The folder may have been moved here, so try what follows its name in the path.
            names = [plain(part) for part in windows.parts[:-1]]
            tails = [
                windows.parts[at + 1 :]
                for at, name in enumerate(names)
                if name == plain(self.folder.name)
            ]
            tails += [windows.parts[at:] for at in range(1, len(names))]
        else:
            tails = [] if windows.root else [windows.parts]
        return str(next(filter(None, map(self._ignoring_case, tails)), literal))

    def _ignoring_case(self, parts: tuple[str, ...]) -> Path | None:
        path = self.folder
        for part in parts:
            names = [part] if part == ".." else self._names_in(path).get(plain(part), [])
            if part not in names and len(names) != 1:
                return None
            path /= part if part in names else names[0]
        return path

    def _names_in(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._names_by_folder:
            self._names_by_folder[folder] = {}
            _, folders, files = next(os.walk(folder), ("", [], []))
            for name in (*folders, *files):
                self._names_by_folder[folder].setdefault(plain(legible(name)), []).append(name)
        return self._names_by_folder[folder]


def signal_files(
    folder: Path, passed_over: Counter[str], ancestors: frozenset[Path] = frozenset()
) -> Iterator[Path]:
    """Yield the files in and below `folder` that may hold a signal, with `2` before `10`.

    Other files are counted by cause in `passed_over`, unless they are clearly not recordings.
    """
    if (real := folder.resolve()) in ancestors:  # A link to an ancestor would loop.
        return
    for entry in sorted(os.scandir(folder), key=_natural_order):
        if entry.name.startswith((".", "~$", "__")):
            continue
        path = folder / entry.name
        if path.is_dir() if entry.is_symlink() else entry.is_dir():
            yield from signal_files(path, passed_over, ancestors | {real})
        elif _NOT_SIGNALS.fullmatch(path.name):
            continue
        elif cause := _why_not_read(path):
            passed_over[cause] += 1
        else:
            yield path


def skipped_files_message(passed_over: Counter[str]) -> str:
    count = passed_over.total()
    causes = ", ".join(
        f"{files:,} {cause}" for cause, files in passed_over.most_common(_MAX_CAUSES_LISTED)
    )
    return f"passed over {count:,} file{'s' * (count > 1)}: {causes}"


def manifest_in(folder: Path) -> Path | None:
    names = ("manifest.csv", "manifest.xlsx")
    return min((path for path in folder.iterdir() if path.name.lower() in names), default=None)


def _why_not_read(path: Path) -> str | None:
    suffix = path.suffix.lower()
    is_bare = not suffix[1:2].isalpha()  # It has no suffix, or its name ends in a date.
    if not is_bare and suffix not in BY_SUFFIX:
        return f"of a kind that is not read ({legible(suffix)})"
    with suppress(OSError):  # The file's reader will report the error.
        if BY_SUFFIX.get(suffix) is JSON and path.stat().st_size < _MAX_SETTINGS_BYTES:
            is_settings = len(re.findall(rb"[-\d.]+", path.read_bytes())) < MIN_SAMPLES
            return "of JSON with too few numbers for a waveform" if is_settings else None
    return None


def _natural_order(entry: os.DirEntry[str]) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), entry.name.casefold()), entry.name
