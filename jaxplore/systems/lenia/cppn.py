"""The recurrent CPPN that draws an initial world, with the mutations of NEAT on fixed-size arrays.

Node 0 is the output, and the others are places for hidden nodes. A link's source is one of the four
inputs, or a node: column `INPUTS + n` is node `n`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxplore.core import draws

INPUTS = 4
NODES = 8
MAX_WEIGHT = 3.0
PASSES = 4

_LINKS = (NODES, INPUTS + NODES)
_IS_SELF_LINK = np.eye(*_LINKS, k=INPUTS, dtype=bool)


class CPPN(NamedTuple):
    """A compositional pattern-producing network. Links are indexed `[target node, source]`."""

    weights: Array
    linked: Array
    """Which links exist."""
    enabled: Array
    """Which of the existing links carry a signal."""
    alive: Array
    """Which nodes exist."""
    gaussian: Array
    """Whether each node's activation is the Gaussian, rather than the sigmoid."""


def draw(cppn: CPPN, size: int) -> Float[Array, "size size"]:
    """The world `1 − |output|` over `(1, y, x, √(x² + y²))`, with x and y spanning [−2, 2]."""
    y, x = jnp.meshgrid(*2 * [jnp.linspace(-2, 2, size, dtype=jnp.float32)], indexing="ij")
    inputs = jnp.stack([jnp.ones_like(x), y, x, jnp.sqrt(x**2 + y**2)]).reshape(INPUTS, -1)
    weights = jnp.where(cppn.linked & cppn.enabled, cppn.weights, 0)
    drive = jnp.matmul(weights[:, :INPUTS], inputs, precision="highest")
    values = _activate(drive, cppn.gaussian)
    for remaining in reversed(range(PASSES - 1)):
        needed = slice(None if remaining else 1)  # only the output of the last pass is read
        recurrent = jnp.matmul(weights[needed, INPUTS:], values, precision="highest")
        values = _activate(drive[needed] + recurrent, cppn.gaussian[needed])
    return 1 - jnp.abs(values[0]).reshape(size, size)


def _activate(
    z: Float[Array, "nodes cells"], gaussian: Bool[Array, " nodes"]
) -> Float[Array, "nodes cells"]:
    """`2·exp(−(2.5z)²) − 1` or `2·sigmoid(5z) − 1`, at the price of one exponential."""
    power = jnp.exp(jnp.where(gaussian[:, None], -((2.5 * z) ** 2), -5 * z))
    return 2 * jnp.where(gaussian[:, None], power, 1 / (1 + power)) - 1


def sample(key: PRNGKeyArray) -> CPPN:
    """Draw a CPPN with one hidden node.

    It has 7 of the 11 possible links that do not run from the output back to that node.
    """
    link_key, weight_key, activation_key = jax.random.split(key, 3)
    possible = np.zeros(_LINKS, bool)
    possible[:2, :INPUTS] = True
    possible[[0, 0, 1], [INPUTS, INPUTS + 1, INPUTS + 1]] = True
    chosen = jnp.argsort(draws.uniform(link_key, int(possible.sum()))) < 7
    linked = jnp.zeros(_LINKS, bool).at[possible].set(chosen)
    return CPPN(
        weights=jnp.where(linked, _new_weights(weight_key), 0),
        linked=linked,
        enabled=linked,
        alive=jnp.arange(NODES) < 2,
        gaussian=draws.uniform(activation_key, NODES) < 0.5,
    )


def mutate(key: PRNGKeyArray, cppn: CPPN) -> CPPN:
    """Perhaps change the structure, then perturb what there is."""
    changes = ((0.02, add_node), (0.02, delete_node), (0.05, add_link), (0.01, delete_link))
    coin_key, perturb_key, *keys = jax.random.split(key, 2 + len(changes))
    coins = draws.uniform(coin_key, len(changes))
    for coin, change_key, (probability, change) in zip(coins, keys, changes, strict=True):
        cppn = optax.tree.where(coin < probability, change(change_key, cppn), cppn)
    return perturb(perturb_key, cppn)


