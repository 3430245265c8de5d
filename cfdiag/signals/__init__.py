"""What an analyst measures on a whole recording: its true speed, its impacts and its lines."""

from cfdiag.signals.analysis import FEWEST_TURNS, Analysis, analyse
from cfdiag.signals.impacts import PARTS, Comb, strike_orders
from cfdiag.signals.lines import LINES
from cfdiag.signals.overall import Overall, in_kind, overall, zone_limits
from cfdiag.signals.spectra import Spectra

__all__ = [
    "FEWEST_TURNS", "LINES", "PARTS", "Analysis", "Comb", "Overall", "Spectra", "analyse",
    "in_kind", "overall", "strike_orders", "zone_limits",
]  # fmt: skip
