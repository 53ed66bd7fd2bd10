"""What a rollout gives, and the form in which its observation is stored."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray, Shaped

from jaxplore.core.settings import JaxploreError


class Outcome(NamedTuple):
    """The result of one rollout, or of a batch of them along a first axis."""

    observation: Array
    """What a space describes."""
    measures: dict[str, Array]
    """Named values for analysis and guidance, such as Lenia's class."""
    valid: Array
    """If false, the rollout is counted and never used."""
    trainable: Array
    """If false, the rollout is kept and may be a parent, but no space trains on it."""


@dataclasses.dataclass(frozen=True)
class Spec:
    """What a system's observations are like.

    Attributes:
        shape: `(height, width, channels)` for an image with values in [0, 1], else `(length,)`.
        augment: `(key, observation) -> observation`, a random change that keeps an observation
            plausible. A space that pools images calls it on the pooled image.
        chunk: how many rollouts a CPU runs together under `vmap`. Raise it if one alone is too
            small to fill the vector lanes.
    """

    shape: tuple[int, ...]
    augment: Callable[[PRNGKeyArray, Array], Array] | None = None
    chunk: int = 1

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3

    def pack(self, observation: Shaped[ArrayLike, "*shape"]) -> Shaped[Array, "*shape"]:
        """The stored form: uint8 for an image, float32 for a vector."""
        if self.is_image:
            return jnp.round(jnp.clip(observation, 0, 1) * 255).astype(jnp.uint8)
        return jnp.asarray(observation, jnp.float32)


def unpack(stored: Shaped[ArrayLike, "*shape"]) -> Float[Array, "*shape"]:
    """An observation as float32. A uint8 image is read over 255."""
    stored = jnp.asarray(stored)
    values = stored.astype(jnp.float32)
    return values / 255 if stored.dtype == jnp.uint8 else values


def measure(measures: dict[str, Array], name: str) -> Array:
    """The measure of this name."""
    if name not in measures:
        raise JaxploreError(
            f"measure must be one of the system's ({', '.join(measures)}), not {name!r}"
        )
    return measures[name]


def is_usable(outcome: Outcome) -> Bool[Array, ""]:
    """Whether an outcome calls itself valid and holds only finite numbers."""
    values = jax.tree.leaves((outcome.observation, outcome.measures))
    return jnp.stack([outcome.valid, *(jnp.isfinite(value).all() for value in values)]).all()
