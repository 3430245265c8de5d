"""Writes the report page, and draws plots on Matplotlib axes."""

from cfdiag.report.mailed import write_report
from cfdiag.report.plots.models import plot_confusion, plot_factor_map, plot_joint_matrix, plot_loss
from cfdiag.report.plots.recordings import (
    plot_envelope_spectrum,
    plot_ratings,
    plot_spectrum,
    plot_trend,
    plot_waveform,
)

__all__ = [
    "plot_confusion",
    "plot_envelope_spectrum",
    "plot_factor_map",
    "plot_joint_matrix",
    "plot_loss",
    "plot_ratings",
    "plot_spectrum",
    "plot_trend",
    "plot_waveform",
    "write_report",
]
