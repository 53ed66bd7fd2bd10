"""A small hand-defined space for pictures of matter that keeps its mass."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Shaped

from jaxplore.core.outcome import last_frame, unpack

_OCCUPIED, _TINY = 0.1, 1e-6


def morphology(observation: Shaped[ArrayLike, "*frames side side channels"]) -> Float[Array, "8"]:
    """Area, density, outline, peaks, spread, elongation, hollowness and lopsidedness.

    The first four are the share of cells above 0.1, their mean, the share of them that border on
    an empty one, and the number of local maxima among them. The others are moments of the distance
    from the centre of mass, in sides of the picture: its root mean square, the difference of its
    two principal variances over their sum, its mean over its root mean square, and its skew.
    """
    world = unpack(last_frame(observation)).mean(axis=-1)
    is_occupied = world > _OCCUPIED
    cells = jnp.maximum(is_occupied.sum(dtype=jnp.float32), 1)
    lowest = lax.reduce_window(world, jnp.inf, lax.min, (3, 3), (1, 1), "SAME")
    highest = lax.reduce_window(world, -jnp.inf, lax.max, (5, 5), (1, 1), "SAME")
    outline, peaks = is_occupied & (lowest <= _OCCUPIED), is_occupied & (world == highest)

    weights, axis = world / (world.sum() + _TINY), jnp.arange(len(world), dtype=jnp.float32)
    places = lax.complex(*jnp.meshgrid(axis, axis)) / len(world)
    offsets = places - jnp.sum(weights * places)
    distances = jnp.abs(offsets)
    spread = jnp.sqrt(jnp.sum(weights * distances**2)) + _TINY
    return jnp.stack(
        [
            is_occupied.mean(dtype=jnp.float32),
            world.sum(where=is_occupied) / cells,
            outline.sum(dtype=jnp.float32) / cells,
            peaks.sum(dtype=jnp.float32),
            spread,
            jnp.abs(jnp.sum(weights * offsets**2)) / spread**2,
            jnp.sum(weights * distances) / spread,
            jnp.abs(jnp.sum(weights * offsets * distances**2)) / spread**3,
        ]
    )
