import numpy as np
import pytest


@pytest.fixture
def signal():
    """Three channels of 600 samples, with five decimals so that text holds them exactly."""
    return np.random.default_rng(0).standard_normal((600, 3)).round(5)


@pytest.fixture
def write(tmp_path):
    """Saves lines of text in the test's folder."""

    def save(lines, name="export.csv", encoding="utf-8", newline="\n"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes("".join(line + newline for line in lines).encode(encoding))
        return path

    return save
