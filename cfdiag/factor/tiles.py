"""SGD for scattered ratings, one rating at a time, with an AdaGrad step for each row.

Users are cut into tiles whose factors stay in the cache, and a tile's ratings are shuffled so that
an update seldom waits for the one before. Tiles form stripes and items form as many groups. An
epoch has that many rounds, in each of which every stripe meets a different group: threads then
share no row, and the schedule, which depends on the data alone, fixes every bit of the result.
"""

from functools import partial

import numpy as np

from cfdiag.factor.lanes import aligned_zeros, load, prefetch, splat, store, total
from cfdiag.factor.objective import BIAS_PRIOR, Side
from cfdiag.factor.pool import Map
from cfdiag.factor.problem import Problem
from cfdiag.jit import kernel

_LANES = 16
_TILE_USERS = 256  # a user's place in its tile is one byte
_BLOCK_RATINGS = 50_000  # fewer would not repay handing a block to a thread
_MOST_STRIPES = 32
_LOOK_AHEAD = 12
import os

_RATE = float(os.environ.get("RATE", 1))
_BIAS_RATE = float(os.environ.get("BRATE", 0.3))
_A0 = float(os.environ.get("A0", 4))
# The columns of a row's state. The fourth keeps rows from straddling cache lines.
_BIAS, _SQUARES, _BIAS_DECAY, _STATE_WIDTH = 0, 1, 2, 4


