"""What the flat robot worlds share: layout in memory, bounds of policies, and pictures."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Float

T = TypeVar("T")
Bounds = tuple[int | float, int | float]

IMAGE_SIDE = 64
MAX_WEIGHT = 5.0
MUTATION_NOISE = 0.05
CHUNK = 256


def population_last(simulate: Callable[[Any], T]) -> Callable[[Any], T]:
    """Make `vmap` put its axis last, for a function that works with any trailing axes.

    `vmap` puts it first, which leaves a CPU's vector lanes to an axis as short as two wheels.
    """
    wrapped = custom_vmap(simulate)

    @wrapped.def_vmap
    def _(size: int, batched: list, argument: Any) -> tuple[Any, Any]:
        def to_last(array: Array, is_batched: bool) -> Array:
            array = array if is_batched else jnp.broadcast_to(array, (size, *array.shape))
            return jnp.moveaxis(array, 0, -1)

        results = wrapped(jax.tree.map(to_last, argument, batched[0]))
        first = jax.tree.map(lambda array: jnp.moveaxis(array, -1, 0), results)
        return first, jax.tree.map(lambda _: True, results)

    return wrapped


def pixel_centres(
    bounds: Bounds, side: int
) -> tuple[Float[Array, "1 side"], Float[Array, "side 1"]]:
    """x and y of a square picture, both rising with the index."""
    low, high = bounds
    centres = low + (jnp.arange(side, dtype=jnp.float32) + 0.5) * (high - low) / side
    return centres[None, :], centres[:, None]


def paint(
    image: Float[Array, "side side 3"],
    distance: Float[Array, "side side"],
    colour: tuple[int | float, ...],
    bounds: Bounds,
) -> Float[Array, "side side 3"]:
    """Colour in the shape that has this signed distance, with an edge one pixel soft."""
    pixel = (bounds[1] - bounds[0]) / len(image)
    cover = jnp.clip(0.5 - distance / pixel, 0, 1)[..., None]
    return image + cover * (jnp.array(colour, jnp.float32)[None, None] - image)
