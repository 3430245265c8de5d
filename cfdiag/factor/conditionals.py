"""The Gibbs sampler's two kernels. Random numbers come drawn, so threads change no bit.

A row of a side holds its factors, then its bias, then zeros up to a whole number of vectors.
"""

import numpy as np

from cfdiag.factor.lanes import (
    aligned_empty,
    inverse_root,
    load,
    splat,
    splat_at,
    store,
    total,
    transpose,
)
from cfdiag.jit import kernel

LANES = 16
# Adler's overrelaxation: a draw leans away from the last one, which leaves its distribution as it
# is and lets the chain cover it in fewer sweeps.
LEAN = np.float32(-0.5)
FRESH = np.float32((1 - LEAN**2) ** 0.5)


@kernel(inline="always")
def _gather(other: np.ndarray, others: np.ndarray, columns: np.ndarray) -> None:
    """Copy some rows of `other` in blocks of sixteen, with a vector for each column."""
    width = other.shape[1]
    for first in range(0, len(others), LANES):
        for lane in range(0, width, LANES):
            square = first * width + lane * LANES
            for slot in range(LANES):
                row = others[np.uint64(min(first + slot, len(others) - 1))]
                store(columns, square + slot * LANES, load(other, row * width + lane))
            transpose(columns, square)


@kernel(fastmath={"contract", "nsz", "arcp"})
def draw_rows(
    starts: np.ndarray,
    others: np.ndarray,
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
    own: np.ndarray,
    deviations: np.ndarray,
    trust: np.ndarray,
) -> float:
    """Draw each row's trust, and then its columns one by one, given all else.

    `deviations` are the rows less their prior means, and `precisions` are their prior's. Returns
    the sum of the squared errors met, weighted by the trust of both sides.
    """
    width, zero = other.shape[1], splat(np.float32(0))
    longest = LANES
    for row in range(len(own)):
        longest = max(longest, starts[row + 1] - starts[row] + LANES)
    columns = aligned_empty(longest * width, np.float32)
    errors, trusted = aligned_empty(longest, np.float32), aligned_empty(longest, np.float32)
    all_squares = 0.0
    for row in range(len(own)):
        start, count = starts[row], starts[row + 1] - starts[row]
        _gather(other, others[start : start + count], columns)
        store(errors, count // LANES * LANES, zero)
        store(trusted, count // LANES * LANES, zero)
        for slot in range(np.uint64(count)):
            place = np.uint64(start) + slot
            errors[slot] = values[place]
            trusted[slot] = other_trust[np.uint32(others[place])]
            if len(weights):
                trusted[slot] *= weights[place]

        squares = zero
        for first in range(0, count, LANES):
            block = first * width
            error = load(errors, first) - load(columns, block + rank * LANES)
            store(columns, block + rank * LANES, splat(np.float32(1)))  # what the bias multiplies
            for column in range(rank + 1):
                part = load(columns, block + column * LANES) * splat_at(own, row * width + column)
                error = error - part
            store(errors, first, error)
            squares = squares + load(trusted, first) * error * error
        trust[row] = gammas[row] / (trust_prior + noise_precision * total(squares) / 2)
        all_squares += trust[row] * total(squares)

        trusted_precision = np.float32(noise_precision * trust[row])
        for column in range(np.uint64(len(precisions))):
            slope = curvature = zero
            at = np.int64(column) * LANES
            for first in range(0, count, LANES):
                part = load(columns, first * width + at)
                weighted = part * load(trusted, first)
                slope = slope + weighted * load(errors, first)
                curvature = curvature + weighted * part
            variance = np.float32(1) / (trusted_precision * total(curvature) + precisions[column])
            pull = trusted_precision * total(slope) - precisions[column] * deviations[row, column]
            move = (np.float32(1) - LEAN) * variance * pull
            move += FRESH * np.sqrt(variance) * normals[row, column]
            own[row, column] += move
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
    """Draw what each item says of the users who rated it, or each user of the items.

    A row's prior mean holds `shares[row]` of the evidence of each of its partners.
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
            pull = load(row_precisions, lane) * slope - precision * load(evidence, at)
            move = splat(np.float32(1) - LEAN) * root * pull + splat(FRESH) * load(normals, at)
            move = move * root
            store(evidence, at, load(evidence, at) + move)
            for row in listed:
                at = row * width + lane
                store(deviations, at, load(deviations, at) - splat_at(shares, row) * move)
