"""`cfdiag serve` serves a history's live page on the local computer."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cfdiag.cli import models, options
from cfdiag.cli.status_rows import as_of_option
from cfdiag.cli.terminal import say
from cfdiag.errors import InputError, importing

if TYPE_CHECKING:
    from cfdiag.history import History

_LOOPBACK = "127.0.0.1"


@click.command("serve")
@options.history
@click.option(
    "--model",
    "model_path",
    type=options.PATH,
    metavar="FILE",
    help="Teach this model the findings that are confirmed or rejected.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    metavar="PORT",
    help="0 takes any that is free.",
)
@options.title
@as_of_option
def command(
    history: "History", model_path: Path | None, port: int, title: str, as_of: str | None
) -> None:
    """Serve a history's page, live, to this computer's browser.

    There any reading can be examined, and findings acknowledged, rejected, confirmed and closed.
    It runs beside `watch` and the other commands. It has no accounts, so it listens on 127.0.0.1
    alone.

    \b
    Example:
      cfdiag serve plant.db --model plant.cfdiag
    """
    with importing("serving a page"):
        import waitress

        from cfdiag.report.served import ModelFile, application
    from cfdiag.history import History
    from cfdiag.history.history import as_of_for

    # A wrong time or history must fail now, and not at every request.
    as_of_for(as_of)
    len(history)
    # The page strips folders from its messages, and can recognise only absolute paths.
    history, model = History(history.path.absolute()), None
    if model_path:
        path = model_path.absolute()
        model = ModelFile(models.Current(path), partial(models.editing, path))
    app = application(history, model, title, as_of)
    try:
        server = waitress.create_server(app, host=_LOOPBACK, port=port)
    except OSError as error:
        raise InputError(
            f"port {port} cannot be used: {error.strerror}; give another --port"
        ) from error
    say(f"Serving http://{_LOOPBACK}:{server.effective_port}/ until you press Ctrl-C.")
    with suppress(KeyboardInterrupt):
        server.run()
