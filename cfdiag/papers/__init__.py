"""The published methods, as they are written, for comparison."""