class TileDescent:
    """Holds each side as factors, padded with zeros to whole vectors, and a state for each row."""

    def __init__(self, problem: Problem, rng: np.random.Generator, map_: Map) -> None:
        lists, objective = problem.ratings.as_lists(), problem.objective
        self.biases, self.counts = objective.biases, problem.counts
        self.rng, self.map = rng, map_
        wanted = np.clip((lists.count / _BLOCK_RATINGS) ** 0.5, 1, _MOST_STRIPES)
        stripes = 1 << int(np.log2(wanted))
        self.tile_users = min(_TILE_USERS, -(-lists.shape[0] // (4 * stripes - 3)))
        edges = np.append(lists.starts[: -1 : self.tile_users], lists.count)
        stripe_of_tile = _even_parts(np.diff(edges), stripes)
        self.stripes = [np.flatnonzero(stripe_of_tile == stripe) for stripe in range(stripes)]

        # Where each tile's ratings of each group start, and those ratings.
        self.bounds = np.zeros((len(stripe_of_tile), stripes + 1), np.int64)
        sources = lists.items, lists.values, lists.kernel_weights
        self.tiled = np.empty(lists.count, np.uint8), *map(np.empty_like, sources)
        groups = _even_parts(self.counts[1], stripes)
        units = objective.mean, objective.scale, objective.mean_weight
        seed = rng.integers(1 << 62)
        fill = partial(_fill_tiles, lists.starts, *sources, *units, groups, seed, self.tile_users)
        map_(lambda tiles: fill(tiles, self.bounds, *self.tiled), self.stripes)

    def load(self, users: Side, items: Side, settled: bool) -> None:
        """Start from these sides. A `settled` start is disturbed less: its steps begin smaller."""
        self.rank = users.factors.shape[1]
        self.users = self._padded(users, self.counts[0], settled)
        self.items = self._padded(items, self.counts[1], settled)

    def sides(self) -> tuple[Side, Side]:
        users, items = (
            Side(factors[:, : self.rank], state[:, _BIAS])
            for factors, state in (self.users, self.items)
        )
        return users, items

    def run_epoch(self, step: float, regularization: float) -> float:
        """Visit every rating once. Returns the weighted sum of the squared errors met."""
        bias_share = _BIAS_RATE if self.biases else 0
        rates = np.float32([step * _RATE, bias_share, regularization])
        descend = partial(
            _descend, *self.tiled, *self.users, *self.items, *rates, self.tile_users, self.bounds
        )
        orders = [self.rng.permutation(tiles) for tiles in self.stripes]
        squares = 0.0
        for shift in self.rng.permutation(len(orders)):
            blocks = [(tiles, (at + shift) % len(orders)) for at, tiles in enumerate(orders)]
            squares += sum(self.map(lambda block: descend(*block), blocks))
        return squares

    def finish(self) -> None:
        """Free the tiles, to make room for the result."""
        self.tiled = ()

    def _padded(
        self, side: Side, counts: np.ndarray, settled: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        factors = aligned_zeros((len(counts), self.rank + -self.rank % _LANES), np.float32)
        factors[:, : self.rank] = side.factors
        state = aligned_zeros((len(counts), _STATE_WIDTH), np.float32)
        state[:, _BIAS] = side.biases
        state[:, _SQUARES] = _A0 + 4 * settled * counts
        state[:, _BIAS_DECAY] = BIAS_PRIOR / np.maximum(counts, 1e-6)
        return factors, state


def _even_parts(sizes: np.ndarray, parts: int) -> np.ndarray:
    """The part that each size falls in, when the run is cut into parts of about equal sum."""
    ends = np.cumsum(sizes)
    return np.minimum((ends - sizes / 2) * (parts / ends[-1]), parts - 1).astype(np.uint8)


@kernel()
def _fill_tiles(
    starts: np.ndarray,
    items: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    mean: float,
    scale: float,
    mean_weight: float,
    groups: np.ndarray,
    seed: int,
    tile_users: int,
    tiles: np.ndarray,
    bounds: np.ndarray,
    out_users: np.ndarray,
    out_items: np.ndarray,
    out_values: np.ndarray,
    out_weights: np.ndarray,
) -> None:
    """Sort each tile's ratings by item group, shuffled within it by inside-out Fisher-Yates."""
    filled = np.empty(bounds.shape[1], np.uint64)
    per_scale, half = 1 / scale, np.uint64(32)
    for tile in tiles:
        first = tile * tile_users
        last = min(first + tile_users, len(starts) - 1)
        for place in range(np.uint64(starts[first]), np.uint64(starts[last])):
            bounds[tile, groups[np.uint32(items[place])] + np.uint64(1)] += 1
        bounds[tile, 0] = starts[first]
        for part in range(len(filled) - 1):
            bounds[tile, part + 1] += bounds[tile, part]
            filled[part] = 0
        random = np.uint64(seed + tile) * np.uint64(0x9E3779B97F4A7C15)
        for user in range(first, last):
            for place in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
                item = items[place]
                group = groups[np.uint32(item)]
                base, count = np.uint64(bounds[tile, group]), filled[group]
                filled[group] = count + np.uint64(1)
                random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                end, pick = base + count, base + ((random >> half) * filled[group] >> half)
                out_users[end], out_users[pick] = out_users[pick], user - first
                out_items[end], out_items[pick] = out_items[pick], item
                out_values[end] = out_values[pick]
                out_values[pick] = (values[place] - mean) * per_scale
                if len(weights):
                    out_weights[end] = out_weights[pick]
                    out_weights[pick] = weights[place] / mean_weight


@kernel(fastmath={"contract", "nsz", "arcp"})
def _descend(
    users: np.ndarray,
    items: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    user_factors: np.ndarray,
    user_state: np.ndarray,
    item_factors: np.ndarray,
    item_state: np.ndarray,
    rate: float,
    bias_share: float,
    regularization: float,
    tile_users: int,
    bounds: np.ndarray,
    tiles: np.ndarray,
    group: int,
) -> float:
    """Update on each rating that some tiles hold of one item group."""
    width, one = user_factors.shape[1], np.float32(1)
    squares = 0.0
    for tile in tiles:
        first, end = np.uint64(tile * tile_users), np.uint64(bounds[tile, group + 1])
        for place in range(np.uint64(bounds[tile, group]), end):
            ahead = min(place + np.uint64(_LOOK_AHEAD), end - np.uint64(1))
            next_user, next_item = np.int64(first + users[ahead]), np.int64(items[ahead])
            user, item = first + users[place], np.uint32(items[place])
            p, q = np.int64(user) * width, np.int64(item) * width
            products = splat(np.float32(0))
            lane = 0
            while lane < width:
                prefetch(user_factors, next_user * width + lane)
                prefetch(item_factors, next_item * width + lane)
                products = products + load(user_factors, p + lane) * load(item_factors, q + lane)
                lane += _LANES
            user_bias, item_bias = user_state[user, _BIAS], item_state[item, _BIAS]
            error = values[place] - user_bias - item_bias - total(products)
            weight = weights[place] if len(weights) else one
            square = weight * error * error
            squares += square

            user_squares = user_state[user, _SQUARES] + weight * square
            item_squares = item_state[item, _SQUARES] + weight * square
            user_state[user, _SQUARES], item_state[item, _SQUARES] = user_squares, item_squares
            user_step = rate * weight / np.sqrt(user_squares)
            item_step = rate * weight / np.sqrt(item_squares)
            user_pull = error - regularization * user_state[user, _BIAS_DECAY] * user_bias
            item_pull = error - regularization * item_state[item, _BIAS_DECAY] * item_bias
            user_state[user, _BIAS] = user_bias + bias_share * user_step * user_pull
            item_state[item, _BIAS] = item_bias + bias_share * item_step * item_pull

            keep_p, move_p = splat(one - user_step * regularization), splat(user_step * error)
            keep_q, move_q = splat(one - item_step * regularization), splat(item_step * error)
            lane = 0
            while lane < width:
                old_p, old_q = load(user_factors, p + lane), load(item_factors, q + lane)
                store(user_factors, p + lane, keep_p * old_p + move_p * old_q)
                store(item_factors, q + lane, keep_q * old_q + move_q * old_p)
                lane += _LANES
    return squares
