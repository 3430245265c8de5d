"""Runs the command line for `python -m cfdiag`."""

from cfdiag.cli import main

if __name__ == "__main__":
    main()
