"""Fits sparse ratings by SGD, one rating at a time, with an AdaGrad step size for each row.

Users are cut into tiles whose factors fit in the cache. A tile's ratings are shuffled, so that an
update seldom waits for the one before. For threads, the tiles are divided into stripes and the
items into as many groups. In each round of an epoch every stripe works on a different group, so no
two threads share a row. The schedule depends only on the data and the seed, so the result is the
same on any number of threads.
"""

from collections.abc import Callable, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from cfdiag.factor.objective import BIAS_PRIOR, Problem, Side
from cfdiag.factor.penalty import Probe, Transforms
from cfdiag.factor.ratings import ArrayPair, RatingArrays
from cfdiag.factor.simd import (
    aligned_empty,
    aligned_zeros,
    inverse_root,
    load,
    prefetch,
    row_sums,
    splat,
    store,
)
from cfdiag.jit import kernel
from cfdiag.threads import map_all, spans

_LANES = 16
_TILE_USERS = 256  # so that a user's index within its tile fits in one byte
_BLOCK_RATINGS = 50_000  # a smaller block is not worth handing to a thread
_MAX_STRIPES = 32
_MAX_UNROLLED_VECTORS = 8
_LOOK_AHEAD = 32
_TRANSFORM_ROWS = 512  # rows transformed at a time, to stay in the cache
_ROWS_PER_TASK = 32 * _TRANSFORM_ROWS
_RATE = 1.6
_BIAS_SHARE = 0.1  # a bias's step, as a share of the factors' step
_FIRST_SQUARES = 4.0  # AdaGrad's sum starts here, which bounds the first steps
_WARM_SQUARES = 16.0  # a warm start adds this to the sum for each rating
# These are the columns of a row's state. _PENALTY is the multiple of λ for each of its ratings.
_BIAS, _SQUARES, _BIAS_DECAY, _PENALTY, _STATE_WIDTH = map(np.uint64, range(5))
# These are offsets into the kernel's work space. Each holds one value for each of sixteen ratings.
_WIDE, _WORK_SIZE = np.uint64(_LANES), 11 * _LANES
_ERROR, _WEIGHT, _SQUARE, _USER_SUM, _ITEM_SUM = np.arange(0, 5, dtype=np.uint64) * _WIDE
_USER_MOVE, _ITEM_MOVE, _USER_SHRINK, _ITEM_SHRINK, _USER_PENALTY, _ITEM_PENALTY = (
    np.arange(5, 11, dtype=np.uint64) * _WIDE
)


