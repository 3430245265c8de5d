"""Fits the numbers in cfdiag/fitted.json, and scores them on rigs left out of the fit."""
