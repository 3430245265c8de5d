"""Finding files: those that a manifest names, and those that a folder holds."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from cfdiag.readers.formats import BY_SUFFIX, JSON
from cfdiag.readers.roles import SHORTEST
from cfdiag.readers.spelling import legible, plain

_LARGEST_SETTINGS, _MOST_CAUSES = 2**14, 8  # bytes; kinds of file
_NOT_SIGNALS = re.compile(
    r"(?:readme|licen[cs]e|notes?|manifest)(?:\.\w+)?|(?:machines|catalogue)\.(?:csv|xlsx)"
    r"|.*\.(?:cfdiag|db|db-journal)|desktop\.ini",
    re.IGNORECASE,
)


class Locator:
    """Resolves paths that may have been written on Windows, relative to a manifest's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, written: str) -> str:
        """The file meant, or the path as written if there is none, for its reader to report."""
        written = written.strip('"')  # as Windows copies a path
        literal = self.folder / written.replace("\\", "/")
        if os.path.exists(literal):  # noqa: PTH110  # Path.exists raises on a name too long
            return str(literal)
        windows = PureWindowsPath(written)
        if windows.drive:
            # The folder was moved here: what follows its name is still right.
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
            names = [part] if part == ".." else self._listing(path).get(plain(part), [])
            if part not in names and len(names) != 1:
                return None
            path /= part if part in names else names[0]
        return path

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            self._listings[folder] = {}
            _, folders, files = next(os.walk(folder), ("", [], []))
            for name in (*folders, *files):
                self._listings[folder].setdefault(plain(legible(name)), []).append(name)
        return self._listings[folder]


def signal_files(
    folder: Path, passed_over: Counter[str], above: frozenset[Path] = frozenset()
) -> Iterator[Path]:
    """The files in and below `folder` that may hold a signal, with `2` before `10`.

    Others are counted by cause in `passed_over`, unless they plainly are no recordings.
    """
    if (real := folder.resolve()) in above:  # a link back up
        return
    for entry in sorted(os.scandir(folder), key=_natural_order):
        if entry.name.startswith((".", "~$", "__")):
            continue
        path = folder / entry.name
        if path.is_dir() if entry.is_symlink() else entry.is_dir():
            yield from signal_files(path, passed_over, above | {real})
        elif _NOT_SIGNALS.fullmatch(path.name):
            continue
        elif cause := _why_not_read(path):
            passed_over[cause] += 1
        else:
            yield path


def passed_over_in_words(passed_over: Counter[str]) -> str:
    count = passed_over.total()
    causes = ", ".join(f"{own:,} {cause}" for cause, own in passed_over.most_common(_MOST_CAUSES))
    return f"passed over {count:,} file{'s' * (count > 1)}: {causes}"


def manifest_in(folder: Path) -> Path | None:
    names = ("manifest.csv", "manifest.xlsx")
    return min((path for path in folder.iterdir() if path.name.lower() in names), default=None)


def _why_not_read(path: Path) -> str | None:
    suffix = path.suffix.lower()
    is_bare = not suffix[1:2].isalpha()  # no suffix, or the end of a date
    if not is_bare and suffix not in BY_SUFFIX:
        return f"of a kind that is not read ({legible(suffix)})"
    with suppress(OSError):  # which its reader reports
        if BY_SUFFIX.get(suffix) is JSON and path.stat().st_size < _LARGEST_SETTINGS:
            is_settings = len(re.findall(rb"[-\d.]+", path.read_bytes())) < SHORTEST
            return "of JSON with too few numbers for a waveform" if is_settings else None
    return None


def _natural_order(entry: os.DirEntry[str]) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), entry.name.casefold()), entry.name
