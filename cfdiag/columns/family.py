"""Defines a rating column, and the base class of every family of columns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from cfdiag.columns.windows import Windows
from cfdiag.errors import InputError
from cfdiag.modelfile import State


@dataclass(frozen=True)
class Column:
    """Describes one column in physical terms.

    Attributes:
        name: what an engineer would call the column.
        hz, order: the column's frequency in Hz or in shaft orders, if it has one.
        weight: the column's weight in the fold-in, after all columns are scaled to unit spread.
        steady: whether load barely affects the column. It is then allowed less drift than a tone.
        relative: whether the column is a log power minus a reference taken over the whole band.
            Such a column shifts when part of the band is missing.
        log: whether the column is the log of another ratio, so that a change can be given in dB.
    """

    name: str
    hz: float = math.nan
    order: float = math.nan
    weight: float = 1.0
    steady: bool = False
    relative: bool = False
    log: bool = False


class Family(ABC):
    """A family of columns. To add one, subclass this, give it a `name`, and pass it in `columns`.

    A saved model holds the name and `state()`, never code, so the subclass must be defined again
    before that model is loaded.
    """

    name: ClassVar[str]
    _by_name: ClassVar[dict[str, type["Family"]]] = {}

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            Family._by_name[cls.name] = cls

    @staticmethod
    def named(name: str) -> type["Family"]:
        if name not in Family._by_name:
            raise InputError(
                f"no column family is called {name!r}; there are {', '.join(Family._by_name)}. "
                "Define a family of your own before you use it, or load a model that has it"
            )
        return Family._by_name[name]

    @abstractmethod
    def columns(self, rate: float, top: float) -> list[Column]:
        """Describes one channel's columns, for a model at `rate` that uses up to `top` Hz."""

    @abstractmethod
    def transform(self, windows: Windows) -> np.ndarray:
        """Returns (windows, columns) of ratings, with NaN where one cannot be measured."""

    def fit(self, batches: Sequence[Windows], labels: Sequence[str | None]) -> Self:
        """Learns from training windows, with one label for each. Most families learn nothing."""
        return self

    @property
    def learns(self) -> bool:
        return type(self).fit is not Family.fit

    def state(self) -> State:
        """Returns the JSON values and numeric arrays that `from_state` needs."""
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State) -> Self:
        family: Any = cls.__new__(cls)
        vars(family).update(state)
        return family

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
