"""Implements the collaborative-filtering paper's method as it is described, for comparison."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from cfdiag.cases import (
    Label,
    conditions_of,
    first_spellings,
    share_right,
    sorted_classes,
    tidy_labels,
)
from cfdiag.columns.packets import packet_energies
from cfdiag.errors import BadDataError, InputError
from cfdiag.estimator import Estimator
from cfdiag.factor import Factorization
from cfdiag.recording import Recording

_VALIDATION_EVERY = 4  # The paper validates on one labelled sample in four.
Layout = tuple[float | None, int]  # This is the sampling rate, if known, and the channel count.


class PaperDiagnoser(Estimator):
    """Names conditions from wavelet-packet energy shares alone. For real work, use `Diagnoser`.

    A recording is one row of ratings: its share of energy in each band, then 1 for its condition
    and `absent` for the others. Rows to diagnose join that matrix with their conditions missing,
    and it is factorized from a random start, without biases. The highest rating is the answer.

    Args:
        ranks: the values of k to choose from.
        regularizations: the values of λ to choose from, as `Factorization` means them.
        joint: factorize again with the new rows inside, as the paper does, so that an answer
            depends a little on the rest of its batch. False folds them into the fitted factors.
        wavelet: an orthogonal PyWavelets wavelet.
        level: gives `2**level` bands a channel.
        absent: the rating of a condition that a labelled row does not have.
        epochs: passes of gradient descent in each factorization.
        random_state: seeds the validation split and the factors.

    Attributes:
        classes_: the labels, sorted. A compound is a class of its own.
        grid_: validation accuracy, k by λ.
        rank_, regularization_: the best pair, or the first of equals.
        ratings_: the training rows of the joint matrix, with named columns.
    """

    _kind = "classifier"

    def __init__(
        self,
        *,
        ranks: Sequence[int] = (4, 8, 16, 24, 32),
        regularizations: Sequence[float] = (0.01, 0.003, 0.001, 0.0003, 0.0001),
        joint: bool = True,
        wavelet: str = "db2",
        level: int = 5,
        absent: float = 0.01,
        epochs: int = 1000,
        random_state: int | None = 0,
    ) -> None:
        self.ranks = ranks
        self.regularizations = regularizations
        self.joint = joint
        self.wavelet = wavelet
        self.level = level
        self.absent = absent
        self.epochs = epochs
        self.random_state = random_state

    def fit(self, recordings: Any, labels: Any, validation: tuple[Any, Any] | None = None) -> Self:
        """Choose k and λ, and learn from `recordings`, or from an array with one signal a row.

        `validation` is the recordings and labels to choose on. Without it, a quarter of each
        condition serves, and is learned from afterwards. A label of None is unlabelled.
        """
        if not isinstance(self.absent, int | float) or not 0 <= self.absent < 1:
            raise InputError(f"absent is {self.absent!r}; give a number from 0 to below 1")
        shares, layout = self._shares(recordings)
        taught = tidy_labels(labels, len(shares), None)
        labelled, classes = sorted_classes(first_spellings(taught))
        if len(classes) < 2:
            raise InputError(f"the labels name {len(classes)} conditions; give at least two")
        truth = _class_indices(taught, classes)
        states = np.where(truth[:, None] == np.arange(len(classes)), 1, self.absent)
        states = np.where(truth[:, None] < 0, np.nan, states)
        matrix = np.hstack([shares, states], dtype=np.float32)

        if validation is None:
            held = self._validation_rows(truth)
            grid = self._search(matrix[~held], shares[held], truth[held])
        else:
            held_shares, _ = self._shares(validation[0], layout)
            held_truth = _class_indices(tidy_labels(validation[1], len(held_shares), None), classes)
            grid = self._search(matrix, held_shares, held_truth)
        row, column = divmod(int(grid.to_numpy().argmax()), grid.shape[1])
        rank, regularization = int(grid.index[row]), float(grid.columns[column])
        self._factors = self._factorize(matrix, rank, regularization)
        self._layout = layout
        self.rank_, self.regularization_, self.grid_ = rank, regularization, grid
        self.classes_ = labelled
        bands = product(range(layout[1]), range(2**self.level))
        names = [f"channel {channel} band {band}" for channel, band in bands]
        self.ratings_ = pd.DataFrame(matrix, columns=[*names, *labelled.tolist()])
        return self

    def predict_ratings(self, recordings: Any) -> pd.DataFrame:
        """Predict the rating of each condition, with one row for each recording."""
        self._require_fitted()
        shares, _ = self._shares(recordings, self._layout)
        matrix = self.ratings_.to_numpy()
        if self.joint:
            ratings = self._rate_jointly(matrix, shares, self.rank_, self.regularization_)
        else:
            ratings = _fold_in(self._factors, matrix, shares)
        return pd.DataFrame(ratings, columns=self.classes_)

    def predict(self, recordings: Any) -> np.ndarray:
        """Return the condition with the highest rating."""
        best = self.predict_ratings(recordings).to_numpy().argmax(axis=1)
        return self.classes_[best]

    def score(self, recordings: Any, labels: Any) -> float:
        """Return the share of the labelled recordings that `predict` gets right."""
        return share_right(self.predict(recordings), labels, None)

    def _shares(self, recordings: Any, layout: Layout | None = None) -> tuple[np.ndarray, Layout]:
        """Return each recording's normalized energies, and the layout that they all share."""
        rows = []
        for number, item in enumerate([recordings] if _is_single(recordings) else recordings):
            is_recording = isinstance(item, Recording)
            recording = item if is_recording else Recording(item, rate=1)
            name = recording.name or f"recording {number}"
            its_layout = recording.rate if is_recording else None, recording.signal.shape[1]
            layout = layout or its_layout
            if its_layout != layout:
                raise InputError(
                    f"{name} has {_describe(its_layout)}, and others {_describe(layout)}; "
                    "the paper's method needs them alike, so resample it or use Diagnoser"
                )
            rows.append(self._energy_shares(recording.signal, name))
        if layout is None or not rows:
            raise InputError("there are no recordings; give at least one")
        return np.array(rows), layout

    def _energy_shares(self, signal: np.ndarray, name: str) -> np.ndarray:
        if len(signal) < 2 or not np.isfinite(signal).all() or not np.ptp(signal, axis=0).all():
            raise BadDataError(f"{name} is empty or constant, or holds NaN or infinity")
        centred = signal.T - signal.mean(axis=0)[:, None]  # An offset would fill the first band.
        centred /= np.abs(centred).max(axis=1, keepdims=True)
        energies = packet_energies(centred, self.wavelet, self.level)
        if len(signal) < energies.shape[1]:
            raise BadDataError(f"{name} has {len(signal)} samples: fewer than there are bands")
        return (energies / energies.sum(axis=1, keepdims=True)).ravel()

    def _validation_rows(self, truth: np.ndarray) -> np.ndarray:
        rng = np.random.default_rng(self.random_state)
        held = np.zeros(len(truth), bool)
        for place in range(truth.max() + 1):
            rows = rng.permutation(np.flatnonzero(truth == place))
            # Starting at 1 always leaves a row to train on.
            held[rows[1::_VALIDATION_EVERY]] = True
        return held

    def _search(self, matrix: np.ndarray, shares: np.ndarray, truth: np.ndarray) -> pd.DataFrame:
        if not (truth >= 0).any():
            raise InputError(
                "nothing is left to choose k and λ on; give two recordings a condition"
            )
        ranks = pd.Index(np.ravel(self.ranks), name="k").unique()
        regularizations = pd.Index(np.ravel(self.regularizations), name="λ").unique()
        if ranks.empty or regularizations.empty:
            raise InputError("ranks or regularizations is empty; give at least one of each")

        def accuracy(rank: int, regularization: float) -> float:
            if self.joint:
                ratings = self._rate_jointly(matrix, shares, rank, regularization)
            else:
                ratings = _fold_in(self._factorize(matrix, rank, regularization), matrix, shares)
            return float((ratings.argmax(axis=1) == truth)[truth >= 0].mean())

        scores = [[accuracy(rank, value) for value in regularizations] for rank in ranks]
        return pd.DataFrame(scores, ranks, regularizations)

    def _factorize(self, matrix: np.ndarray, rank: int, regularization: float) -> Factorization:
        return Factorization(
            rank=rank,
            epochs=self.epochs,
            regularization=regularization,
            biases=False,
            init="random",
            tolerance=0,  # At a small λ, the loss levels off long before the factors do.
            random_state=self.random_state,
        ).fit(matrix)

    def _rate_jointly(
        self, matrix: np.ndarray, shares: np.ndarray, rank: int, regularization: float
    ) -> np.ndarray:
        factors = self._factorize(
            np.vstack([matrix, _with_conditions_missing(shares, matrix)]), rank, regularization
        )
        return factors.user_factors_[len(matrix) :] @ factors.item_factors_[shares.shape[1] :].T


def _fold_in(factors: Factorization, matrix: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return factors.complete(_with_conditions_missing(shares, matrix))[:, shares.shape[1] :]


def _with_conditions_missing(shares: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return np.pad(shares, [(0, 0), (0, matrix.shape[1] - shares.shape[1])], constant_values=np.nan)


def _is_single(recordings: Any) -> bool:
    return isinstance(recordings, Recording) or not isinstance(recordings, Iterable)


def _class_indices(labels: list[Label | None], classes: list[str]) -> np.ndarray:
    """Return each label's index in `classes`: -1 if it is missing, and past the end if untaught."""
    indices = {condition: index for index, condition in enumerate(classes)}
    return np.array(
        [indices.get(key, len(indices)) if key else -1 for key in conditions_of(labels)]
    )


def _describe(layout: Layout) -> str:
    rate, channels = layout
    return f"{channels} channel(s) at " + (f"{rate:g} Hz" if rate else "no stated rate")
