"""A short film of a creature, and its track."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array

from jaxplore.core.control import blank, put
from jaxplore.systems.lenia.hunt import view as views
from jaxplore.systems.lenia.hunt.breeding import as_levels
from jaxplore.systems.lenia.hunt.entries import Clip
from jaxplore.systems.lenia.hunt.view import View
from jaxplore.systems.lenia.hunt.watch import Watched
from jaxplore.systems.lenia.kernels import Kernels

_UNITS_A_PICTURE, _UNITS_A_POINT, _POINTS = 0.3, 1.0, 60
_LEAST_FIELD, _MARGIN = 3, 0.4  # in kernel radii, `R`


def clip(rule: Kernels, start: Watched, method: str, pictures: int, side: int) -> Clip:
    """Film a creature.

    The camera moves in a straight line, from where it starts to where it ends.
    """
    # The track goes on from the film, in the same loop, so that the windows are compiled once.
    gaps = np.array([_UNITS_A_PICTURE] * pictures + [_UNITS_A_POINT] * _POINTS, np.float32)
    counts = jnp.maximum(jnp.round(gaps * rule.time_scale), 1).astype(jnp.int32)

    def look(
        carry: tuple[View, View], turn: tuple[Array, Array]
    ) -> tuple[tuple[View, View], Array]:
        (view, seen), (index, count) = carry, turn
        seen = put(seen, index, view)  # past the last picture, this sets nothing
        view = views.followed(view, rule, start.stencils, count, method, False)
        return (view, seen), view.position

    first, turns = (start.view, blank(start.view, pictures)), (jnp.arange(len(gaps)), counts)
    (_, seen), positions = lax.scan(look, first, turns)
    track, size = positions[pictures - 1 :], start.view.world.shape[-1]
    shift = seen.position[-1] - seen.position[0]
    camera = (
        seen.position[:1] + np.linspace(0, 1, pictures, dtype=np.float32)[:, None] * shift[None]
    )
    middles = seen.position - seen.centre - camera  # the views' middles, relative to the camera
    middles -= (middles.max(axis=0, keepdims=True) + middles.min(axis=0, keepdims=True)) / 2
    needed = jnp.max(2 * jnp.abs(middles).max(axis=1) + seen.extent.astype(jnp.float32))
    field = jnp.maximum(needed + _MARGIN * rule.radius, _LEAST_FIELD * rule.radius)
    offsets = np.linspace(-0.5, 0.5, side, dtype=np.float32) * field + size // 2

    def picture(world: Array, middle: Array) -> Array:
        places = jnp.meshgrid(offsets - middle[0], offsets - middle[1], indexing="ij")
        return as_levels(jnp.stack([map_coordinates(plane, places, 1) for plane in world]))

    frames = jax.vmap(picture)(seen.world, middles).transpose(0, 2, 3, 1)
    return Clip(frames, field / rule.radius, shift / rule.radius, (track - track[:1]) / rule.radius)
