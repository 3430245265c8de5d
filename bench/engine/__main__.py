"""Measures the rating engine, and prints one table for each section.

Simulated ratings replace MovieLens when CFDIAG_DATA does not hold it. A peer that is not installed
is left out.
"""

import argparse

from threadpoolctl import threadpool_limits

from bench.common import markdown_table
from bench.engine import accuracy, fitting, lists, serving, shapes, streaming

SECTIONS = {
    "scattered": (fitting.scattered, "Fitting 5 million sparse ratings"),
    "movielens": (accuracy.movielens, "Time and error of each engine"),
    "lists": (lists.lists, "Quality of ten recommendations for each user"),
    "newcomers": (lists.newcomers, "RMSE for new users, by the number of ratings they gave"),
    "intervals": (accuracy.intervals, "Held-out ratings inside the 90% intervals of `gibbs`"),
    "streams": (streaming.streams, "RMSE that `partial_fit` adds, compared with one fit"),
    "updates": (streaming.updates, "Time to add one rating"),
    "batches": (streaming.batches, "Time to learn a stream in batches of 100"),
    "dense": (fitting.dense, "Fitting a dense table of 50,000 × 128"),
    "serving": (serving.serving, "Time to fold in and to predict"),
    "memory": (shapes.memory, "Peak memory of a fit, beyond its input and its factors"),
    "shapes": (shapes.shapes, "Fitting other ranks and shapes"),
    "growth": (shapes.growth, "Time to fit as the ratings grow"),
    "diagnosis": (shapes.diagnosis, "Fitting matrices with a missing block, like the diagnoser's"),
}
UNTIMED = {"newcomers", "intervals", "streams"}  # these give the same result on any threads


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.engine", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section is called {', '.join(sorted(unknown))}")
    if min(arguments.threads) < 1:
        parser.error("--threads takes whole numbers from 1")
    import scipy.linalg  # noqa: F401  (cmfrec's BLAS must be loaded to be limited)

    for name in arguments.sections or SECTIONS:
        measure, title = SECTIONS[name]
        for threads in arguments.threads[-1:] if name in UNTIMED else arguments.threads:
            with threadpool_limits(threads):
                rows = list(measure(threads))
            on_threads = f", on {threads} thread{'s' * (threads > 1)}"
            print(f"\n## {title}{'' if name in UNTIMED else on_threads}\n")
            print(markdown_table(list(rows[0]), [row.values() for row in rows]), flush=True)


if __name__ == "__main__":
    main()
