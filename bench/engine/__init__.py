"""Measures the rating engine against its peers: `python -m bench.engine [SECTION...]`."""