class TileDescent:
    """Runs the epochs. Each side is its factors, padded to whole vectors, and each row's state."""

    def __init__(self, problem: Problem, rng: np.random.Generator, threads: int) -> None:
        lists, objective = problem.ratings.as_lists(), problem.objective
        self.objective, self.counts, self.penalty_counts = (
            objective,
            problem.counts,
            problem.penalty_counts,
        )
        self.rng, self.threads = rng, threads
        wanted = np.clip((lists.count / _BLOCK_RATINGS) ** 0.5, 1, _MAX_STRIPES)
        stripes = 1 << int(np.log2(wanted))
        self.tile_users = min(_TILE_USERS, -(-lists.shape[0] // (4 * stripes - 3)))
        edges = np.append(lists.starts[: -1 : self.tile_users], lists.count)
        stripe_of_tile = _even_parts(np.diff(edges), stripes)
        self.stripes = [np.flatnonzero(stripe_of_tile == stripe) for stripe in range(stripes)]

        # `bounds[tile, group]` is where that block of ratings starts in the arrays of `tiled`.
        self.bounds = np.zeros((len(stripe_of_tile), stripes + 1), np.int64)
        self.tiled = np.empty(lists.count, np.uint8), *map(np.empty_like, lists.arrays)
        groups = _even_parts(self.counts.items, stripes)
        units = objective.mean, objective.scale, objective.mean_weight
        seed = rng.integers(1 << 62)
        fill = partial(
            _fill_tiles, lists.starts, lists.arrays, units, groups, seed, self.tile_users
        )
        map_all(lambda tiles: fill(tiles, self.bounds, self.tiled), self.stripes, threads)
        self.restore()

    def set_aside(self, count: int) -> Probe:
        """Hold out about `count` ratings, the last of each shuffled block, as the probe set."""
        shares = self.bounds * (count / self.bounds[-1, -1])
        sizes = np.diff(shares.astype(np.int64))
        self.ends = self.bounds[:, 1:] - sizes
        blocks = np.repeat(np.arange(sizes.size), sizes.ravel())
        indices = self.ends.flat[blocks] + np.arange(len(blocks)) - blocks.searchsorted(blocks)
        users, items, values, weights = self.tiled
        return Probe(
            blocks // sizes.shape[1] * self.tile_users + users[indices],
            items[indices],
            values[indices],
            weights[indices] if len(weights) else np.ones(len(indices), np.float32),
        )

    def restore(self) -> None:
        """Visit every rating from now on."""
        self.ends = self.bounds[:, 1:].copy()

    def load(self, users: Side, items: Side, is_warm: bool) -> None:
        """Start from these sides. A warm start begins with smaller steps."""
        self.rank = users.factors.shape[1]
        self.users = self._padded(users, self.counts.users, self.penalty_counts.users, is_warm)
        self.items = self._padded(items, self.counts.items, self.penalty_counts.items, is_warm)

    def transform(self, transforms: Transforms) -> None:
        def multiply(rows: np.ndarray, matrix: np.ndarray) -> None:
            for span in spans(len(rows), _TRANSFORM_ROWS):
                rows[span] = rows[span] @ matrix

        tasks = [
            (rows, matrix)
            for side, matrix in zip(self.sides(), transforms, strict=True)
            for rows in (side.factors[span] for span in spans(len(side.factors), _ROWS_PER_TASK))
        ]
        threads = min(self.threads, len(self.stripes))
        map_all(lambda task: multiply(*task), tasks, threads)

    def sides(self) -> tuple[Side, Side]:
        users, items = (
            Side(factors[:, : self.rank], state[_BIAS::_STATE_WIDTH])
            for factors, state in (self.users, self.items)
        )
        return users, items

    def run_epoch(
        self, step: float, regularization: float, shares: np.ndarray, done: float
    ) -> float:
        """Visit every rating once, and return the weighted sum of the squared errors.

        `shares` gives each factor's share of the penalty. Steps shrink as `done` rises to 1, so
        that the last epochs add little noise.
        """
        bias_share = _BIAS_SHARE if self.objective.biases else 0
        rates = tuple(map(np.float32, (step * (1 - done) * _RATE, bias_share, regularization)))
        # A tuple's length is part of its type, so each common width gets its own unrolled kernel.
        count = -(-self.rank // _LANES)
        vectors = (0,) * count if count <= _MAX_UNROLLED_VECTORS else np.zeros(count)
        padded_shares = np.ones(count * _LANES, np.float32)
        padded_shares[: self.rank] = shares
        layout = self.tile_users, self.bounds, self.ends
        descend = partial(
            _descend, self.tiled, layout, self.users, self.items, rates, padded_shares, vectors
        )
        orders = [self.rng.permutation(tiles) for tiles in self.stripes]
        rounds = [
            [(stripe, (stripe + shift) % len(orders)) for stripe in range(len(orders))]
            for shift in self.rng.permutation(len(orders)).tolist()
        ]
        return _run_rounds(
            lambda stripe, group: descend(orders[stripe], group), rounds, self.threads
        )

    def finish(self) -> None:
        """Free the tiles, to make room for the result."""
        del self.tiled

    def _padded(
        self, side: Side, counts: np.ndarray, penalty_counts: np.ndarray, is_warm: bool
    ) -> ArrayPair:
        factors = aligned_zeros((len(counts), self.rank + -self.rank % _LANES), np.float32)
        factors[:, : self.rank] = side.factors
        state = aligned_zeros((len(counts), int(_STATE_WIDTH)), np.float32)
        state[:, _BIAS] = side.biases
        state[:, _SQUARES] = _FIRST_SQUARES + _WARM_SQUARES * is_warm * counts
        state[:, _BIAS_DECAY] = _BIAS_SHARE * BIAS_PRIOR / np.maximum(penalty_counts, 1e-6)
        state[:, _PENALTY] = np.maximum(penalty_counts, 1e-6) / np.maximum(counts, 1e-6)
        return factors, state.reshape(-1)


def _run_rounds(
    descend: Callable[[int, int], float], rounds: list[list[tuple[int, int]]], threads: int
) -> float:
    """Run each round's blocks, given as (stripe, group), and add up their squared errors.

    A block waits only for the last blocks of its stripe and its group, not for a whole round.
    """
    if threads == 1 or len(rounds) == 1:
        return sum(sum(descend(*block) for block in blocks) for blocks in rounds)

    def descend_after(earlier: list[Future], stripe: int, group: int) -> float:
        for future in earlier:
            future.result()
        return descend(stripe, group)

    futures: list[list[Future]] = []
    by_group: dict[int, Future] = {}
    with ThreadPoolExecutor(min(threads, len(rounds))) as pool:
        for blocks in rounds:
            started = []
            for stripe, group in blocks:
                earlier = [futures[-1][stripe], by_group[group]] if futures else []
                by_group[group] = pool.submit(descend_after, earlier, stripe, group)
                started.append(by_group[group])
            futures.append(started)
    return sum(sum(future.result() for future in started) for started in futures)


def _even_parts(sizes: np.ndarray, parts: int) -> np.ndarray:
    """Cut a sequence into parts of about equal sum, and return the part of each element."""
    ends = np.cumsum(sizes)
    return np.minimum((ends - sizes / 2) * (parts / ends[-1]), parts - 1).astype(np.uint8)


@kernel()
def _fill_tiles(
    starts: np.ndarray,
    ratings: RatingArrays,
    units: tuple[float, float, float],
    groups: np.ndarray,
    seed: int,
    tile_users: int,
    tiles: np.ndarray,
    bounds: np.ndarray,
    tiled: tuple,
) -> None:
    """Sort each tile's ratings by item group, shuffled within it by inside-out Fisher-Yates."""
    (items, values, weights), (mean, scale, mean_weight) = ratings, units
    out_users, out_items, out_values, out_weights = tiled
    filled = np.empty(bounds.shape[1], np.uint64)
    per_scale, half = 1 / scale, np.uint64(32)
    for tile in tiles:
        first = tile * tile_users
        last = min(first + tile_users, len(starts) - 1)
        for index in range(np.uint64(starts[first]), np.uint64(starts[last])):
            bounds[tile, groups[np.uint32(items[index])] + np.uint64(1)] += 1
        bounds[tile, 0] = starts[first]
        for part in range(len(filled) - 1):
            bounds[tile, part + 1] += bounds[tile, part]
            filled[part] = 0
        random = np.uint64(seed + tile) * np.uint64(0x9E3779B97F4A7C15)
        for user in range(first, last):
            for index in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
                item = items[index]
                group = groups[np.uint32(item)]
                base, count = np.uint64(bounds[tile, group]), filled[group]
                filled[group] = count + np.uint64(1)
                random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                end, pick = base + count, base + ((random >> half) * filled[group] >> half)
                out_users[end], out_users[pick] = out_users[pick], user - first
                out_items[end], out_items[pick] = out_items[pick], item
                out_values[end] = out_values[pick]
                out_values[pick] = (values[index] - mean) * per_scale
                if len(weights):
                    out_weights[end] = out_weights[pick]
                    out_weights[pick] = weights[index] / mean_weight


@kernel(inline="always")
def _shrink(usual: Any, times: Any) -> Any:
    """Scale the usual weight decay by `times`, limited so that it cannot flip a factor's sign."""
    surplus = usual * times - usual
    return usual * times * inverse_root(splat(np.float32(1)) + surplus * surplus)


@kernel(inline="always")
def _plan_updates(
    work: np.ndarray, products: np.ndarray, lengths: np.ndarray, rate: float, regularization: float
) -> None:
    """Compute the step and the weight decay for the users and items of sixteen ratings."""
    one, half, penalty = splat(np.float32(1)), splat(np.float32(0.5)), splat(regularization)
    error, weight = load(work, _ERROR) - row_sums(products), load(work, _WEIGHT)
    square = weight * error * error
    user_step = splat(rate) * weight * inverse_root(load(work, _USER_SUM) + weight * square)
    item_step = splat(rate) * weight * inverse_root(load(work, _ITEM_SUM) + weight * square)
    # Damp the step so that it cannot overshoot the rating, however large the factors are.
    gain = (user_step + item_step) * (row_sums(lengths) * half + penalty)
    damping = inverse_root(one + gain * gain)
    store(work, _SQUARE, square)
    store(work, _USER_MOVE, user_step * damping * error)
    store(work, _ITEM_MOVE, item_step * damping * error)
    store(work, _USER_SHRINK, _shrink(user_step * penalty, load(work, _USER_PENALTY)) * damping)
    store(work, _ITEM_SHRINK, _shrink(item_step * penalty, load(work, _ITEM_PENALTY)) * damping)


@kernel(fastmath={"contract", "nsz"})
def _descend(
    tiled: tuple,
    layout: tuple[int, np.ndarray, np.ndarray],
    user_side: ArrayPair,
    item_side: ArrayPair,
    rates: tuple[float, float, float],
    shares: np.ndarray,
    vectors: Sized,
    tiles: np.ndarray,
    group: int,
) -> float:
    """Take an SGD step on each rating that these tiles hold for one item group.

    Sixteen errors are computed before their updates are applied. Their sums and square roots then
    share SIMD vectors, and the processor does not wait on one long chain of arithmetic.
    """
    (users, items, values, weights), (tile_users, bounds, ends) = tiled, layout
    (user_factors, user_state), (item_factors, item_state) = user_side, item_side
    rate, bias_share, regularization = rates
    width = len(vectors) * _LANES
    products, lengths = aligned_empty(_LANES**2, np.float32), aligned_empty(_LANES**2, np.float32)
    work = aligned_empty(_WORK_SIZE, np.float32)
    for cell in range(_LANES**2):  # a weight is 1 unless given, and idle lanes stay finite
        products[cell] = lengths[cell] = work[cell % _WORK_SIZE] = 1
    squares = 0.0
    for visit, tile in enumerate(tiles):
        first, end = np.uint32(tile * tile_users), ends[tile, group]
        # The next tile's users and ratings are fetched bit by bit while this one is worked on.
        next_tile = tiles[min(visit + 1, len(tiles) - 1)]
        fetched, distance = next_tile * tile_users, bounds[next_tile, group] - bounds[tile, group]
        rows_per_step = tile_users * _LANES // max(end - bounds[tile, group], _LANES) + 1
        for start in range(bounds[tile, group], end, _LANES):
            count = np.uint64(min(_LANES, end - start))
            for slot in range(count):
                index = np.uint64(start) + slot
                user, item = first + users[index], np.uint32(items[index])
                p, q = np.int64(user) * width, np.int64(item) * width
                u, i = np.uint64(user) * _STATE_WIDTH, np.uint64(item) * _STATE_WIDTH
                product = length = splat(np.float32(0))
                for lane in range(0, width, _LANES):
                    old_p, old_q = load(user_factors, p + lane), load(item_factors, q + lane)
                    product = product + old_p * old_q
                    length = length + (old_p * old_p + old_q * old_q)
                store(products, slot * _WIDE, product)
                store(lengths, slot * _WIDE, length)
                work[_ERROR + slot] = values[index] - user_state[u + _BIAS] - item_state[i + _BIAS]
                work[_USER_SUM + slot] = user_state[u + _SQUARES]
                work[_ITEM_SUM + slot] = item_state[i + _SQUARES]
                work[_USER_PENALTY + slot] = user_state[u + _PENALTY]
                work[_ITEM_PENALTY + slot] = item_state[i + _PENALTY]
                if len(weights):
                    work[_WEIGHT + slot] = weights[index]

            for row in range(fetched, min(fetched + rows_per_step, (next_tile + 1) * tile_users)):
                for lane in range(0, width, _LANES):
                    prefetch(user_factors, row * width + lane)
                prefetch(user_state, row * np.int64(_STATE_WIDTH))
            fetched += rows_per_step
            prefetch(users, start + distance)
            prefetch(items, start + distance)
            prefetch(values, start + distance)
            _plan_updates(work, products, lengths, rate, regularization)

            for slot in range(count):
                index = np.uint64(start) + slot
                user, item = first + users[index], np.uint32(items[index])
                p, q = np.int64(user) * width, np.int64(item) * width
                u, i = np.uint64(user) * _STATE_WIDTH, np.uint64(item) * _STATE_WIDTH
                ahead = np.uint64(min(np.int64(index) + _LOOK_AHEAD, end - 1))
                next_q = np.int64(items[ahead]) * width
                move_p, shrink_p = work[_USER_MOVE + slot], work[_USER_SHRINK + slot]
                move_q, shrink_q = work[_ITEM_MOVE + slot], work[_ITEM_SHRINK + slot]
                for lane in range(0, width, _LANES):
                    old_p, old_q = load(user_factors, p + lane), load(item_factors, q + lane)
                    prefetch(item_factors, next_q + lane)
                    share = load(shares, lane)
                    new_p = old_p + splat(move_p) * old_q - splat(shrink_p) * share * old_p
                    new_q = old_q + splat(move_q) * old_p - splat(shrink_q) * share * old_q
                    store(user_factors, p + lane, new_p)
                    store(item_factors, q + lane, new_q)
                squares += work[_SQUARE + slot]
                growth = work[_SQUARE + slot] * work[_WEIGHT + slot]
                user_state[u + _SQUARES] += growth
                item_state[i + _SQUARES] += growth
                kept = max(np.float32(1) - shrink_p * user_state[u + _BIAS_DECAY], np.float32(0))
                user_state[u + _BIAS] = kept * user_state[u + _BIAS] + bias_share * move_p
                kept = max(np.float32(1) - shrink_q * item_state[i + _BIAS_DECAY], np.float32(0))
                item_state[i + _BIAS] = kept * item_state[i + _BIAS] + bias_share * move_q
    return squares