def add_node(key: PRNGKeyArray, cppn: CPPN) -> CPPN:
    """Split a link: disable it, and put a node in its way with weight 1 in and its weight out."""
    link_key, activation_key = jax.random.split(key)
    old = _choose(link_key, cppn.linked)
    node = jnp.arange(NODES) == jnp.argmin(cppn.alive)
    inward = node[:, None] & old.any(axis=0)[None]
    outward = old.any(axis=1)[:, None] & jnp.pad(node, (INPUTS, 0))[None]
    weight = jnp.sum(cppn.weights, where=old)
    split = CPPN(
        weights=jnp.where(outward, weight, jnp.where(inward, 1, cppn.weights)),
        linked=cppn.linked | inward | outward,
        enabled=cppn.enabled & ~old | inward | outward,
        alive=cppn.alive | node,
        gaussian=jnp.where(node, draws.uniform(activation_key) < 0.5, cppn.gaussian),
    )
    return optax.tree.where(cppn.linked.any() & ~cppn.alive.all(), split, cppn)


def delete_node(key: PRNGKeyArray, cppn: CPPN) -> CPPN:
    """Remove a hidden node and its links."""
    alive = cppn.alive & ~_choose(key, cppn.alive & (np.arange(NODES) > 0))
    return _keep_links(cppn._replace(alive=alive), _possible_links(alive))


def add_link(key: PRNGKeyArray, cppn: CPPN) -> CPPN:
    """Join a source and a node that have no link yet."""
    link_key, weight_key = jax.random.split(key)
    free = _possible_links(cppn.alive) & ~cppn.linked
    new = _choose(link_key, free)
    return cppn._replace(
        weights=jnp.where(new, _new_weights(weight_key), cppn.weights),
        linked=cppn.linked | new,
        enabled=cppn.enabled | new,
    )


def delete_link(key: PRNGKeyArray, cppn: CPPN) -> CPPN:
    """Remove a link."""
    return _keep_links(cppn, cppn.linked & ~_choose(key, cppn.linked))


def perturb(key: PRNGKeyArray, cppn: CPPN) -> CPPN:
    """Nudge or redraw some weights, and redraw some enabled flags and activations."""
    link_key, node_key, noise_key, weight_key = jax.random.split(key, 4)
    weight_coin, flag_coin, new_flag = draws.uniform(link_key, 3, *_LINKS)
    activation_coin, new_activation = draws.uniform(node_key, 2, NODES)
    nudged = cppn.weights + draws.normal(noise_key, *_LINKS)
    weights = jnp.select(
        [weight_coin < 0.05, weight_coin < 0.05 + 0.01],
        [jnp.clip(nudged, -MAX_WEIGHT, MAX_WEIGHT), _new_weights(weight_key)],
        cppn.weights,
    )
    perturbed = cppn._replace(
        weights=weights,
        enabled=jnp.where(flag_coin < 0.02, new_flag < 0.5, cppn.enabled),
        gaussian=jnp.where(activation_coin < 0.1, new_activation < 0.5, cppn.gaussian),
    )
    return _keep_links(perturbed, cppn.linked)


def _new_weights(key: PRNGKeyArray) -> Float[Array, "nodes sources"]:
    spread = np.where(_IS_SELF_LINK, 0.5, 0.4).astype(np.float32)
    return jnp.clip(spread * draws.normal(key, *_LINKS), -MAX_WEIGHT, MAX_WEIGHT)


def _possible_links(alive: Bool[Array, " nodes"]) -> Bool[Array, "nodes sources"]:
    return alive[:, None] & jnp.concatenate([jnp.ones(INPUTS, bool), alive])[None, :]


def _keep_links(cppn: CPPN, kept: Bool[Array, "nodes sources"]) -> CPPN:
    return cppn._replace(
        weights=jnp.where(kept, cppn.weights, 0),
        linked=cppn.linked & kept,
        enabled=cppn.enabled & kept,
    )


def _choose(key: PRNGKeyArray, allowed: Bool[Array, "*shape"]) -> Bool[Array, "*shape"]:
    """A mask of one allowed entry, drawn uniformly. It is empty if none is allowed.

    On a GPU, setting an entry by a mask fuses into a kernel, whereas an index would need a scatter.
    """
    sort_keys = jnp.where(allowed, draws.uniform(key, *allowed.shape), -1)
    return allowed & (jnp.arange(allowed.size) == sort_keys.argmax()).reshape(allowed.shape)
