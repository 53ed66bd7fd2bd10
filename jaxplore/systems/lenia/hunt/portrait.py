"""A pattern as a learned space sees it, and the traits that need two frames close together."""

import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Float

SIDE = 64

_MARGIN = 0.75  # kernel radii
_CONTRAST = 2
_TURNING_SHARE = 0.5  # the share of the change between two frames that turning must explain

Plane = Float[Array, "side side"]


def portrait(
    now: Plane, later: Plane, heading: Array, extent: Array, radius: Array
) -> Float[Array, "64 64 2"]:
    """A picture of a pattern that heads right and fills the frame.

    A second channel shows where it changes, and how much.
    """
    field = 1.1 * extent.astype(jnp.float32) + _MARGIN * radius
    offsets = field * np.linspace(-0.5, 0.5, SIDE, dtype=np.float32)
    places = turned(offsets[None], offsets[:, None], heading) + (len(now) - 1) / 2
    planes = now, _CONTRAST * jnp.abs(later - now)
    return jnp.stack([map_coordinates(plane, list(places), 1) for plane in planes], axis=-1)


def turned(along: Array, across: Array, angle: Array) -> Float[Array, "2 height width"]:
    """The rows and columns of places that are given along a direction, and across it."""
    cosine, sine = jnp.cos(angle), jnp.sin(angle)
    return jnp.stack([along * sine + across * cosine, along * cosine - across * sine])


def intricacy(world: Float[Array, "channels side side"], gyration: Array) -> Float[Array, ""]:
    """The amount of sharp edge in the busiest channel, over that of a disc of the same gyration.

    Smooth creatures have less than 1, and a labyrinth that is frozen to the grid has 3 or more.
    """
    down, across = (jnp.sum(jnp.diff(world, axis=axis) ** 2, axis=(1, 2)) for axis in (1, 2))
    return jnp.max(down + across) / (8 * 2**0.5 * jnp.maximum(gyration, 1))


def stirring(now: Plane, then: Plane, centre: Array, time_scale: Array) -> dict[str, Array]:
    """The traits `activity` and `spin`, from a frame and the next.

    `activity` is the share of the mass that changes in a unit of time. `spin` is in turns a unit,
    and is 0 unless turning about the centre explains most of that change.
    """
    change, (down, across) = then - now, jnp.gradient(now + then)
    y, x = (jnp.arange(len(now), dtype=jnp.float32) - len(now) // 2 - at for at in centre)
    by_angle = (x[None] * down - y[:, None] * across) / 2
    match, power = jnp.sum(change * by_angle), jnp.sum(by_angle**2) + 1e-9
    is_turning = match**2 > _TURNING_SHARE * power * jnp.sum(change**2)
    return {
        "activity": time_scale * jnp.abs(change).sum() / jnp.maximum(now.sum(), 1),
        "spin": jnp.where(is_turning, time_scale * jnp.abs(match) / power / (2 * np.pi), 0),
    }
