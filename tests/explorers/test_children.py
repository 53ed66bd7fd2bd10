import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxplore.explorers.children import Way, child

KEYS = jax.random.split(jax.random.key(0), 2000)
PARENT = {"a": jnp.zeros(2), "b": {"x": jnp.zeros(()), "n": jnp.int32(0)}}
PARTNER = jax.tree.map(lambda leaf: leaf + 100, PARENT)


@jax.jit
def children(way, parent=PARENT, partner=PARTNER):
    def mutate(key, params):
        return jax.tree.map(lambda leaf: leaf - 1, params)

    way = jnp.int32(way)
    return jax.vmap(lambda key: child(key, way, parent, partner, mutate, lambda x: x))(KEYS)


def rows(found):
    """The columns are a, a, n and x."""
    return np.column_stack(jax.tree.leaves(found))


@pytest.mark.parametrize(("way", "furthest"), [(Way.BLEND, 50), (Way.DRIFT, 25)])
def test_floats_go_one_share_of_the_way_and_the_rest_switch_with_that_chance(way, furthest):
    first, second, n, x = rows(children(way)).T
    np.testing.assert_array_equal([first, second], [x, x])
    np.testing.assert_allclose(np.sort(x), np.linspace(0, furthest, len(x)), atol=0.05 * furthest)
    assert set(n) == {0, 100}
    assert n.mean() == pytest.approx(furthest / 2, abs=3)


@pytest.mark.parametrize(
    ("way", "wanted"),
    [
        (Way.MUTATION, {(-1, -1, -1, -1)}),
        (Way.LEAP, {(-8, -8, -8, -8)}),
        (Way.SWAP, {(100, 100, 0, 0), (0, 0, 100, 100)}),
    ],
)
def test_the_children_of_the_other_ways(way, wanted):
    assert set(map(tuple, rows(children(way)))) == wanted


def test_a_mutant_stands_in_for_a_copy():
    for way in Way.BLEND, Way.DRIFT, Way.SWAP:
        assert (rows(children(way, PARENT, PARENT)) == -1).all()
    assert (children(Way.SWAP, jnp.zeros(2), jnp.ones(2)) == -1).all()  # it has only one part
