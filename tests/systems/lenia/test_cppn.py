import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxplore.core.control import take
from jaxplore.systems.lenia import cppn
from jaxplore.systems.lenia.cppn import INPUTS, NODES
from tests.toys import optimised

COUNT = 2000


def keys(seed):
    return jax.random.split(jax.random.key(seed), COUNT)


def apply(change, networks, seed=1):
    return jax.device_get(jax.jit(jax.vmap(change))(keys(seed), networks))


def links(networks):
    return networks.linked.sum(axis=(1, 2))


@pytest.fixture(scope="module")
def new():
    return jax.device_get(jax.jit(jax.vmap(cppn.sample))(keys(0)))


@pytest.fixture(scope="module")
def old(new):
    """After 150 mutations."""

    def lineage(key, network):
        return jax.lax.fori_loop(
            0, 150, lambda i, n: cppn.mutate(jax.random.fold_in(key, i), n), network
        )

    return jax.device_get(optimised(jax.vmap(lineage))(keys(1), new))


def plain_draw(network, size):
    y, x = np.meshgrid(*2 * [np.linspace(-2, 2, size)], indexing="ij")
    values = [np.ones_like(x), y, x, np.hypot(x, y)] + NODES * [np.zeros_like(x)]
    for _ in range(4):
        updated = []
        for node in range(NODES):
            sources = np.flatnonzero(network.linked[node] & network.enabled[node])
            z = sum((float(network.weights[node, s]) * values[s] for s in sources), 0 * x)
            curve = (
                np.exp(-((2.5 * z) ** 2)) if network.gaussian[node] else 1 / (1 + np.exp(-5 * z))
            )
            updated.append(2 * curve - 1)
        values[INPUTS:] = updated
    return 1 - np.abs(values[INPUTS])


def test_drawing_matches_a_node_by_node_evaluation(new, old):
    draw = jax.jit(cppn.draw, static_argnums=1)
    largest = np.argsort(links(old))[-10:]
    for network in [*(take(new, i) for i in range(10)), *(take(old, i) for i in largest)]:
        np.testing.assert_allclose(draw(network, 17), plain_draw(network, 17), atol=2e-3)


def test_a_new_network_has_7_of_the_11_links(new):
    assert (links(new) == 7).all()
    assert (new.alive.sum(axis=1) == 2).all()
    shares = new.linked.mean(axis=0)
    np.testing.assert_allclose(shares[shares > 0], np.full(11, 7 / 11), atol=0.05)
    assert shares[1, INPUTS] == 0  # the output does not feed the hidden node
    assert new.weights[:, 0, 0][new.linked[:, 0, 0]].std() == pytest.approx(0.4, abs=0.03)
    assert new.weights[:, 0, INPUTS][new.linked[:, 0, INPUTS]].std() == pytest.approx(0.5, abs=0.03)


def test_adding_a_node_splits_a_link(new):
    for before, after in (
        (take(new, i), take(grown, i)) for grown in [apply(cppn.add_node, new)] for i in range(20)
    ):
        ((target, source),) = np.argwhere(before.enabled & ~after.enabled)
        assert after.alive.sum() == 3
        assert np.argwhere(after.linked & ~before.linked).tolist() == [
            [target, INPUTS + 2],
            [2, source],
        ]
        assert after.weights[2, source] == 1
        assert after.weights[target, INPUTS + 2] == before.weights[target, source]


def test_deleting_a_node_takes_its_links_and_spares_the_output(new):
    once = apply(cppn.delete_node, new)
    assert (once.alive == (np.arange(NODES) == 0)).all()
    assert not once.linked[:, 1:].any()
    np.testing.assert_array_equal(
        once.linked[:, 0], new.linked[:, 0] & (np.arange(INPUTS + NODES) <= INPUTS)
    )
    jax.tree.map(np.testing.assert_array_equal, apply(cppn.delete_node, once), once)


def test_links_are_added_and_deleted_one_at_a_time(new):
    assert (links(apply(cppn.add_link, new)) == 8).all()
    assert (links(apply(cppn.delete_link, new)) == 6).all()


def test_a_change_with_no_room_or_nothing_to_change_does_nothing(new):
    full = new._replace(alive=np.ones_like(new.alive), linked=np.ones_like(new.linked))
    bare = jax.tree.map(np.zeros_like, new)._replace(alive=new.alive)
    for change, networks in [
        (cppn.add_node, full),
        (cppn.add_link, full),
        (cppn.add_node, bare),
        (cppn.delete_link, bare),
    ]:
        jax.tree.map(np.testing.assert_array_equal, apply(change, networks), networks)


def test_mutations_come_at_their_rates(new):
    mutants = apply(cppn.mutate, new)
    nodes, kept = mutants.alive.sum(axis=1), mutants.linked & new.linked
    assert np.mean(nodes == 3) == pytest.approx(0.02, abs=0.01)
    assert np.mean(nodes == 1) == pytest.approx(0.02, abs=0.01)
    assert np.mean(links(mutants) == 8) == pytest.approx(0.05, abs=0.015)
    assert np.mean((mutants.weights != new.weights)[kept]) == pytest.approx(0.06, abs=0.007)
    assert np.mean(mutants.gaussian[:, 0] != new.gaussian[:, 0]) == pytest.approx(0.05, abs=0.015)


def test_a_long_lineage_stays_well_formed(old):
    sources = np.concatenate([np.ones((COUNT, INPUTS), bool), old.alive], axis=1)
    assert not (old.linked & ~(old.alive[:, :, None] & sources[:, None, :])).any()
    assert not (old.enabled & ~old.linked).any()
    assert old.alive[:, 0].all()
    assert old.alive.sum(axis=1).max() > 4
    assert jnp.abs(old.weights).max() == 3
