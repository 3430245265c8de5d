"""Collects the commands in one group, and turns their errors into messages and exit codes."""

import os
from collections.abc import Sequence
from typing import Any

import click

from cfdiag import __version__
from cfdiag.cli.commands import (
    cases,
    demo,
    diagnose,
    evaluate,
    findings,
    forget,
    ingest,
    inspect,
    refit,
    relabel,
    repaired,
    report,
    reset_baseline,
    serve,
    status,
    thin,
    train,
    watch,
)
from cfdiag.cli.exits import SAVED, Exit
from cfdiag.cli.terminal import plain_warnings, print_error, warn
from cfdiag.errors import Error

_FIRST_STEPS = demo, inspect, train, diagnose, status, watch, report, serve, evaluate
_UPKEEP = ingest, cases, relabel, forget, reset_baseline, refit, repaired, thin


class _CommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # Help lists the commands in their order of use.

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with plain_warnings():
                return super().invoke(ctx)
        except (Error, OSError) as error:  # Click would exit with 1 on a closed pipe.
            if SAVED not in ctx.meta:
                raise
            warn(
                f"{ctx.meta[SAVED]} was saved, but the summary was not shown: {_error_text(error)}"
            )
            return Exit.DONE


@click.group(
    cls=_CommandGroup,
    commands=[
        *(module.command for module in _FIRST_STEPS),
        *findings.COMMANDS,
        *(module.command for module in _UPKEEP),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="cfdiag %(version)s")
def app() -> None:
    """Diagnose rotating machines from vibration.

    \b
    Examples:
      cfdiag demo
      cfdiag diagnose pump-3.wav --rpm 1480 --bearing 6205
      cfdiag train survey.csv --label normal -o plant.cfdiag
      cfdiag diagnose plant.cfdiag today/
      cfdiag ingest plant.cfdiag pump-3.wav --label outer

    \b
    Exit codes:
      0  done                           3  done, but some recordings are bad data
      1  failed, and changed nothing    4  work is needed, with --alarm
      2  a wrong command or option      70 a bug in cfdiag;  130 interrupted
    """


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code. An error becomes one line on stderr.

    With no `arguments`, click reads those of the process, and on Windows expands their wildcards.
    """
    try:
        return int(app.main(arguments, "cfdiag", standalone_mode=False) or Exit.DONE)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return Exit.USAGE
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "cfdiag"
        print_error(f"{error.format_message().rstrip('.')} (see '{command} --help')")
        return Exit.USAGE
    except click.Abort:
        print_error("interrupted")
        return Exit.INTERRUPTED
    except Exception as error:
        if os.environ.get("CFDIAG_TRACEBACK"):
            raise
        return _report_error(error)


def _report_error(error: Exception) -> Exit:
    if isinstance(error, Error | OSError):
        print_error(_error_text(error))
    elif isinstance(error, MemoryError):
        print_error("out of memory; try --jobs 1, or fewer recordings at a time")
    else:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        print_error(f"a bug in cfdiag ({cause}); set CFDIAG_TRACEBACK=1 to see where")
        return Exit.BUG
    return Exit.FAILED


def _error_text(error: Error | OSError) -> str:
    if isinstance(error, Error):
        return str(error)
    return ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)
