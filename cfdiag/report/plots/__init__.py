"""Draws Matplotlib plots of recordings, models and evaluations."""
