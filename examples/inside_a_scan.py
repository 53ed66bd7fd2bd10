"""An explorer as one part of your own `scan`, under `vmap` over seeds, in a space of your own."""

import jax
import jax.numpy as jnp

import jaxplore as jx

JOINTS = 20


def rollout(key: jax.Array, angles: jax.Array) -> jax.Array:
    """The x and then the y of each joint of a flat arm of length 1."""
    headings = jnp.cumsum(angles)
    return jnp.concatenate([jnp.cumsum(jnp.cos(headings)), jnp.cumsum(jnp.sin(headings))]) / JOINTS


def hand(observation: jax.Array) -> jax.Array:
    """Any JAX function of an observation is a space; so is an encoder that you have trained."""
    return observation[JOINTS - 1 :: JOINTS]


arm = jx.Custom(rollout, low=[-2.0] * JOINTS, high=[2.0] * JOINTS)
explorer = jx.NoveltySearch(arm, jx.Fixed(hand), budget=10_000)


def experiment(key: jax.Array) -> jax.Array:
    """How far the hand has reached, after each generation."""

    def step(carry: tuple, key: jax.Array) -> tuple[tuple, jax.Array]:
        state, record = carry
        state, _ = explorer.step(key, state)
        reach = jnp.linalg.norm(jax.vmap(hand)(state.archive.observation), axis=1)
        record = reach.max(where=state.archive.filled, initial=record)
        return (state, record), record

    init_key, steps_key = jax.random.split(key)
    start = explorer.init(init_key), jnp.float32(0)
    return jax.lax.scan(step, start, jax.random.split(steps_key, explorer.steps))[1]


records = jax.jit(jax.vmap(experiment))(jax.random.split(jax.random.key(0), 4))
for seed, record in enumerate(records):
    print(f"seed {seed}: the hand reached {record[0]:.2f} at first, and {record[-1]:.2f} at last")
