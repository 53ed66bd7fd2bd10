"""Nearest neighbours, a chunk of the points at a time."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from jaxplore.core import draws
from jaxplore.core.control import put, take
from jaxplore.core.hardware import Hardware

T = TypeVar("T")

_PAIRS_AT_ONCE = 2**24


def points_together(queries: int, hardware: Hardware, on_cpu: int) -> int:
    """How many points to compare with the queries at once. An accelerator usually takes all."""
    return max(_PAIRS_AT_ONCE // queries, on_cpu) if hardware.wide else on_cpu


def nearest(
    key: PRNGKeyArray,
    queries: Float[Array, "queries axes"],
    query_groups: Int[Array, " queries"],
    points: Float[Array, "points axes"],
    point_groups: Int[Array, " points"],
    count: Int[Array, ""],
    chunk: int = 512,
) -> Int[Array, " queries"]:
    """Find each query's nearest point in its group, among the first `count`; −1 if there is none.

    Ties are broken at random. Distances are float32 sums of squared differences: the faster form
    by a matrix product cancels badly for close points, and accelerators round it further.
    Memory follows `queries × chunk`, and time follows `count`.
    """
    chunk = min(chunk, len(points))
    query_key, point_key = jax.random.split(key)
    # XOR of two random words gives each query a random order of the points, without a draw for
    # every pair.
    query_words = jax.random.bits(query_key, (len(queries), 1), jnp.uint32)
    point_words = jax.random.bits(point_key, (len(points),), jnp.uint32)

    def search(index: Array, best: tuple[Array, ...]) -> tuple[Array, ...]:
        rows = jnp.minimum(index * chunk, len(points) - chunk) + jnp.arange(chunk, dtype=jnp.int32)
        distance = jnp.sum((queries[:, :, None] - points[rows].T[None]) ** 2, axis=1)
        eligible = (rows < count)[None] & (point_groups[rows][None] == query_groups[:, None])
        distance = jnp.where(eligible, distance, jnp.inf)
        return _better(distance, (query_words ^ point_words[rows][None]) | 1, rows, best)

    distance, _, row = _over_chunks(search, _no_best(len(queries)), count, chunk, len(points))
    return jnp.where(jnp.isfinite(distance), row, -1)


def nearest_of_many(
    key: PRNGKeyArray,
    queries: Float[Array, "queries axes"],
    query_groups: Int[Array, " queries"],
    read: Callable[[Array, int], tuple[Array, Array]],
    capacity: int,
    count: Int[Array, ""],
    chunk: int = 512,
) -> Int[Array, " queries"]:
    """`nearest` on a CPU, for a large archive. `read(start, size)` gives points and their groups.

    For short codes, breaking ties costs more than the distances do. So a first pass finds only how
    near each chunk comes to each query, and a second looks into the nearest chunks.
    """
    size, chunks = len(queries), -(-capacity // chunk)
    query_key, point_key = jax.random.split(key)
    query_words = jax.random.bits(query_key, (size,), jnp.uint32)

    def chunk_at(index: Array) -> tuple[Array, Array, Array]:
        start = jnp.minimum(index * chunk, capacity - chunk)
        rows, (points, groups) = start + jnp.arange(chunk, dtype=jnp.int32), read(start, chunk)
        return rows, points, jnp.where(rows < count, groups, -1)

    def screen(index: Array, least: Array) -> Array:
        _, points, groups = chunk_at(index)
        distance = jnp.sum((queries[:, :, None] - points.T[None]) ** 2, axis=1)
        distance = jnp.where(groups[None] == query_groups[:, None], distance, jnp.inf)
        return least.at[index].set(distance.min(axis=1))

    unseen = jnp.full((chunks, size), jnp.inf, jnp.float32)
    least = lax.fori_loop(jnp.int32(0), -(-count // chunk), screen, unseen)
    is_open = jnp.isfinite(least) & (least == least.min(axis=0, keepdims=True))
    (pairs,) = jnp.nonzero(is_open.ravel(), size=is_open.size)

    def settle(turn: Array, best: tuple[Array, ...]) -> tuple[Array, ...]:
        index, query = jnp.divmod(pairs[turn].astype(jnp.int32), size)
        rows, points, groups = chunk_at(index)
        distance = jnp.sum((queries[query, None] - points) ** 2, axis=1)
        distance = jnp.where(groups == query_groups[query], distance, jnp.inf)
        words = (query_words[query] ^ draws.words_at(point_key, rows)) | 1
        better = _better(distance[None], words[None], rows, take(best, query[None]))
        return put(best, query[None], better)

    best = lax.fori_loop(jnp.int32(0), is_open.sum(dtype=jnp.int32), settle, _no_best(size))
    return jnp.where(jnp.isfinite(best[0]), best[2], -1)


def _no_best(queries: int) -> tuple[Array, ...]:
    """The initial best match of each query: its distance, its tie-breaking word, and its row."""
    return tuple(
        jnp.full(queries, *start) for start in ((jnp.inf, "float32"), (0, "uint32"), (0, "int32"))
    )


def _better(
    distance: Float[Array, "queries rows"],
    words: UInt32[Array, "queries rows"],
    rows: Int[Array, " rows"],
    best: tuple[Array, ...],
) -> tuple[Array, ...]:
    least = distance.min(axis=1)
    tie_break = jnp.where(distance == least[:, None], words, 0)
    found = least, tie_break.max(axis=1), rows[tie_break.argmax(axis=1)]
    better = (least < best[0]) | ((least == best[0]) & (found[1] > best[1]))
    return tuple(jnp.where(better, new, old) for new, old in zip(found, best, strict=True))


def smallest_distances(
    query: Float[Array, " axes"],
    points: Float[Array, "axes points"],
    count: Int[Array, ""],
    how_many: int,
    chunk: int = 1024,
) -> Float[Array, " how_many"]:
    """The sorted distances to the `how_many` nearest of the first `count` points.

    If there are too few points, the rest are infinite.

    The points are columns, so that vector lanes run along them. Precision is as in `nearest`.
    """
    chunk = min(chunk, points.shape[1])

    def search(index: Array, best: Array) -> Array:
        start = jnp.minimum(index * chunk, points.shape[1] - chunk)
        part = lax.dynamic_slice_in_dim(points, start, chunk, axis=1)
        columns = start + jnp.arange(chunk, dtype=jnp.int32)
        unseen = (columns >= index * chunk) & (columns < count)
        closeness = jnp.where(unseen, -jnp.sum((part - query[:, None]) ** 2, axis=0), -jnp.inf)
        return lax.top_k(jnp.concatenate([best, closeness]), how_many)[0]

    nothing = jnp.full(how_many, -jnp.inf, jnp.result_type(query, points))
    return jnp.sqrt(-_over_chunks(search, nothing, count, chunk, points.shape[1]))


def _over_chunks(
    search: Callable[[Array, T], T], best: T, count: Int[Array, ""], chunk: int, points: int
) -> T:
    """Search the chunks that hold the first `count` points. A single chunk needs no loop."""
    if chunk == points:
        return search(jnp.int32(0), best)
    return lax.fori_loop(jnp.int32(0), -(-count // chunk), search, best)
