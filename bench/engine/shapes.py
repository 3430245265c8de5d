"""Measures fits of other ranks, shapes and sizes, and their memory."""

import tracemalloc
from functools import partial

import numpy as np

from bench.common import best_time
from bench.engine import ratings
from bench.engine.fitting import compare, fastest_libmf, time_and_error
from cfdiag import Factorization


def shapes(threads):
    tall = 40_000, 2_000, 2_000_000
    for name, size, rank in (
        *((f"40,000 × 2,000, 2M ratings, rank {rank}", tall, rank) for rank in (8, 50, 128)),
        ("40,000 × 2,000, 2M ratings, power law", (*tall, True), 32),
        ("Wide: 2,000 × 40,000", (2_000, 40_000, 2_000_000), 32),
        ("Tiny: 200 × 150, 5,000 ratings", (200, 150, 5_000), 32),
    ):
        split = ratings.simulated(*size)
        libmf = fastest_libmf(split, threads, 2, rank)
        yield compare(name, "LIBMF", libmf, split.csr(), split, 2, rank=rank, n_jobs=threads)


def growth(threads):
    for size in (
        (10_000, 500, 500_000),
        (100_000, 5_000, 5_000_000),
        (1_000_000, 50_000, 50_000_000),
    ):
        split = ratings.simulated(*size)
        seconds, error = time_and_error(split.csr(), split, 1, epochs=5, n_jobs=threads)
        yield {
            "Input, for five epochs": "{:,} × {:,}, {:,} ratings".format(*size),
            "Time, s": f"{seconds:.3g}",
            "Time per rating, ns": f"{1e9 * seconds / size[2]:.0f}",
            "RMSE": f"{error:.4f}",
        }


def memory(threads):
    split = ratings.simulated(100_000, 5_000, 5_000_000)
    matrix, table = split.csr(), ratings.table(50_000, 128, 0.2)[0]
    for name, given, count, weights in (
        ("CSR matrix", matrix, matrix.nnz, None),
        ("CSR matrix with weights", matrix, matrix.nnz, np.ones(matrix.nnz)),
        ("COO matrix", matrix.tocoo(), matrix.nnz, None),
        ("DataFrame", split.train, matrix.nnz, None),
        ("Array, 20% missing", table, np.isfinite(table).sum(), None),
    ):
        model = Factorization(epochs=2, n_jobs=threads)
        model.fit(given, weights=weights)  # compiling is not counted
        tracemalloc.start()
        model.fit(given, weights=weights)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        extra = peak - model.user_factors_.nbytes - model.item_factors_.nbytes
        yield {"Input": name, "Bytes per rating": f"{extra / count:.1f}"}


def diagnosis(threads):
    """Fit matrices with a few strong components, many weak ones, and a missing block."""
    rng = np.random.default_rng(0)
    strengths = np.r_[10, 5, 3, 1 / np.arange(4, 101)].astype("f")
    for users, items, rank in (
        (10, 1500, 32),
        (400, 600, 64),
        (4000, 1500, 128),
        (50_000, 2000, 256),
    ):
        full = (
            rng.standard_normal((users, 100), "f")
            * strengths
            @ rng.standard_normal((100, items), "f")
        )
        full += 0.1 * rng.standard_normal(full.shape, "f")
        block = np.s_[: users // 3, : items // 3]
        given = full.copy()
        given[block] = np.nan
        model = Factorization(rank, 3, 1e-3, biases=False, n_jobs=threads)
        large = users > 10_000
        seconds = best_time(partial(model.fit, given), 1 if large else 3, warm_up=not large)
        errors = model.user_factors_[block[0]] @ model.item_factors_[block[1]].T - full[block]
        yield {
            "Input, for three epochs": f"{users:,} × {items:,}, rank {rank}",
            "Time, ms": f"{1000 * seconds:.0f}",
            "RMSE in the missing block": f"{np.sqrt(np.mean(errors**2)):.2f}",
            "Standard deviation of the block": f"{full[block].std():.1f}",
        }
