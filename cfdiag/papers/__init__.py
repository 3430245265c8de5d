"""Implements published methods exactly as they are described, for comparison."""
