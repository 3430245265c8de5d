"""`partial_fit`: its error against a refit, and its time."""

import numpy as np

from bench.engine import peers, ratings
from cfdiag import Factorization

ORDERS = ("random", "user", "item", "rating")


def _cut(frame, size):
    return [frame[start : start + size] for start in range(0, len(frame), size)]


def _fed(model, parts):
    for part in parts:
        model.partial_fit(part)
    return model


def streams(threads):
    """How far a stream from 0.1% of the ratings ends above one fit of them all."""
    splits = {
        "100K, first fold": (ratings.movielens_100k()[0], (1, 100, 5000)),
        "latest-small": (ratings.movielens(), (10, 450, 5000)),
        "Simulated, 1M": (ratings.simulated(20_000, 3_000, 1_000_000, True), (1000,)),
    }
    for name, (split, sizes) in splits.items():
        refit = split.error(Factorization(n_jobs=threads).fit(split.train).predict)
        row, first = {"Ratings": name, "Refit": f"{refit:.4f}"}, len(split.train) // 1000
        for order in ORDERS:
            frame = split.train
            frame = frame if order == "random" else frame.sort_values(order, kind="stable")
            errors = []
            for size in sizes if order == "random" else sizes[-2:]:
                model = Factorization(n_jobs=threads).fit(frame[:first])
                errors.append(split.error(_fed(model, _cut(frame[first:], size)).predict))
            row[f"By {order}, worst"] = f"{max(errors) - refit:+.4f}"
        yield row


def updates(threads):
    """One rating a call. The first call indexes the model's ratings."""
    for size in (1000, 500, 50_000), (10_000, 1500, 500_000), (100_000, 5000, 5_000_000):
        split = ratings.simulated(*size)
        calls = _cut(split.test[:1000], 1)
        Factorization().fit(split.train[:1000]).partial_fit(calls[0])  # compiles
        model = Factorization(n_jobs=threads).fit(split.train)
        first, *rest = (peers.timed(lambda c=call, m=model: m.partial_fit(c))[0] for call in calls)
        yield {
            "Ratings held": f"{size[2]:,}",
            "Median, µs": f"{1e6 * np.median(rest):.0f}",
            "Mean, µs": f"{1e6 * np.mean(rest):.0f}",
            "First call, ms": f"{1e3 * first:.1f}",
        }


def batches(threads):
    """Batches of 100, with every refit that they bring about, against river's single ratings."""
    if not peers.module("river.reco"):
        return
    stars = ratings.movielens_100k()[0].train
    large = ratings.simulated(20_000, 3_000, 1_000_000, True).train
    for name, frame, held in (
        ("100K, between two refits", stars, 0.85),
        ("100K, from 0.1%", stars, 0.001),
        ("Simulated 1M, between two refits", large, 0.85),
        ("Simulated 1M, from 0.1%", large, 0.001),
    ):
        first = int(held * len(frame))
        earlier, later = frame[:first], frame[first:]
        parts, runs = _cut(later, 100), []
        for _ in range(2):
            model = Factorization(n_jobs=threads).fit(earlier)
            runs.append(peers.timed(lambda m=model, p=parts: _fed(m, p))[0])
        river = peers.river(earlier, later)
        yield {
            "Stream": name,
            "river, µs a rating": f"{1e6 * river / len(later):.1f}",
            "cfdiag, µs a rating": f"{1e6 * min(runs) / len(later):.1f}",
            "Speed-up": f"{river / min(runs):.1f}x",
        }
