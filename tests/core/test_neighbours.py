import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxplore.core.neighbours import nearest, nearest_of_many

search = jax.jit(nearest, static_argnames="chunk")


@pytest.mark.parametrize(("count", "chunk"), [(1000, 512), (1000, 64), (333, 100), (1000, 5000)])
def test_matches_a_float64_search_within_groups(random, count, chunk):
    # Far from the origin, where distances by a matrix product would cancel.
    queries, points = (1000 + random.random((n, 5)).astype("f4") for n in (40, 1000))
    query_groups, point_groups = random.integers(3, size=40), random.integers(3, size=1000)
    found = search(
        jax.random.key(0), queries, query_groups, points, point_groups, count, chunk=chunk
    )

    distance = np.linalg.norm(queries.astype("f8")[:, None] - points[None, :count], axis=2)
    distance[query_groups[:, None] != point_groups[None, :count]] = np.inf
    np.testing.assert_array_equal(found, distance.argmin(axis=1))


def test_a_query_whose_group_has_no_point_gets_none():
    arguments = jnp.zeros((2, 1)), jnp.array([0, 1]), jnp.zeros((3, 1)), jnp.array([0, 2, 1])
    assert search(jax.random.key(0), *arguments, 2).tolist() == [0, -1]
    assert search(jax.random.key(0), *arguments, 0).tolist() == [-1, -1]


def test_ties_are_broken_evenly_across_chunks():
    tied = [0, 1, 2, 17]
    points = jnp.ones((20, 1)).at[jnp.array(tied)].set(0)
    arguments = jnp.zeros((10, 1)), jnp.zeros(10, int), points, jnp.zeros(20, int), jnp.int32(20)
    keys = jax.random.split(jax.random.key(0), 1000)
    found = np.asarray(jax.vmap(lambda key: search(key, *arguments, chunk=8))(keys))
    np.testing.assert_allclose(np.bincount(found.ravel())[tied] / found.size, 0.25, atol=0.03)
    assert np.mean(found[:, 0] == found[:, 1]) < 0.5


@pytest.mark.parametrize("count", [0, 700, 1000])
def test_two_passes_find_the_same_rows_as_one_even_among_ties(random, count):
    queries, points = (
        random.random((40, 2), "f4"),
        jnp.array(random.integers(9, size=(1000, 2)) / 8),
    )
    query_groups, groups = random.integers(4, size=40), jnp.array(random.integers(3, size=1000))
    given = jax.random.key(3), jnp.array(queries), jnp.array(query_groups)

    def read(start, size):
        return tuple(jax.lax.dynamic_slice_in_dim(rows, start, size) for rows in (points, groups))

    found = nearest_of_many(*given, read, 1000, jnp.int32(count), chunk=64)
    np.testing.assert_array_equal(found, search(*given, points, groups, count))
    assert (found >= 0).any() == (count > 0)
