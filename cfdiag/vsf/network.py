"""Defines the `VSFBP` estimator, which checks its input and runs the stages of training."""

import math
import os
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from cfdiag import modelfile
from cfdiag.errors import BadDataError, InputError, positive, whole
from cfdiag.estimator import Estimator
from cfdiag.labels import label_key
from cfdiag.vsf import supervised
from cfdiag.vsf.filtering import learn_filters
from cfdiag.vsf.inputs import UNLABELLED, as_labels, as_spectra, encode
from cfdiag.vsf.supervised import affine, soft_absolute

KIND = "VSFBP"
MAX_WEIGHTS = 50_000_000  # L-BFGS keeps about 20 float32 copies: 4 GB


class VSFBP(Estimator):
    """Variant sparse filtering with back-propagation: features and classes from spectra.

    A spectrum x has the features `sqrt((Wx + b)² + ε)`, which a softmax layer classifies.
    Training has three stages, each by L-BFGS:

    1. Sparse filtering learns W from all spectra, labelled or not.
    2. Softmax regression with weight decay learns the classes from the labelled ones.
    3. Back-propagation fine-tunes W, b and the softmax layer together.

    Args:
        n_features: how many features to learn.
        variant: the l1, l3 and l2 norms of variant sparse filtering. False is the classic kind.
        fine_tune: whether to run the third stage.
        iterations: the most L-BFGS iterations of the first stage.
        tuning_iterations: the most L-BFGS iterations of the third stage.
        weight_decay: λ, on the softmax weights.
        anchor: how firmly fine-tuning holds W and b near the first stage's. 0 frees them.
        power: the exponent of each spectral line. Below 1, a few peaks dominate less.
        normalize: whether each spectrum is then scaled to unit length, which hides sensor gain.
            `power=1, normalize=False` takes spectra as they are, as the paper does.
        random_state: seeds the first W.

    Attributes:
        classes_: the labels, sorted.
        filters_: (n_features, lines + 1): W, with b as its last column.
        softmax_: (classes, n_features + 1): the softmax weights, and their biases.
        costs_: the first stage's cost, at its start and after each iteration.
    """

    _kind = "classifier"

    def __init__(
        self,
        n_features: int = 500,
        *,
        variant: bool = True,
        fine_tune: bool = True,
        iterations: int = 50,
        tuning_iterations: int = 50,
        weight_decay: float = 1e-5,
        anchor: float = 3e-4,
        power: float = 0.5,
        normalize: bool = True,
        random_state: int | np.random.Generator | None = None,
    ) -> None:
        self.n_features = n_features
        self.variant = variant
        self.fine_tune = fine_tune
        self.iterations = iterations
        self.tuning_iterations = tuning_iterations
        self.weight_decay = weight_decay
        self.anchor = anchor
        self.power = power
        self.normalize = normalize
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn from magnitude spectra, one a row. A label of None marks an unlabelled one.

        All-zero spectra are left out. With no labels at all, only `transform` can follow.
        """
        self._check_settings()
        spectra = as_spectra(X)
        labels = as_labels(y, len(spectra))
        nonzero = np.flatnonzero(spectra.any(axis=1))
        if not len(nonzero):
            raise BadDataError(f"none of the {len(spectra)} spectra has a line above zero")
        if self.n_features * spectra.shape[1] > MAX_WEIGHTS:
            raise InputError(
                f"{self.n_features:,} features of {spectra.shape[1]:,} lines are more than "
                f"{MAX_WEIGHTS:,} weights; pool the lines or lower n_features"
            )
        classes, targets = encode([labels[row] for row in nonzero])
        power = float(self.power)
        peak = None if self.normalize else float(np.abs(spectra).max())
        inputs = _prepare(spectra, power, peak)[nonzero]

        filters, costs = self._learn_filters(inputs)
        softmax = np.zeros((len(classes), self.n_features + 1), np.float32)
        if len(classes) > 1:
            labelled = targets != UNLABELLED
            inputs = inputs[labelled]
            filters, softmax = self._learn_classes(inputs, targets[labelled], filters)
        self._set_fit(classes, filters, softmax, np.array(costs), power, peak)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Compute each spectrum's features, float32 (n, n_features), whatever the other rows."""
        return self._features(self._checked_spectra(X)).astype(np.float32)

    def fit_transform(self, X: ArrayLike, y: Any = None) -> np.ndarray:
        """Fit the network, and return the features of the same spectra."""
        return self.fit(X, y).transform(X)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each of `classes_`. An all-zero spectrum is an error."""
        spectra = self._checked_spectra(X)
        if not len(self.classes_):
            raise InputError("this VSFBP was fitted without labels; fit it with some to predict")
        all_zero = np.flatnonzero(~spectra.any(axis=1))
        if len(all_zero):
            raise BadDataError(f"spectrum {all_zero[0]} is all zeros; check its sensor")
        return softmax(affine(self.softmax_, self._features(spectra)).astype(float), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the likeliest class of each spectrum."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: ArrayLike, y: Any) -> float:
        """Return the share of the labelled spectra that `predict` gets right."""
        predicted = self.predict(X)
        right = [
            guess == label or label_key(guess) == label_key(label)
            for guess, label in zip(predicted.tolist(), as_labels(y, len(predicted)), strict=True)
            if label is not None
        ]
        if not right:
            raise InputError("no spectrum has a label to score against")
        return float(np.mean(right))

    def state(self) -> modelfile.State:
        """Return the settings and the fit, as `modelfile` stores them."""
        self._require_fitted()
        seed = self.random_state if isinstance(self.random_state, Integral) else None
        return {
            "settings": {**self.get_params(), "random_state": seed},
            "classes": self.classes_.tolist(),
            "filters": self.filters_,
            "softmax": self.softmax_,
            "costs": self.costs_,
            "power": self._power,
            "peak": self._peak,
        }

    @classmethod
    def from_state(cls, state: modelfile.State) -> Self:
        """Rebuild the fitted network from its `state`."""
        classes = np.array(as_labels(state["classes"], len(state["classes"])))
        filters = modelfile.checked(state["filters"], np.float32, None, None)
        network = cls(**state["settings"])
        network._set_fit(
            classes,
            filters,
            modelfile.checked(state["softmax"], np.float32, len(classes), len(filters) + 1),
            modelfile.checked(state["costs"], np.float64, None),
            positive("power", state["power"]),
            None if state["peak"] is None else positive("peak", state["peak"]),
        )
        return network

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `cfdiag.load` opens."""
        modelfile.write(path, KIND, self.state())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags

    def _learn_filters(self, inputs: np.ndarray) -> tuple[np.ndarray, list[float]]:
        try:
            rng = np.random.default_rng(self.random_state)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"random_state is {self.random_state!r}; give a whole number from 0"
            ) from error
        start = rng.standard_normal((self.n_features, inputs.shape[1]), np.float32)
        weights, costs = learn_filters(inputs, start, bool(self.variant), self.iterations)
        # The cost leaves each filter's scale free. This one gives feature vectors a length near 1,
        # so that one weight decay suits all data.
        mean_squares = np.square(soft_absolute(inputs @ weights.T)).mean(axis=0)
        weights /= np.sqrt(self.n_features * mean_squares)[:, None]
        return np.pad(weights, [(0, 0), (0, 1)]), costs

    def _learn_classes(
        self, inputs: np.ndarray, targets: np.ndarray, filters: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        decay, anchor = float(self.weight_decay), float(self.anchor)
        features = soft_absolute(affine(filters, inputs))
        layers = filters, supervised.learn_softmax(features, targets, decay)[0]
        if self.fine_tune:
            steps = self.tuning_iterations
            layers, _ = supervised.fine_tune(inputs, targets, layers, decay, anchor, steps)
        return layers

    def _set_fit(
        self,
        classes: np.ndarray,
        filters: np.ndarray,
        softmax: np.ndarray,
        costs: np.ndarray,
        power: float,
        peak: float | None,
    ) -> None:
        self.classes_, self.filters_, self.softmax_, self.costs_ = classes, filters, softmax, costs
        self.n_features_in_ = filters.shape[1] - 1
        self._power, self._peak = power, peak

    def _checked_spectra(self, X: ArrayLike) -> np.ndarray:
        self._require_fitted()
        spectra = as_spectra(X)
        if spectra.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {spectra.shape[1]} features, but VSFBP is expecting "
                f"{self.n_features_in_} features as input: give as many lines as it was fitted on"
            )
        return spectra

    def _features(self, spectra: np.ndarray) -> np.ndarray:
        """Compute features in float64, since float32 rounding would depend on the batch size."""
        with np.errstate(over="ignore", invalid="ignore"):
            inputs = _prepare(spectra, self._power, self._peak).astype(np.float64)
            features = soft_absolute(affine(self.filters_, inputs))
        if not features.max(initial=0) < np.finfo(np.float32).max:
            raise BadDataError("a spectrum is far larger than any in training; check its unit")
        return features

    def _check_settings(self) -> None:
        for name, least in ("n_features", 1), ("iterations", 0), ("tuning_iterations", 0):
            whole(name, getattr(self, name), least)
        for name in "weight_decay", "anchor":
            value = getattr(self, name)
            if not isinstance(value, int | float | np.number) or not 0 <= value < math.inf:
                raise InputError(f"{name} is {value!r}; give a number from 0")
        positive("power", self.power)


def _prepare(spectra: np.ndarray, power: float, peak: float | None) -> np.ndarray:
    """Make the network's float32 inputs, relative to `peak`, or of unit length without one."""
    magnitudes = np.abs(spectra, order="C")
    # Dividing by a peak first keeps any finite spectrum within float32.
    magnitudes /= peak or _nonzero_divisor(magnitudes.max(axis=1, keepdims=True))
    inputs = magnitudes.astype(np.float32, copy=False)
    inputs **= power
    if peak is None:
        inputs /= _nonzero_divisor(np.sqrt(np.vecdot(inputs, inputs)))[:, None]
    return np.negative(inputs, out=inputs, where=spectra < 0)


def _nonzero_divisor(scales: np.ndarray) -> np.ndarray:
    return np.where(scales > 0, scales, 1)
