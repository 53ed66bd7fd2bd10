"""Repeating an update, and stopping early where that changes nothing."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap
from jaxtyping import Array


def last_two(
    update: Callable[..., Array], updates: int, world: Array, *constants: Any
) -> tuple[Array, Array]:
    """The last two frames after `world = update(world, *constants)`, done at least once."""

    def every_update(world: Array, constants: tuple) -> tuple[Array, Array]:
        previous = lax.fori_loop(0, updates - 1, lambda _, world: update(world, *constants), world)
        return previous, update(previous, *constants)

    @custom_vmap
    def until_settled(world: Array, constants: tuple) -> tuple[Array, Array]:
        """Equal to `every_update`, but stops once two updates bring the world back as it was."""

        def advance(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            left, _, world = carry
            previous = update(world, *constants)
            final = update(previous, *constants)
            return jnp.where(jnp.all(final == world), 0, left - 2), previous, final

        start = update(world, *constants) if updates % 2 else world
        carry = jnp.int32(updates - updates % 2), world, start
        return lax.while_loop(lambda carry: carry[0] > 0, advance, carry)[1:]

    @until_settled.def_vmap
    def _(size: int, batched: list, *arguments: Any) -> tuple[tuple[Array, Array], tuple]:
        # A batch runs as long as its slowest world, so watching for the end would only cost time.
        axes = jax.tree.map(lambda is_batched: 0 if is_batched else None, tuple(batched))
        return jax.vmap(every_update, axes, axis_size=size)(*arguments), (True, True)

    return until_settled(world, constants)
