"""Defines the colours of the page and of the plots."""

from cfdiag.diagnosis import ACT, BAD_DATA, FAULT, NORMAL, OK, PLAN, UNKNOWN, WATCH

# Each has a contrast of 4.5 on white and on the page's grey, so that text may take any of them.
SIGNAL, HEALTHY, QUIET, EVIDENCE = "#1f5fa8", "#1f7a4d", "#566170", "#c2362b"
VERDICT_COLOURS = {FAULT: EVIDENCE, UNKNOWN: "#965a00", BAD_DATA: QUIET, NORMAL: HEALTHY}
PRIORITY_COLOURS = {ACT: "#8f1424", PLAN: "#b8480a", WATCH: "#7a6700", OK: HEALTHY}
