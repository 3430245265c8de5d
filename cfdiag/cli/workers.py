"""Who does the work: local threads, or a Dask cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from cfdiag.cli.terminal import warn
from cfdiag.errors import InputError, MissingExtraError

_CONNECT_SECONDS = 10


class Workers(NamedTuple):
    jobs: int | None
    scheduler: str | None

    @contextmanager
    def client(self) -> Iterator[Any]:
        """A `distributed.Client`, or None if no scheduler was named."""
        if self.scheduler is None:
            yield None
            return
        try:
            from distributed import Client
        except ImportError as error:
            raise MissingExtraError("--scheduler needs Dask: pip install 'cfdiag[dask]'") from error
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs tracebacks
        try:
            client = Client(self.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(
                f"no Dask scheduler answers at {self.scheduler!r} ({error}); "
                "give the address that `dask scheduler` printed"
            ) from error
        with client:
            if not client.nthreads():
                warn(f"the scheduler at {self.scheduler} has no workers yet; waiting for one")
            yield client
