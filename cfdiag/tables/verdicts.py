"""Gives each row of a table its verdict."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cfdiag.cases import Label, condition_key
from cfdiag.diagnosis import BAD_DATA, FAULT, NORMAL, UNKNOWN, sounds_healthy
from cfdiag.priors import SURE_OF_FAULT, SURE_OF_HEALTH
from cfdiag.tables.encoding import LARGEST
from cfdiag.tables.joint import Joint, Match, cell_counts

_MIN_CELL_SHARE_FOR_NORMAL = 0.5  # This is a share of the cells that taught rows usually have.


class Scored(NamedTuple):
    """Holds a typed table, its ratings, and how well each row fits each condition."""

    table: pd.DataFrame
    ratings: np.ndarray
    match: Match
    probabilities: np.ndarray

    @staticmethod
    def of(joint: Joint, table: pd.DataFrame, threads: int) -> "Scored":
        ratings = joint.encoding.ratings(table)
        match = joint.match(ratings, threads)
        return Scored(table, ratings, match, joint.calibration.probabilities(match.evidence))


def verdicts(joint: Joint, scored: Scored, healthy: Label) -> pd.DataFrame:
    """Call a row `normal` or `fault` only if it is like one condition, and like no other."""
    table, ratings, match, probabilities = scored
    conditions, calibration = list(joint.spellings), joint.calibration
    rows, best = np.arange(len(table)), probabilities.argmax(axis=1)
    cells, confidence = cell_counts(ratings, joint.encoding), probabilities[rows, best]
    novelty = calibration.novelty(conditions, match.losses, cells)[rows, best]
    is_healthy = np.equal(conditions, condition_key(healthy))[best]
    is_infinite = (table.select_dtypes("number").abs() > LARGEST).any(axis=1).to_numpy()
    misnamed = [sounds_healthy(condition, condition_key(healthy)) for condition in conditions]
    bad_data_reasons = {"it has no value": cells == 0, "a value is infinite": is_infinite}
    unknown_reasons = {
        "it is unlike every condition that was taught": novelty > calibration.limits(cells),
        "it could be another condition": confidence
        < np.where(is_healthy, SURE_OF_HEALTH, SURE_OF_FAULT),
        "too many of its cells are missing": is_healthy
        & (cells < _MIN_CELL_SHARE_FOR_NORMAL * calibration.cells),
        f"the model's healthy label is {healthy!r}, not this": np.array(misnamed)[best],
    }
    is_bad, is_unknown = (
        np.any(list(reasons.values()), axis=0) for reasons in (bad_data_reasons, unknown_reasons)
    )
    notes = np.select(
        [*bad_data_reasons.values(), *unknown_reasons.values()],
        [*bad_data_reasons, *unknown_reasons],
        "",
    ).astype(object)
    for at, known in joint.encoding.categories.items():
        column = table.iloc[:, at]
        for row in np.flatnonzero(column.notna() & ~column.isin(known)).tolist():
            untaught = f"{column.name} {column.iloc[row]!r} was not taught, and is left out"
            notes[row] = "; ".join(filter(None, [notes[row], untaught]))
    labels = np.array(list(joint.spellings.values()), object)[best]
    columns = {
        "verdict": np.select([is_bad, is_unknown, is_healthy], [BAD_DATA, UNKNOWN, NORMAL], FAULT),
        "condition": pd.Series(np.where(is_bad, None, labels), dtype=object),
        "confidence": np.where(is_bad, np.nan, confidence),
        "novelty": np.where(is_bad, np.nan, novelty),
        "note": notes,
    }
    return pd.DataFrame(columns).set_axis(table.index)
