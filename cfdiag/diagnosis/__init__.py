"""From rating columns to verdicts. docs/how-it-works.md follows the same path."""
