import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The first call of a kernel compiles it, so no example has a deadline.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    if not os.environ.get("CFDIAG_DATA"):
        pytest.skip("CFDIAG_DATA does not name the folder of real recordings")
    return Path(os.environ["CFDIAG_DATA"])
