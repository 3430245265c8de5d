from copy import deepcopy

import pytest

import cfdiag
from cfdiag.datasets import simulate


@pytest.fixture(scope="session")
def pump():
    """Simulates recordings and labels of one machine. Each seed gives other recordings."""

    def record(*conditions, each=3, seed=1, **options):
        conditions = conditions or ("normal", "inner", "outer", "imbalance")
        options = {"machines": ["pump"], **options}
        return simulate(conditions=conditions, per_condition=each, random_state=seed, **options)

    return record


@pytest.fixture(scope="session")
def taught(pump):
    return pump(each=8, seed=0)


@pytest.fixture(scope="session")
def fresh(pump):
    return pump()


@pytest.fixture(scope="session")
def model(taught):
    """Shared, so never to be changed: `own` is a copy that may be."""
    return cfdiag.Diagnoser().fit(*taught)


@pytest.fixture
def own(model):
    return deepcopy(model)


@pytest.fixture(scope="session")
def healthy_only(pump):
    return cfdiag.Diagnoser().fit(*pump("normal", each=20, seed=0))


@pytest.fixture(scope="session")
def triaxial(pump):
    return cfdiag.Diagnoser().fit(*pump(each=6, seed=0, channels=3))
