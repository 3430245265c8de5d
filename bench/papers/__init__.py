"""Repeats both papers' experiments on the recordings that can be had. See docs/papers.md."""
