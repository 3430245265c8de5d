"""The part of a model that only `fit` and `refit` change."""

from typing import NamedTuple, Self

from cfdiag.diagnosis.calibration import Calibration
from cfdiag.diagnosis.factors import Factors, Shape
from cfdiag.diagnosis.layout import Layout
from cfdiag.diagnosis.noise import Regime
from cfdiag.errors import positive
from cfdiag.modelfile import State


class Learnt(NamedTuple):
    """What SGD and the held-out windows gave. Ingestion leaves it as it is.

    Attributes:
        near, far: calibrations at a taught speed, and at another.
        spread: the usual scaled variance of a column within an item.
        unexplained: the usual share of a held-out window that lies outside the factors.
        cold_sharpness: the sharpness for a row that matches no item.
    """

    factors: Factors
    near: Calibration
    far: Calibration
    regimes: tuple[Regime, ...]
    spread: float
    unexplained: float
    cold_sharpness: float

    def state(self) -> State:
        regimes = [regime.state() for regime in self.regimes]
        return self._asdict() | {"factors": self.factors.state(), "regimes": regimes}

    @classmethod
    def from_state(cls, state: State, layout: Layout) -> Self:
        return cls(
            Factors.from_state(state["factors"], layout.width),
            Calibration.from_state(state["near"]),
            Calibration.from_state(state["far"]),
            tuple(Regime.from_state(one, layout) for one in state["regimes"]),
            *(positive(name, state[name]) for name in cls._fields[-3:]),
        )


def shape_of(layout: Layout) -> Shape:
    return Shape(layout.weights, layout.block_of, layout.relative)
