"""The ways in which frontier search makes a child: by mutation, or from a parent and a partner."""

import enum
from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jaxplore.core import draws


class Way(enum.IntEnum):
    """Saved runs keep a payoff for each way, in this order."""

    BLEND = 0
    """Up to half of the way to a partner on the frontier."""
    DRIFT = 1
    """Up to a quarter of the way to any discovery."""
    MUTATION = 2
    """The system's own."""
    LEAP = 3
    """Several mutations in a row."""
    SWAP = 4
    """One main part of the parameters from a partner on the frontier."""


_FURTHEST_BLEND, _FURTHEST_DRIFT, _MUTATIONS_IN_A_LEAP = 0.5, 0.25, 8


def child(
    key: PRNGKeyArray,
    way: Int[Array, ""],
    parent: PyTree,
    partner: PyTree,
    mutate: Callable[[PRNGKeyArray, PyTree], PyTree],
    clipped: Callable[[PyTree], PyTree],
) -> PyTree:
    """A child that is made in this way. A mutant stands in for a copy of its parent or partner."""
    mutation_key, part_key, share_key, coin_key = jax.random.split(key, 4)
    mutant = lax.fori_loop(
        jnp.int32(0),
        jnp.where(way == Way.LEAP, _MUTATIONS_IN_A_LEAP, 1).astype(jnp.int32),
        lambda turn, params: mutate(jax.random.fold_in(mutation_key, turn), params),
        parent,
    )
    whole: PyTree
    parts, whole = jax.tree.flatten(parent, is_leaf=lambda node: node is not parent)
    is_swapped = jnp.arange(len(parts)) == jax.random.randint(part_key, (), 0, len(parts))
    furthest = jnp.where(way == Way.DRIFT, _FURTHEST_DRIFT, _FURTHEST_BLEND)
    shares = jnp.where(way == Way.SWAP, is_swapped, furthest * draws.uniform(share_key))
    coins = draws.uniform(coin_key, len(parts))
    pieces = zip(parts, whole.flatten_up_to(partner), shares, coins, strict=True)
    mixed = clipped(whole.unflatten(_between(*piece) for piece in pieces))
    is_copy = _are_equal(mixed, parent) | _are_equal(mixed, partner)
    return optax.tree.where((way == Way.MUTATION) | (way == Way.LEAP) | is_copy, mutant, mixed)


def _between(
    parent: PyTree, partner: PyTree, share: Float[Array, ""], coin: Float[Array, ""]
) -> PyTree:
    """Floats go this share of the way. The rest go all the way, with this chance."""

    def one(old: Array, new: Array) -> Array:
        if not jnp.issubdtype(old.dtype, jnp.floating):
            return jnp.where(coin < share, new, old)
        return jnp.where(share == 1, new, old + share * (new - old)).astype(old.dtype)

    return jax.tree.map(one, parent, partner)


def _are_equal(one: PyTree, other: PyTree) -> Array:
    return jnp.stack(jax.tree.leaves(jax.tree.map(jnp.array_equal, one, other))).all()
