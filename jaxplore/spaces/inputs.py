"""From a stored observation to a network's input: an image is pooled, and a vector is scaled."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray, Shaped

from jaxplore.core.examples import Examples
from jaxplore.core.hardware import Hardware
from jaxplore.core.magnitudes import deviation
from jaxplore.core.outcome import Spec, unpack
from jaxplore.core.settings import JaxploreError
from jaxplore.spaces.descent import draw_rows

Input = Float[Array, "*input"]
"""A square image with its channels first, or a vector.

A video is an image with its frames as channels, and a trajectory is ravelled into a vector.
"""

_SCALE_SAMPLE = 1024


class Scale(NamedTuple):
    """The mean and the deviation of each entry of a vector, or channel of a float video."""

    mean: Array
    spread: Array


def new_scale(spec: Spec) -> Scale | None:
    if spec.is_packed:
        return None
    length = len(blank_input(spec, 1))
    return Scale(jnp.zeros(length, jnp.float32), jnp.ones(length, jnp.float32))


def fit_scale(
    key: PRNGKeyArray, scale: Scale | None, examples: Examples, hardware: Hardware
) -> Scale | None:
    """The scale of a sample of the trainable examples, or the old one if there are none."""
    if scale is None:
        return None
    rows = draw_rows(examples.trainable.astype(jnp.float32))(key, _SCALE_SAMPLE)
    vectors = examples.read(rows, _some_entries, hardware).reshape(-1, len(scale.mean))
    offsets = vectors - vectors[:1]  # so that an entry that never varies has a spread of exactly 0
    mean, spread = vectors[0] + offsets.mean(axis=0), deviation(offsets)
    fitted = Scale(mean, jnp.where(spread > 0, spread, 1))
    return optax.tree.where(examples.trainable.any() & jnp.isfinite(spread).all(), fitted, scale)


def _some_entries(stored: Array) -> Array:
    """Subsample a video to about 16×16 pixels. Any other observation is unchanged."""
    if stored.ndim < 4:
        return stored
    return as_one_image(stored[:, :: -(-stored.shape[1] // 16), :: -(-stored.shape[2] // 16)])


def as_one_image(
    video: Shaped[Array, "frames height width channels"],
) -> Shaped[Array, "height width frames*channels"]:
    return jnp.moveaxis(video, 0, 2).reshape(*video.shape[1:3], -1)


def check_poolable(spec: Spec, side: int) -> None:
    """Refuse periodic images whose size is no multiple of `side`.

    Resampling would spoil their edges.
    """
    if spec.particles:
        raise JaxploreError("a network would learn the order of the particles: use Sketch for them")
    if spec.periodic and spec.is_visual and (spec.shape[-3] % side or spec.shape[-2] % side):
        raise JaxploreError(
            f"the size of the observations must be a multiple of input_size ({side}, {2 * side}, "
            f"...) so that they can be halved to it, not {spec.shape[-3]}×{spec.shape[-2]}"
        )


def working_bytes(spec: Spec, side: int, channels: int) -> int:
    """About how many bytes one input needs in a gradient step, at this number of channels."""
    if not spec.is_visual:
        return 64 * math.prod(spec.shape)
    return side**2 * (64 * _planes(spec) + 16 * channels)


def pool(stored: Shaped[Array, "*shape"], side: int) -> Float[Array, "*pooled"]:
    """Shrink an image to `side`², by block means or else by resampling. Ravel anything else."""
    if stored.ndim < 3:
        return stored.ravel()
    is_signed = stored.ndim == 4 and stored.dtype != jnp.uint8
    stored = as_one_image(stored) if stored.ndim == 4 else stored
    height, width, colours = stored.shape
    if is_signed:
        return jax.image.resize(stored, (side, side, colours), "linear")
    if height % side or width % side:
        return jax.image.resize(unpack(stored), (side, side, colours), "linear").clip(0, 1)
    rows = stored.reshape(side, -1, width * colours).sum(axis=1, dtype=jnp.int32)
    sums = rows.reshape(side, side, -1, colours).sum(axis=2, dtype=jnp.int32)
    return sums.astype(jnp.float32) / (255 * (height // side) * (width // side))


def arrange(pooled: Float[Array, "*pooled"], scale: Scale | None) -> Input:
    """An image with its channels first, or a vector in standard units.

    A search goes far past what the scale was fitted on, so large values are compressed. Those of
    a float video are squeezed into [0, 1], as an image's are.
    """
    if scale is None:
        return pooled.transpose(2, 0, 1)
    if pooled.ndim == 3:
        standard = (pooled - scale.mean[None, None]) / scale.spread[None, None]
        return jax.nn.sigmoid(standard).transpose(2, 0, 1)
    return jnp.arcsinh((pooled - scale.mean) / scale.spread)


def as_input(stored: Shaped[Array, "*shape"], side: int, scale: Scale | None = None) -> Input:
    return arrange(pool(stored, side), scale)


def blank_input(spec: Spec, side: int) -> Input:
    shape = (_planes(spec), side, side) if spec.is_visual else (math.prod(spec.shape),)
    return jnp.zeros(shape, jnp.float32)


def _planes(spec: Spec) -> int:
    """The channels of an image, or of all the frames of a video."""
    return math.prod(spec.shape[:-3]) * spec.shape[-1]
