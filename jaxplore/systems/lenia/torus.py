"""Geometry on the torus that a world lives on."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Float, PRNGKeyArray, Real, UInt8

from jaxplore.core import draws
from jaxplore.core.outcome import last_frame


def wrap(offset: Float[Array, " n"], side: int) -> Float[Array, " n"]:
    """An offset along an axis, taken the short way round."""
    return (offset + side / 2) % side - side / 2


def distance_from_origin(height: int, width: int) -> Float[Array, "height width"]:
    """Each cell's distance from cell (0, 0)."""
    y, x = (wrap(jnp.arange(side, dtype=jnp.float32), side) for side in (height, width))
    return jnp.sqrt(y[:, None] ** 2 + x[None, :] ** 2)


def centre_of_mass(world: Float[Array, "height width"]) -> Float[Array, "2"]:
    """Row and column of the circular mean of the mass."""

    def circular_mean(profile: Array) -> Array:
        turn = 2 * jnp.pi / len(profile)
        angle = turn * jnp.arange(len(profile), dtype=jnp.float32)
        mean = jnp.arctan2(jnp.sum(profile * jnp.sin(angle)), jnp.sum(profile * jnp.cos(angle)))
        return mean / turn % len(profile)

    return jnp.stack([circular_mean(world.sum(axis=1)), circular_mean(world.sum(axis=0))])


def centred(
    image: Real[Array, "*frames height width channels"],
) -> Real[Array, "*frames height width channels"]:
    """The image rolled by whole cells, so that its centre of mass lies in the middle.

    All frames of a video are rolled as its last is, so that motion still shows.
    """
    world = last_frame(image).sum(axis=-1, dtype=jnp.float32)
    centre = jnp.round(centre_of_mass(world)).astype(jnp.int32)
    return jnp.roll(image, jnp.array(world.shape) // 2 - centre, axis=(-3, -2))


def trimmed(
    image: UInt8[np.ndarray, "height width channels"],
) -> UInt8[np.ndarray, "rows columns channels"]:
    """Crop an image on the torus to one piece, without its widest empty band along each axis."""
    for axis in (0, 1):
        side, used = image.shape[axis], np.flatnonzero(image.any(axis=(1 - axis, 2)))
        if not len(used):
            return image[:1, :1]
        gaps = np.diff(used, prepend=used[-1] - side)
        kept = used[gaps.argmax()] + np.arange(side - gaps.max() + 1)
        image = image.take(kept, axis, mode="wrap")
    return image


def augment(
    key: PRNGKeyArray, image: Float[Array, "side side channels"]
) -> Float[Array, "side side channels"]:
    """The augmentation of the HOLMES authors, as one bilinear warp of the torus.

    A shift of up to half the side (probability 0.6 an axis), a rotation of up to 20° (0.6), a zoom
    of 1 to 2 about the centre (0.6), and a flip (0.2 an axis).
    """
    side = len(image)
    coins, amounts = draws.uniform(key, 2, 6)
    shift = jnp.where(coins[:2] < 0.6, jnp.round((amounts[:2] - 0.5) * side), 0)
    angle = jnp.where(coins[2] < 0.6, jnp.deg2rad(40 * amounts[2] - 20), 0)
    zoom = jnp.where(coins[3] < 0.6, 1 + amounts[3], 1)
    flip = jnp.where(coins[4:] < 0.2, -1, 1).astype(jnp.float32)

    middle = (side - 1) / 2
    offsets = (jnp.arange(side, dtype=jnp.float32) - middle) / zoom
    y, x = flip[0] * offsets[:, None], flip[1] * offsets[None, :]
    source = [
        jnp.cos(angle) * y - jnp.sin(angle) * x + middle + shift[0],
        jnp.sin(angle) * y + jnp.cos(angle) * x + middle + shift[1],
    ]
    return jax.vmap(lambda plane: map_coordinates(plane, source, 1, mode="wrap"), 2, 2)(image)
