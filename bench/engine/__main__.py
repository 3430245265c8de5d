import argparse

from threadpoolctl import threadpool_limits

from bench.common import markdown_table
from bench.engine import fitting, lists, serving, shapes, stars, streaming

SECTIONS = {
    "scattered": fitting.scattered,
    "movielens": stars.movielens,
    "lists": lists.lists,
    "newcomers": lists.newcomers,
    "intervals": stars.intervals,
    "streams": streaming.streams,
    "updates": streaming.updates,
    "batches": streaming.batches,
    "dense": fitting.dense,
    "serving": serving.serving,
    "memory": shapes.memory,
    "shapes": shapes.shapes,
    "growth": shapes.growth,
    "diagnosis": shapes.diagnosis,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.engine")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(sorted(unknown))}")
    import scipy.linalg  # noqa: F401  (cmfrec's BLAS must be loaded to be limited)

    for name in arguments.sections or SECTIONS:
        for threads in arguments.threads:
            with threadpool_limits(threads):
                rows = list(SECTIONS[name](threads))
            if rows:
                print(f"\n## {name}, {threads} thread(s)\n")
                print(markdown_table(list(rows[0]), [row.values() for row in rows]), flush=True)


main()
