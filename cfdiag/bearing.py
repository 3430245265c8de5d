"""A rolling bearing, as the frequencies at which its defects strike."""

from dataclasses import dataclass, fields

from cfdiag.errors import positive


@dataclass(frozen=True)
class Bearing:
    """Defect frequencies in shaft orders. One that is not known may be left out.

    `bpfo` and `bpfi` are the ball-pass orders of the outer and inner race and `ftf` is the cage's.
    `bsf` is the ball's spin order: a ball defect strikes twice a spin, at `2 * bsf`.
    """

    bpfo: float | None = None
    bpfi: float | None = None
    bsf: float | None = None
    ftf: float | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            if (order := getattr(self, field.name)) is not None:
                object.__setattr__(self, field.name, positive(field.name, order))
