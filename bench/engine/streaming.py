"""Measures the time of `partial_fit`, and its error against one fit of all ratings."""

from itertools import product

import numpy as np

from bench.engine import peers, ratings
from cfdiag import Factorization

ORDERS = ("random", "user", "item", "rating")


def _batches(frame, size):
    return [frame[start : start + size] for start in range(0, len(frame), size)]


def _stream(model, parts):
    for part in parts:
        model.partial_fit(part)
    return model


def streams(threads):
    """Stream all but the first 0.1% of the ratings in several orders and batch sizes."""
    splits = {}
    if ratings.has_movielens():
        splits["MovieLens 100K, first fold"] = ratings.movielens_100k()[0], (1, 100, 5000)
        splits["MovieLens latest-small"] = ratings.movielens(), (10, 450, 5000)
    splits["Simulated 1M"] = ratings.simulated(20_000, 3_000, 1_000_000, True), (1000,)
    for name, (split, sizes) in splits.items():
        refit = split.error(Factorization(n_jobs=threads).fit(split.train).predict)
        row, first = {"Ratings": name, "RMSE of one fit": f"{refit:.4f}"}, len(split.train) // 1000
        for order in ORDERS:
            frame = split.train
            frame = frame if order == "random" else frame.sort_values(order, kind="stable")
            errors = []
            for size in sizes if order == "random" else sizes[-2:]:
                model = Factorization(n_jobs=threads).fit(frame[:first])
                errors.append(split.error(_stream(model, _batches(frame[first:], size)).predict))
            row[f"In {order} order, at worst"] = f"{max(errors) - refit:+.4f}"
        yield row


def updates(threads):
    """Add one rating in each call. The first call also indexes the model's ratings."""
    for size in (1000, 500, 50_000), (10_000, 1500, 500_000), (100_000, 5000, 5_000_000):
        split = ratings.simulated(*size)
        calls = _batches(split.test[:1000], 1)
        Factorization().fit(split.train[:1000]).partial_fit(calls[0])  # compiles
        model = Factorization(n_jobs=threads).fit(split.train)
        first, *rest = (peers.timed(lambda c=call, m=model: m.partial_fit(c))[0] for call in calls)
        yield {
            "Ratings in the model": f"{size[2]:,}",
            "Median, µs": f"{1e6 * np.median(rest):.0f}",
            "Mean, µs": f"{1e6 * np.mean(rest):.0f}",
            "First call, ms": f"{1e3 * first:.1f}",
        }


def batches(threads):
    """Time batches of 100, with the refits that they cause, against river's single ratings."""
    frames = {}
    if ratings.has_movielens():
        frames["MovieLens 100K"] = ratings.movielens_100k()[0].train
    frames["Simulated 1M"] = ratings.simulated(20_000, 3_000, 1_000_000, True).train
    for (name, frame), fitted_share in product(frames.items(), (0.85, 0.001)):
        first = int(fitted_share * len(frame))
        earlier, later = frame[:first], frame[first:]
        parts, runs = _batches(later, 100), []
        for _ in range(2):
            model = Factorization(n_jobs=threads).fit(earlier)
            runs.append(peers.timed(lambda m=model, p=parts: _stream(m, p))[0])
        row = {
            "Stream": f"{name}, after a fit of {100 * fitted_share:g}%",
            "cfdiag, µs per rating": f"{1e6 * min(runs) / len(later):.1f}",
        }
        if peers.module("river.reco"):
            river = peers.river(earlier, later)
            row["river, µs per rating"] = f"{1e6 * river / len(later):.1f}"
            row["Speed-up"] = f"{river / min(runs):.1f}x"
        yield row
