"""Plots for Matplotlib: of recordings, of a model, and of an evaluation."""
