"""Turns recordings into verdicts, through `Diagnoser` and `Stream`. See docs/how-it-works.md."""

from cfdiag.diagnosis.day_one import pretrained
from cfdiag.diagnosis.diagnoser import Diagnoser, fitted_model
from cfdiag.diagnosis.examination import Examination
from cfdiag.diagnosis.explanation import Explainer, Explanation
from cfdiag.diagnosis.intake import Intake, bad_data, windows_kept
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.priorities import ACT, OK, PLAN, PRIORITIES, WATCH
from cfdiag.diagnosis.quality import Quality, channel_quality
from cfdiag.diagnosis.results import joined, joint_frame, verdict_frame
from cfdiag.diagnosis.stream import Stream
from cfdiag.diagnosis.table import diagnosed, verdict_table
from cfdiag.diagnosis.verdicts import (
    BAD_DATA,
    FAULT,
    NORMAL,
    UNEXPLAINED,
    UNKNOWN,
    VERDICTS,
    sounds_healthy,
)
from cfdiag.diagnosis.work import Progress, as_recordings, in_runs, run_by_run, select

__all__ = [
    "ACT",
    "BAD_DATA",
    "FAULT",
    "NORMAL",
    "OK",
    "PLAN",
    "PRIORITIES",
    "UNEXPLAINED",
    "UNKNOWN",
    "VERDICTS",
    "WATCH",
    "Diagnoser",
    "Examination",
    "Explainer",
    "Explanation",
    "Intake",
    "Knowledge",
    "Progress",
    "Quality",
    "Stream",
    "as_recordings",
    "bad_data",
    "channel_quality",
    "diagnosed",
    "fitted_model",
    "in_runs",
    "joined",
    "joint_frame",
    "pretrained",
    "run_by_run",
    "select",
    "sounds_healthy",
    "verdict_frame",
    "verdict_table",
    "windows_kept",
]  # fmt: skip
