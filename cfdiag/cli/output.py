"""Writes a command's result to the terminal or a file, as a table, CSV or JSON."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from cfdiag.atomic import replacing, require_writable
from cfdiag.cli.formatting import Row, as_csv, as_json, as_table
from cfdiag.cli.terminal import remark
from cfdiag.errors import FileError

FORMATS = ("table", "csv", "json")


def check_output_path(path: Path, force: bool, model: bool = False) -> None:
    """Refuse, before any long work, a file that cannot or should not be written."""
    from cfdiag.modelfile import is_model

    require_writable(path)
    if os.path.lexists(path) and not force:
        raise FileError(f"{path}: already exists; give another name, or --force to replace it")
    if path.is_file() and path.stat().st_size and is_model(path) != model:
        old, new = ("not a model", "one") if model else ("a model", "results")
        raise FileError(f"{path}: is {old}, and is not replaced by {new}; give another name")


@dataclass(frozen=True)
class Output:
    format: str
    file: Path | None
    force: bool

    @classmethod
    def chosen(cls, format: str | None, file: Path | None, force: bool) -> "Output":
        if file is None or str(file) == "-":
            return cls(format or "table", None, force)
        check_output_path(file, force)
        suffix = file.suffix.lower().lstrip(".")
        if format is None and suffix not in ("", "txt", "log", *FORMATS):
            raise FileError(f"{file}: results are saved as .csv, .json or .txt; or give --format")
        return cls(format or (suffix if suffix in FORMATS else "table"), file, force)

    def table(self, rows: Sequence[Row], optional: Sequence[str] = ()) -> str:
        on_terminal = self.file is None and sys.stdout.isatty()
        return as_table(rows, shutil.get_terminal_size().columns if on_terminal else None, optional)

    def write(
        self,
        rows: Sequence[Row],
        *,
        text: str | None = None,
        whole: Any = None,
        columns: Sequence[str] = (),
    ) -> None:
        """Write `rows` in the chosen format.

        `text` replaces the rows in a table, and `whole` replaces them in JSON. `columns` is the
        header of a CSV that has no rows.
        """
        if self.format == "json":
            content = as_json(rows if whole is None else whole)
        elif self.format == "csv":
            content = as_csv(rows) if rows or not columns else ",".join(columns) + "\n"
        else:
            content = self.table(rows) if text is None else text
        if self.file is None:
            click.echo(content, nl=False, color=False if os.environ.get("NO_COLOR") else None)
            return
        # Without a byte-order mark, Excel takes UTF-8 for the local code page.
        encoding = "utf-8" if content.isascii() or self.format != "csv" else "utf-8-sig"
        check_output_path(self.file, self.force)
        with replacing(self.file) as file:
            file.write(click.unstyle(content).encode(encoding))
        remark(f"Wrote {self.file}.")
