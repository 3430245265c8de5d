"""Converts a table model to and from its saved state."""

import numpy as np
import pandas as pd

from cfdiag.cases import first_spellings, tidy_labels
from cfdiag.errors import InputError, positive
from cfdiag.factor import Factorization
from cfdiag.modelfile import State, checked
from cfdiag.tables.calibration import Calibration
from cfdiag.tables.centroids import Centroids, Scatter
from cfdiag.tables.encoding import Encoding
from cfdiag.tables.joint import Joint


def state_of(joint: Joint) -> State:
    calibration = joint.calibration._asdict() | {"usual": list(joint.calibration.usual.items())}
    return {
        "columns": [{"name": name, **_column_state(cells)} for name, cells in joint.table.items()],
        "labels": joint.labels,
        "encoding": joint.encoding.state(),
        "engine": joint.engine.state(),
        "parts": joint.parts,
        "factors": joint.factors,
        "scatter": joint.scatter._asdict(),
        "centroids": [
            {"condition": condition, **centroids._asdict()}
            for condition, centroids in joint.centroids.items()
        ],
        "calibration": calibration,
    }


def joint_from(state: State) -> Joint:
    """Rebuild a model from its state, and refuse a state that is not consistent."""
    count = len(state["labels"])
    labels = tidy_labels(state["labels"], count, None)
    table = pd.DataFrame({column["name"]: _column(column, count) for column in state["columns"]})
    encoding = Encoding.from_state(state["encoding"], table)
    engine, width = Factorization.from_state(state["engine"]), len(encoding.sources)
    factors = checked(state["factors"], np.float32, count, engine.item_factors_.shape[1])
    scatter = Scatter(
        checked(state["scatter"]["loadings"], np.float32, width, None),
        checked(state["scatter"]["noise"], np.float32, width),
    )
    centroids = {}
    for entry in state["centroids"]:
        means = checked(entry["means"], np.float32, None, width)
        centroids[entry["condition"]] = Centroids(
            means, checked(entry["shares"], float, len(means))
        )
    scales = [scatter.noise, *(group.shares for group in centroids.values())]
    parts = list(map(str, state["parts"]))
    if (
        centroids.keys() != first_spellings(labels).keys()
        or len(engine.items_) != width + len(parts)
        or not (parts and centroids and scatter.loadings.size)
        or not all(scale.min() > 0 for scale in scales)
    ):
        raise InputError("its centroids do not fit its table")
    saved = dict(state["calibration"])
    usual = {str(name): positive("a usual loss", loss) for name, loss in saved.pop("usual")}
    calibration = Calibration(
        usual, **{name: positive(name, value) for name, value in saved.items()}
    )
    return Joint(table, labels, encoding, engine, parts, factors, scatter, centroids, calibration)


def _column_state(column: pd.Series) -> State:
    if column.dtype != "category":
        return {"values": column.to_numpy()}
    return {
        "values": column.cat.codes.to_numpy(np.int32),
        "categories": column.cat.categories.tolist(),
    }


def _column(state: State, count: int) -> np.ndarray | pd.Categorical:
    if "categories" not in state:
        return checked(state["values"], float, count, missing=True)
    return pd.Categorical.from_codes(checked(state["values"], np.int32, count), state["categories"])
