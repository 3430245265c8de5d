"""Chooses between local threads and a Dask cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from cfdiag.cli.terminal import warn
from cfdiag.errors import InputError, importing

_CONNECT_SECONDS = 10


class Workers(NamedTuple):
    jobs: int | None
    scheduler: str | None

    @contextmanager
    def client(self) -> Iterator[Any]:
        """Yield a `distributed.Client`, or None if no scheduler was named."""
        if self.scheduler is None:
            yield None
            return
        with importing("--scheduler", "'cfdiag[dask]'"):
            from distributed import Client
        with _without_logs(), self._connected(Client) as client:
            yield client

    def _connected(self, client_class: Any) -> Any:
        try:
            client = client_class(self.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
            has_workers = client.nthreads()
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(
                f"no Dask scheduler answers at {self.scheduler!r} ({error}); "
                "give the address that `dask scheduler` printed"
            ) from error
        if not has_workers:
            warn(f"the scheduler at {self.scheduler} has no workers yet; waiting for one")
        return client


@contextmanager
def _without_logs() -> Iterator[None]:
    """Silence Dask, which logs tracebacks for errors that a command reports in one line."""
    logging.disable()
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
