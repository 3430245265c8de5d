"""Checks labels and severity grades, and maps each label to the condition that it names."""

import math
import re
import warnings
from collections.abc import Iterable, Mapping, Set
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.errors import InputError, InputWarning
from cfdiag.labels import label_key

Label = str | int | float | bool
_MIN_LETTERS_FOR_TYPO = 5


def parts_of(label: object) -> list[str]:
    """Split a compound label such as `inner+outer`. A label such as `A+` has one part."""
    parts = [part.strip() for part in str(label).split("+")]
    return parts if all(parts) else [str(label).strip()]


@lru_cache(maxsize=2**14, typed=True)
def condition_key(label: object) -> str:
    """Return a key that ignores how a label is spelt, and the order of a compound's parts."""
    if isinstance(label, float) and label.is_integer():
        label = int(label)  # pandas turns whole numbers into floats beside a missing one
    return "+".join(sorted({label_key(part) for part in parts_of(label)}))


def conditions_of(labels: Iterable[Label | None]) -> list[str | None]:
    return [None if label is None else condition_key(label) for label in labels]


def tidy_labels(
    labels: Iterable[Any] | None, count: int, healthy: object, sample: str = "recording"
) -> list[Label | None]:
    """Return one label for each sample: text without outer spaces, a number, or None."""
    tidy: list[Label | None] = []
    for label in _one_per_sample("labels", labels, count, sample):
        label = label.item() if isinstance(label, np.generic) else label
        label = (label.strip() or None) if isinstance(label, str) else label
        if not pd.api.types.is_scalar(label) or not (pd.isna(label) or isinstance(label, Label)):
            raise InputError(f"the label {label!r} is not text or a number")
        if isinstance(label, float) and math.isinf(label):
            raise InputError(f"the label {label} is not text or a finite number")
        tidy.append(None if pd.isna(label) else label)
    for label in set(tidy):
        parts = parts_of(condition_key(label))
        if len(parts) > 1 and condition_key(healthy) in parts:
            raise InputError(f"the label {label!r} joins the healthy condition to a fault")
    return tidy


def first_spellings(labels: Iterable[Label | None]) -> dict[str, Label]:
    """Map each condition to the first spelling of it among the labels."""
    distinct = dict.fromkeys(label for label in labels if label is not None)
    return {condition_key(label): label for label in reversed(distinct)}


def share_right(
    predicted: np.ndarray, labels: Any, healthy: object, sample: str = "recording"
) -> float:
    """Return the accuracy over the samples that have a label."""
    named = conditions_of(predicted.tolist())
    truth = conditions_of(tidy_labels(labels, len(named), healthy, sample))
    if not any(truth):
        raise InputError(f"no {sample} has a label to be scored against")
    return float(np.mean([a == b for a, b in zip(named, truth, strict=True) if b is not None]))


def tidy_grades(grades: Iterable[Any] | None, count: int) -> list[float]:
    """Return one severity for each recording, with NaN where none was given."""
    if grades is None:
        return [math.nan] * count
    tidy = []
    for grade in _one_per_sample("severity grades", grades, count):
        try:
            tidy.append(math.nan if pd.isna(grade) else float(grade))
        except (TypeError, ValueError):
            tidy.append(math.inf)
        if math.isinf(tidy[-1]):
            raise InputError(f"the severity {grade!r} is not a number; grade on a numeric scale")
    return tidy


def _one_per_sample(what: str, values: Any, count: int, sample: str = "recording") -> list[Any]:
    if hasattr(values, "__array__") and not isinstance(values, pd.Series):
        values = np.atleast_1d(np.asarray(values))
        values = values[:, 0] if values.shape[1:] == (1,) else values
    if count == 1 and isinstance(values, Label):
        values = [values]
    if not isinstance(values, Iterable) or isinstance(values, str | Set | Mapping):
        raise InputError(f"{what} is {repr(values)[:80]}; give a list with one for each {sample}")
    values = list(values)
    if len(values) != count:
        raise InputError(f"there are {len(values)} {what} for {count} {sample}s; give one each")
    return values


def bare_key(label: object) -> str:
    """Return a label's key without punctuation or spaces."""
    return re.sub(r"[^\w+]|_", "", condition_key(label))


def warn_of_typos(new: Iterable[Label | None], known: Iterable[Label]) -> None:
    """Warn about each new label that looks like a misspelling of another."""
    others = first_spellings(known)
    for condition, label in reversed(first_spellings(new).items()):
        if condition in others or not isinstance(label, str):
            continue
        if meant := next(
            (other for other in others.values() if _is_likely_typo(label, str(other))), None
        ):
            message = f"the labels {label!r} and {meant!r} are taught as two conditions"
            warnings.warn(f"{message}; if one is a typo, correct it", InputWarning, stacklevel=3)
        others[condition] = label


def _is_likely_typo(label: str, other: str) -> bool:
    """Say whether two labels differ only in punctuation, or by one letter of a long word.

    Numbers must agree: `ball 007` is not a typo for `ball 014`.
    """
    words, other_words = (
        re.findall(r"[^\W\d_]+|\d+|\+", condition_key(text)) for text in (label, other)
    )
    if "".join(words) == "".join(other_words):
        return True
    if len(words) != len(other_words):
        return False
    (first, second), *more = [(a, b) for a, b in zip(words, other_words, strict=True) if a != b]
    is_word = first.isalpha() and max(len(first), len(second)) >= _MIN_LETTERS_FOR_TYPO
    return not more and is_word and bool(_single_deletions(first) & _single_deletions(second))


def _single_deletions(word: str) -> set[str]:
    return {word[:at] + word[at + 1 :] for at in range(len(word) + 1)}
