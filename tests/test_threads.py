import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import scipy.linalg  # noqa: F401  (so that its BLAS is among those watched)
from threadpoolctl import ThreadpoolController

from cfdiag.errors import InputError
from cfdiag.threads import serial_blas, thread_count


def test_every_core_means_those_that_the_process_may_use(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 4, 5}, raising=False)
    assert [thread_count(n_jobs) for n_jobs in (None, -1, 1, 7)] == [3, 3, 1, 7]


@pytest.mark.parametrize("n_jobs", [0, -2, 1.5, "2"])
def test_a_bad_count_is_named(n_jobs):
    with pytest.raises(InputError, match=f"n_jobs is {n_jobs!r}"):
        thread_count(n_jobs)


@pytest.fixture
def blas_threads():
    """Gives BLAS two threads, and a way to see how many it has."""
    blas = ThreadpoolController().select(user_api="blas")
    if not blas.info():
        pytest.skip("this BLAS does not let its threads be set")
    with blas.limit(limits=2):
        yield lambda: {library["num_threads"] for library in blas.info()}


def test_the_limit_is_lifted_after_an_error(blas_threads):
    with pytest.raises(KeyError), serial_blas():
        assert blas_threads() == {1}
        raise KeyError
    assert blas_threads() == {2}


def test_the_last_to_leave_lifts_the_limit_even_if_it_came_second(blas_threads):
    with ExitStack() as first, ExitStack() as second:
        first.enter_context(serial_blas())
        second.enter_context(serial_blas())
        first.close()
        assert blas_threads() == {1}
    assert blas_threads() == {2}


def test_one_thread_may_set_the_limit_and_another_lift_it():
    blas = ThreadpoolController().select(user_api="blas")
    usual = [library["num_threads"] for library in blas.info()]
    with serial_blas():
        pass
    with ThreadPoolExecutor(1) as other_thread, ExitStack() as held:
        other_thread.submit(held.enter_context, serial_blas()).result()
        assert {library["num_threads"] for library in blas.info()} <= {1}
        held.close()
        assert [library["num_threads"] for library in blas.info()] == usual
