"""Defines every error and warning that a user can cause."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

NOT_A_WAVEFORM = (
    "and no waveform. Export the waveform; or, for a table of features, use --table or "
    "cfdiag.TableDiagnoser"
)


class Error(Exception):
    """The root of cfdiag's errors."""


class InputError(Error, ValueError):
    """A value, setting or table that cannot be used."""


class FileError(InputError):
    """A file that cannot be read or written. The message names it and the cause."""


class BadDataError(InputError):
    """A signal that no diagnosis can rest on."""


class NotFittedError(InputError, AttributeError):
    """A model was used before `fit`."""


class MissingExtraError(Error, ImportError):
    """A package is missing, or fails to import. The message names what to install."""


@contextmanager
def importing(purpose: str, requirement: str | None = None) -> Iterator[None]:
    """Blame a failed import on the installation. `requirement` is what pip takes to add it."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f"pip install {requirement or error.name}"
        raise MissingExtraError(f"{purpose} needs a further package: {remedy}") from error
    except Exception as error:  # a build for another NumPy raises ValueError; a lost DLL, OSError
        raise MissingExtraError(
            f"{purpose} needs a package that is installed but fails to import "
            f"({type(error).__name__}: {error}); upgrade or reinstall {requirement or 'it'}"
        ) from error


class BaselineWarning(UserWarning):
    """A recording that is taught as healthy does not look it."""


class InputWarning(UserWarning):
    """A heading or a value that looks mistyped, and is not used."""


def positive(name: str, value: Any) -> float:
    """`value` as a float, or an error that names it unless it is a finite number above zero."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 < number < math.inf:
        raise InputError(f"{name} is {value!r}; it must be a number above zero")
    return number


def whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """`value` as an int, or an error that names it unless it is a whole number in this range."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or not least <= int(value) <= most:
        limit = "" if most == math.inf else f" to {most:,}"
        raise InputError(f"{name} is {value!r}; give a whole number from {least}{limit}")
    return int(value)


def choice(name: str, value: Any, *choices: Any) -> None:
    """An error that names `value` unless it is one of the choices."""
    if not any(value == choice for choice in choices):
        raise InputError(f"{name} is {value!r}; give one of {', '.join(map(repr, choices))}")
