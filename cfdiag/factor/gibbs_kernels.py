"""Draws from the Gibbs sampler's conditional distributions.

The caller supplies the random numbers, so the result is the same on any number of threads. Each row
holds its factors, then its bias, then zeros up to a whole number of SIMD vectors.
"""

import numpy as np

from cfdiag.factor.simd import (
    aligned_empty,
    inverse_root,
    lane_sum,
    load,
    splat,
    splat_at,
    store,
    transpose,
)
from cfdiag.jit import kernel

LANES = 16
# Adler's overrelaxation correlates each draw negatively with the last. The distribution stays the
# same, and the chain mixes in fewer sweeps.
RELAXATION = np.float32(-0.5)
NOISE_SHARE = np.float32((1 - RELAXATION**2) ** 0.5)


@kernel(inline="always")
def _gather(other: np.ndarray, partners: np.ndarray, columns: np.ndarray) -> None:
    """Copy the partners' rows in transposed blocks of sixteen, so that a column is one vector."""
    width = other.shape[1]
    for first in range(0, len(partners), LANES):
        for lane in range(0, width, LANES):
            square = first * width + lane * LANES
            for slot in range(LANES):
                row = partners[np.uint64(min(first + slot, len(partners) - 1))]
                store(columns, square + slot * LANES, load(other, row * width + lane))
            transpose(columns, square)


@kernel(fastmath={"contract", "nsz", "arcp"})
def draw_rows(
    starts: np.ndarray,
    partners: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    other: np.ndarray,
    other_trust: np.ndarray,
    rank: int,
    precisions: np.ndarray,
    noise_precision: float,
    trust_prior: float,
    gammas: np.ndarray,
    normals: np.ndarray,
    side: np.ndarray,
    deviations: np.ndarray,
    trust: np.ndarray,
) -> float:
    """Draw each row's trust (its multiple of the noise precision), and then each of its columns.

    `deviations` are the rows minus their prior means, and `precisions` are the prior's. Returns the
    sum of the squared errors, weighted by the trust of both sides.
    """
    width, zero = other.shape[1], splat(np.float32(0))
    longest = LANES
    for row in range(len(side)):
        longest = max(longest, starts[row + 1] - starts[row] + LANES)
    columns = aligned_empty(longest * width, np.float32)
    errors, trusted = aligned_empty(longest, np.float32), aligned_empty(longest, np.float32)
    all_squares = 0.0
    for row in range(len(side)):
        start, count = starts[row], starts[row + 1] - starts[row]
        _gather(other, partners[start : start + count], columns)
        store(errors, count // LANES * LANES, zero)
        store(trusted, count // LANES * LANES, zero)
        for slot in range(np.uint64(count)):
            index = np.uint64(start) + slot
            errors[slot] = values[index]
            trusted[slot] = other_trust[np.uint32(partners[index])]
            if len(weights):
                trusted[slot] *= weights[index]

        squares = zero
        for first in range(0, count, LANES):
            block = first * width
            error = load(errors, first) - load(columns, block + rank * LANES)
            store(columns, block + rank * LANES, splat(np.float32(1)))  # the input of the bias
            for column in range(rank + 1):
                part = load(columns, block + column * LANES) * splat_at(side, row * width + column)
                error = error - part
            store(errors, first, error)
            squares = squares + load(trusted, first) * error * error
        trust[row] = gammas[row] / (trust_prior + noise_precision * lane_sum(squares) / 2)
        all_squares += trust[row] * lane_sum(squares)

        trusted_precision = np.float32(noise_precision * trust[row])
        for column in range(np.uint64(len(precisions))):
            slope = curvature = zero
            at = np.int64(column) * LANES
            for first in range(0, count, LANES):
                part = load(columns, first * width + at)
                weighted = part * load(trusted, first)
                slope = slope + weighted * load(errors, first)
                curvature = curvature + weighted * part
            variance = np.float32(1) / (
                trusted_precision * lane_sum(curvature) + precisions[column]
            )
            gradient = (
                trusted_precision * lane_sum(slope) - precisions[column] * deviations[row, column]
            )
            move = (np.float32(1) - RELAXATION) * variance * gradient
            move += NOISE_SHARE * np.sqrt(variance) * normals[row, column]
            side[row, column] += move
            deviations[row, column] += move
            for first in range(0, count, LANES):
                part = load(columns, first * width + at)
                store(errors, first, load(errors, first) - splat(move) * part)
    return all_squares


@kernel(fastmath={"contract", "nsz"})
def draw_evidence(
    starts: np.ndarray,
    rows: np.ndarray,
    shares: np.ndarray,
    row_precisions: np.ndarray,
    precisions: np.ndarray,
    normals: np.ndarray,
    evidence: np.ndarray,
    deviations: np.ndarray,
) -> None:
    """Draw the evidence vectors: what each partner adds to the prior mean of the rows it rated.

    As in SVD++, a row's prior mean is `shares[row]` times the sum of its partners' evidence.
    """
    width = evidence.shape[1]
    for source in range(len(evidence)):
        listed = rows[starts[source] : starts[source + 1]]
        for lane in range(0, width, LANES):
            slope = curvature = splat(np.float32(0))
            for row in listed:
                share = splat_at(shares, row)
                slope = slope + share * load(deviations, row * width + lane)
                curvature = curvature + share * share
            at, precision = source * width + lane, load(precisions, lane)
            root = inverse_root(load(row_precisions, lane) * curvature + precision)
            gradient = load(row_precisions, lane) * slope - precision * load(evidence, at)
            move = splat(np.float32(1) - RELAXATION) * root * gradient + splat(NOISE_SHARE) * load(
                normals, at
            )
            move = move * root
            store(evidence, at, load(evidence, at) + move)
            for row in listed:
                at = row * width + lane
                store(deviations, at, load(deviations, at) - splat_at(shares, row) * move)
