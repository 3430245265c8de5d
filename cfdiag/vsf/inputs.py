"""Checks the spectra and labels that the network is given."""

from numbers import Real
from typing import Any

import numpy as np

from cfdiag.errors import BadDataError, InputError
from cfdiag.labels import unify_labels

UNLABELLED = -1


def as_spectra(values: Any) -> np.ndarray:
    """Convert spectra to a finite 2-D float array, without a copy if possible."""
    if hasattr(values, "toarray"):
        raise InputError("sparse spectra are not supported; give a dense array")
    try:
        spectra = np.asarray(values)
        if spectra.dtype.kind == "c":
            raise ValueError("Complex data not supported; give magnitudes, as np.abs does")
        if spectra.dtype != np.float32:
            spectra = spectra.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"spectra must be an array of real numbers: {error}") from error
    if spectra.ndim != 2 or not spectra.shape[1]:
        raise InputError(
            f"spectra have shape {spectra.shape}. Reshape your data to (spectra, lines), "
            "one spectrum a row"
        )
    broken = np.flatnonzero(~np.isfinite(spectra).all(axis=1))
    if len(broken):
        raise BadDataError(f"spectrum {broken[0]} holds NaN or infinity; leave it out")
    return spectra


def as_labels(labels: Any, count: int) -> list[Any]:
    """Return a text, a whole number or None as the label of each of `count` spectra."""
    given = np.full(count, None) if labels is None else np.asarray(labels, object)
    if given.ndim == 2 and given.shape[1] == 1:
        given = given[:, 0]
    if given.shape != (count,):
        raise InputError(f"labels have shape {given.shape}; give one for each of {count} spectra")
    plain = [None if _is_missing(label) else label for label in given]
    known = [label for label in plain if label is not None]
    if all(isinstance(label, str) for label in known):
        return unify_labels(plain)
    for label in known:
        if not isinstance(label, Real | np.bool_) or label % 1:
            raise InputError(
                f"Unknown label type: {label!r} is continuous, or mixed with other kinds; "
                "give all labels as text, or all as whole numbers"
            )
    return plain


def encode(labels: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each label's index among them or `UNLABELLED`."""
    classes = sorted(set(labels) - {None})
    indices = {label: index for index, label in enumerate(classes)}
    return np.array(classes), np.array([indices.get(label, UNLABELLED) for label in labels], int)


def _is_missing(label: Any) -> bool:
    return label is None or (not isinstance(label, str) and str(label) in ("nan", "<NA>"))
