"""Work that threads share: it must overlap, stay lazy and change no result."""

import threading
from itertools import count, islice

import numpy as np
import pandas as pd

import cfdiag
from cfdiag.columns import rating
from cfdiag.threads import computed_once, mapped


def test_mapped_keeps_order_and_takes_few_values_ahead():
    values = count()
    assert list(islice(mapped(lambda one: -one, values, 2), 5)) == [0, -1, -2, -3, -4]
    assert next(values) <= 10


def test_two_objects_compute_at_once_and_each_only_once():
    both_inside = threading.Barrier(2, timeout=10)

    class Slow:
        @computed_once
        def value(self):
            return both_inside.wait()

    objects = [Slow(), Slow()]
    values = list(mapped(lambda one: one.value, objects, 2))
    assert sorted(values) == [0, 1]
    assert [one.value for one in objects] == values


def test_one_long_recording_is_shared_by_threads_with_the_same_result(monkeypatch):
    recordings, labels = cfdiag.datasets.simulate(machines=1, random_state=0)
    model = cfdiag.Diagnoser(n_jobs=1).fit(recordings, labels)
    long = cfdiag.Recording(np.vstack([one.signal for one in recordings] * 5), 12000)
    alone, threads, rate_batch = model.diagnose(long), set(), rating._rate_batch

    def noting_thread(*arguments):
        threads.add(threading.get_ident())
        return rate_batch(*arguments)

    monkeypatch.setattr(rating, "_rate_batch", noting_thread)
    pd.testing.assert_frame_equal(
        model.set_params(n_jobs=2).diagnose(long), alone, check_exact=True
    )
    assert threads and threading.get_ident() not in threads
