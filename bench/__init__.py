"""Measures cfdiag's accuracy and speed. Run each from the project's root: `python -m bench.plant`.

Without real recordings or peers, a benchmark runs on simulated input and says what it left out.
"""
