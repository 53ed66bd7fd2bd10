import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxplore.systems.brax import MLP, Sinusoids, Trajectories
from jaxplore.systems.brax.policies import TICK, Sines

SENSED = jnp.array([1.0, -2.0, 0.5])


def test_a_sinusoid_is_clipped_and_stops():
    waves = Sines(jnp.array([0.5, 3.0, 1.0]), jnp.array([40.0, 40.0, 20.0]), jnp.float32(0.6))
    actions = [Sinusoids().act(waves, SENSED, *jnp.array([10 * TICK, u])) for u in (0.5, 0.7)]
    np.testing.assert_allclose(actions, [[0.5, 1, 0], [0, 0, 0]], atol=1e-6)


def test_a_trajectory_starts_at_zero_and_follows_its_modes():
    weights = jnp.array([[1.0, 0.0], [1.0, 1.0]])
    actions = [Trajectories(2).act(weights, SENSED, *jnp.array([0, u])) for u in (0.0, 1.0)]
    np.testing.assert_allclose(actions, np.tanh([[0, 0], [1, 1 - 1 / 2]]), atol=1e-6)


def test_the_network_equals_its_layers_by_hand():
    policy = MLP(width=4, depth=2)
    params = policy.mutate(jax.random.key(1), policy.sample(jax.random.key(0), 3, 2))
    values = np.asarray(SENSED)
    for layer in params.values():
        values = np.tanh(values @ layer["kernel"] + layer["bias"])
    np.testing.assert_allclose(policy.act(params, SENSED, *jnp.zeros(2)), values, atol=1e-6)


@pytest.mark.parametrize("policy", [Sinusoids(), Trajectories(), MLP()])
def test_a_mutant_and_its_actions_are_brought_within_their_bounds(policy):
    first = policy.sample(jax.random.key(0), 3, 8)
    last = policy.mutate(jax.random.key(1), jax.tree.map(lambda genes: 100 * genes, first))
    chex.assert_trees_all_equal_shapes_and_dtypes(first, last)
    weights = last.amplitude if isinstance(last, Sines) else last
    assert max(jnp.abs(leaf).max() for leaf in jax.tree.leaves(weights)) == 5
    assert jnp.abs(policy.act(last, SENSED, *jnp.array([0.3, 0.1]))).max() <= 1
    if isinstance(last, Sines):
        assert (last.period.max(), last.stop) == (50, 1)
