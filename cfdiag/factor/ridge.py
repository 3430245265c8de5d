"""Solves many small ridge regressions in float64, each on some rows of one design matrix.

The ratings are appended to the design as one more column. One Gram matrix then holds both sides of
the normal equations, and the Cholesky factorization does the forward substitution too. Eight
systems are factorized at a time, one in each vector lane.
"""

import numpy as np

from cfdiag.factor.ratings import RatingArrays
from cfdiag.factor.simd import (
    aligned_empty,
    aligned_zeros,
    inverse_root,
    load,
    splat,
    splat_at,
    store,
)
from cfdiag.jit import kernel

# This share of the Gram matrix's trace picks the minimum-norm fit when a row is underdetermined.
MIN_RIDGE = 1e-12
_LANES = 8
_GATHERED = 64  # ratings whose design rows are copied side by side, to stay in the cache


def padded_design(design: np.ndarray) -> np.ndarray:
    """Copy the design to float64, padded for the ratings' column and to whole vectors."""
    columns = design.shape[1]
    padded = aligned_zeros((len(design), (columns // _LANES + 1) * _LANES), np.float64)
    padded[:, :columns] = design
    return padded


@kernel()
def _add_gram(rows: np.ndarray, count: int, width: int, gram: np.ndarray) -> None:
    """Add the lower triangle of `rows.T @ rows` to `gram`, in blocks of eight by eight."""
    for top in range(0, width, _LANES):
        for left in range(0, top + 1, _LANES):
            at = top * width + left
            s0, s1 = load(gram, at), load(gram, at + width)
            s2, s3 = load(gram, at + 2 * width), load(gram, at + 3 * width)
            s4, s5 = load(gram, at + 4 * width), load(gram, at + 5 * width)
            s6, s7 = load(gram, at + 6 * width), load(gram, at + 7 * width)
            for row in range(count):
                part, cell = load(rows, row * width + left), row * width + top
                s0, s1 = s0 + part * splat_at(rows, cell), s1 + part * splat_at(rows, cell + 1)
                s2, s3 = s2 + part * splat_at(rows, cell + 2), s3 + part * splat_at(rows, cell + 3)
                s4, s5 = s4 + part * splat_at(rows, cell + 4), s5 + part * splat_at(rows, cell + 5)
                s6, s7 = s6 + part * splat_at(rows, cell + 6), s7 + part * splat_at(rows, cell + 7)
            for line, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                store(gram, at + line * width, sums)


@kernel()
def _solve_systems(systems: np.ndarray, size: int) -> None:
    """Solve eight systems in place. Each is a packed lower triangle, and then its right side.

    The solution takes the place of the right side. The triangle is overwritten.
    """
    for column in range(size):
        pivot = column * (column + 1) // 2 * _LANES
        at, start = column * _LANES, pivot
        for row in range(column, size + 1):
            rest = load(systems, start + at)
            for inner in range(column):
                lane = inner * _LANES
                rest = rest - load(systems, start + lane) * load(systems, pivot + lane)
            if row == column:
                store(systems, pivot + at, inverse_root(rest))
            else:
                store(systems, start + at, rest * load(systems, pivot + at))
            start += (row + 1) * _LANES
    right = size * (size + 1) // 2 * _LANES
    for row in range(size - 1, -1, -1):
        start, at = row * (row + 1) // 2 * _LANES, row * _LANES
        solved = load(systems, right + at) * load(systems, start + at)
        store(systems, right + at, solved)
        for inner in range(row):
            lane = inner * _LANES
            rest = load(systems, right + lane) - solved * load(systems, start + lane)
            store(systems, right + lane, rest)


@kernel()
def solve_rows(
    starts: np.ndarray,
    ratings: RatingArrays,
    mean_weight: float,
    design: np.ndarray,
    offsets: np.ndarray,
    rank: int,
    penalty_per_rating: float,
    min_count: float,
    bias_penalty: float,
    out: np.ndarray,
) -> None:
    """Fill `out` with each row's solution. Columns from `rank` on are biases."""
    items, values, weights = ratings
    size, width = out.shape[1], design.shape[1]
    gathered = aligned_empty(_GATHERED * width, np.float64)
    gram = aligned_empty(width * width, np.float64)
    systems = aligned_empty((size + 1) * (size + 2) // 2 * _LANES, np.float64)
    for cell in range(len(systems)):
        systems[cell] = 0
    for row in range(len(out)):
        for cell in range(len(gram)):
            gram[cell] = 0
        count, total_weight = 0, 0.0
        for index in range(starts[row], starts[row + 1]):
            item, root = items[index], 1.0
            if len(weights):
                root = np.sqrt(weights[index] / mean_weight)
            total_weight += root * root
            for lane in range(0, width, _LANES):
                part = load(design, item * width + lane) * splat(root)
                store(gathered, count * width + lane, part)
            gathered[count * width + size] = root * (values[index] - offsets[item])
            count += 1
            if count == _GATHERED or index + 1 == starts[row + 1]:
                _add_gram(gathered, count, width, gram)
                count = 0

        min_ridge = 1e-100
        for line in range(size):
            min_ridge += MIN_RIDGE * gram[line * width + line]
        slot = np.uint64(row % _LANES)
        factor_penalty = penalty_per_rating * max(total_weight, min_count)
        for line in range(size + 1):
            penalty = factor_penalty if line < rank else bias_penalty
            gram[line * width + line] += max(penalty, min_ridge)
            for cell in range(np.uint64(line * width), np.uint64(line * width + line + 1)):
                systems[slot] = gram[cell]
                slot += np.uint64(_LANES)

        if row % _LANES == _LANES - 1 or row == len(out) - 1:
            _solve_systems(systems, size)
            right = size * (size + 1) // 2
            for lane in range(row % _LANES + 1):
                for line in range(size):
                    out[row - row % _LANES + lane, line] = systems[(right + line) * _LANES + lane]
