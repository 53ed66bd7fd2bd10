"""From a stored observation to a network's input: an image is pooled, and a vector is scaled."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray, Shaped

from jaxplore.core.examples import Examples
from jaxplore.core.hardware import Hardware
from jaxplore.core.outcome import Spec, unpack
from jaxplore.core.settings import JaxploreError
from jaxplore.spaces.descent import draw_rows

Input = Float[Array, "*input"]
"""A square image with its channels first, or a vector."""

_SCALE_SAMPLE = 1024


class Scale(NamedTuple):
    """The mean and the standard deviation of each entry of a vector. Images have none."""

    mean: Array
    spread: Array


def new_scale(spec: Spec) -> Scale | None:
    if spec.is_image:
        return None
    return Scale(jnp.zeros(spec.shape, jnp.float32), jnp.ones(spec.shape, jnp.float32))


def fit_scale(
    key: PRNGKeyArray, scale: Scale | None, examples: Examples, hardware: Hardware
) -> Scale | None:
    """The scale of a sample of the trainable examples, or the old one if there are none."""
    if scale is None:
        return None
    rows = draw_rows(examples.trainable.astype(jnp.float32))(key, _SCALE_SAMPLE)
    vectors = examples.read(rows, jnp.asarray, hardware)
    offsets = vectors - vectors[:1]  # so that an entry that never varies has a spread of exactly 0
    mean, spread = vectors[0] + offsets.mean(axis=0), offsets.std(axis=0)
    fitted = Scale(mean, jnp.where(spread > 0, spread, 1))
    return optax.tree.where(examples.trainable.any() & jnp.isfinite(spread).all(), fitted, scale)


def check_poolable(spec: Spec, side: int) -> None:
    """Refuse observations that `pool` should not bring to `side`."""
    if spec.periodic and (spec.shape[0] % side or spec.shape[1] % side):
        raise JaxploreError(
            f"the size of the observations must be a multiple of input_size ({side}, {2 * side}, "
            f"...) for the VAE to halve them, not {spec.shape[0]}×{spec.shape[1]}"
        )


def working_bytes(spec: Spec, side: int, channels: int) -> int:
    """About what one input needs in a gradient step, in a network with so many channels."""
    if not spec.is_image:
        return 64 * spec.shape[0]
    return side**2 * (64 * spec.shape[-1] + 16 * channels)


def pool(stored: Shaped[Array, "*shape"], side: int) -> Float[Array, "*pooled"]:
    """An image at `side`², in [0, 1]: the means of equal blocks, or else resampled. Or a vector."""
    if stored.ndim == 1:
        return stored
    height, width, colours = stored.shape
    if height % side or width % side:
        return jax.image.resize(unpack(stored), (side, side, colours), "linear").clip(0, 1)
    rows = stored.reshape(side, -1, width * colours).sum(axis=1, dtype=jnp.int32)
    sums = rows.reshape(side, side, -1, colours).sum(axis=2, dtype=jnp.int32)
    return sums.astype(jnp.float32) / (255 * (height // side) * (width // side))


def arrange(pooled: Float[Array, "*pooled"], scale: Scale | None) -> Input:
    """An image with its channels first, or a vector in standard units.

    A search goes far past what the scale was fitted on, so large values are compressed.
    """
    if scale is None:
        return pooled.transpose(2, 0, 1)
    return jnp.arcsinh((pooled - scale.mean) / scale.spread)


def as_input(stored: Shaped[Array, "*shape"], side: int, scale: Scale | None = None) -> Input:
    return arrange(pool(stored, side), scale)


def blank_input(spec: Spec, side: int) -> Input:
    return jnp.zeros((spec.shape[-1], side, side) if spec.is_image else spec.shape, jnp.float32)
