"""From a stored observation to a network's input."""

import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

from jaxplore.core.outcome import Spec
from jaxplore.core.settings import JaxploreError


def check_poolable(spec: Spec, side: int) -> None:
    """Refuse observations that `pool` cannot bring to `side`."""
    if not spec.is_image:
        raise JaxploreError(
            f"a learned space needs images of shape (height, width, channels), not {spec.shape}"
        )
    height, width, _ = spec.shape
    if height % side or width % side:
        raise JaxploreError(
            f"the size of the observations must be a multiple of input_size ({side}, {2 * side}, "
            f"...) for the VAE to halve them, not {height}×{width}"
        )


def pool(
    stored: UInt8[Array, "height width colours"], side: int
) -> Float[Array, "side side colours"]:
    """The means of equal blocks of a stored image, in [0, 1]."""
    height, width, colours = stored.shape
    rows = stored.reshape(side, -1, width * colours).sum(axis=1, dtype=jnp.int32)
    sums = rows.reshape(side, side, -1, colours).sum(axis=2, dtype=jnp.int32)
    return sums.astype(jnp.float32) / (255 * (height // side) * (width // side))


def as_input(
    stored: UInt8[Array, "height width colours"], side: int
) -> Float[Array, "colours side side"]:
    """Pooled, and with its channels first."""
    return pool(stored, side).transpose(2, 0, 1)
