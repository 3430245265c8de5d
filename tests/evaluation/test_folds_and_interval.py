import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from cfdiag.evaluation.folds import deal
from cfdiag.evaluation.groups import Split
from cfdiag.evaluation.interval import balanced_accuracy_interval


@given(st.lists(st.tuples(st.integers(0, 40), st.sampled_from("abcdef")), min_size=2, max_size=80))
def test_each_recording_is_held_out_once_with_its_group(rows):
    split = Split("machine", {at: str(machine) for at, (machine, _) in enumerate(rows)})
    folds = deal(split, {at: label for at, (_, label) in enumerate(rows)}, 0)
    assert sorted(at for fold in folds for at in fold) == list(range(len(rows)))
    machines = [{rows[at][0] for at in fold} for fold in folds]
    assert sum(map(len, machines)) == len(set().union(*machines))


@given(st.lists(st.integers(2, 30), min_size=1, max_size=8), st.booleans())
def test_a_condition_with_two_recordings_is_always_taught(counts, timed):
    labels = np.repeat(np.arange(len(counts)), counts)
    group = {at: str(at) for at in range(len(labels))}
    split = Split("recording", group, {str(at): at for at in group} if timed else {})
    for fold in deal(split, dict(enumerate(labels.tolist())), 0):
        assert set(np.delete(labels, fold)) == set(labels)


def test_neighbours_in_time_are_held_out_together():
    order = {str(at): -at for at in range(10)}
    folds = deal(Split("recording", dict(enumerate(order)), order), dict.fromkeys(range(10), 1), 0)
    assert sorted(folds) == [[0, 1], [2, 3], [4, 5], [6, 7], [8, 9]]


@pytest.mark.parametrize(("right", "count"), [(20, 20), (15, 20), (0, 8), (180, 200)])
def test_single_recordings_give_the_clopper_pearson_interval(right, count):
    found = balanced_accuracy_interval(
        np.arange(count) < right, np.arange(count) % 4, np.arange(count)
    )
    assert found == pytest.approx(tuple(binomtest(right, count).proportion_ci()), abs=0.02)


def test_more_recordings_of_the_same_machines_do_not_narrow_it():
    machines = np.arange(8)
    few = balanced_accuracy_interval(machines < 6, machines % 2, machines)
    machines = machines.repeat(100)
    assert balanced_accuracy_interval(machines < 6, machines % 2, machines) == pytest.approx(few)


def test_it_covers_the_truth_when_machines_differ():
    rng = np.random.default_rng(0)
    machines, covered = np.arange(12).repeat(10), 0
    for _ in range(100):
        right = rng.random(120) < rng.beta(0.8, 0.2, 12)[machines]  # 0.8 on average
        low, high = balanced_accuracy_interval(right, machines % 3, machines)
        covered += low <= 0.8 <= high
    assert covered >= 95
