"""What a rollout gives, and the form in which its observation is stored."""

import dataclasses
from collections.abc import Callable, Hashable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray, Shaped

from jaxplore.core.settings import JaxploreError, Setting, warn

TIME_NAMES = "t", "time"
"""A series of one of these names, in any case, is the time axis of the others."""

OVERSHOOT = 1 / 16
"""How far outside [0, 1] an image's values may lie and still be clipped, not invalid."""


class Outcome(NamedTuple):
    """The result of one rollout, or of a batch of them along a first axis.

    Examples:
        >>> outcome = jx.Outcome(jnp.zeros((32, 32, 1)), {"mass": 0.0}, trainable=False)
    """

    observation: Array
    """The array that a space encodes."""
    measures: dict[str, Array] = {}
    """Named values for analysis and guidance, such as Lenia's class."""
    valid: Any = True
    """Whether the rollout is usable. If not, it is counted and never used."""
    trainable: Any = True
    """Whether a space may train on the rollout. If not, it is still kept, and may be a parent."""


@dataclasses.dataclass(frozen=True)
class Spec:
    """What a system's observations are like.

    Attributes:
        shape: `(length,)` for a vector, `(steps, features)` for a trajectory,
            `(height, width, channels)` for an image with values in [0, 1], or
            `(frames, height, width, channels)` for a video.
        augment: `(key, observation) -> observation`, a random change that keeps an observation
            plausible. A space that pools images calls it on the pooled image, in which a
            video's frames are channels.
        chunk: how many rollouts a CPU runs together under `vmap`. Raise it if one alone is too
            small to fill the vector lanes.
        periodic: whether an image wraps round. Resampling would spoil its edges, so a learned space
            then takes only a side that its own divides.
        measures: for a system without `rollout`, an example value of each of its measures.
        as_bytes: whether a video's values lie in [0, 1], and are stored as uint8 like an image's.
            Otherwise they are stored as float32, with their sign and scale.
        symmetric: whether a pattern is the same wherever it lies in an image, and however it is
            turned. `Frontier` then ignores both.
        particles: whether the observation is `(particles, coordinates)`, or a series of such sets
            `(frames, particles, coordinates)`, in which the order of the particles means nothing.
        names: one for each entry of the last axis, such as the variables of a trajectory.
        times: one for each step of a trajectory.

    Examples:
        >>> jx.Spec((100, 4), measures={"peak": 0.0}).is_image
        False
    """

    shape: tuple[int, ...]
    augment: Callable[[PRNGKeyArray, Array], Array] | None = None
    chunk: int = 1
    periodic: bool = False
    measures: Mapping[str, Any] = dataclasses.field(default_factory=dict, compare=False)
    as_bytes: bool = False
    symmetric: bool = False
    particles: bool = False
    names: tuple[str, ...] = ()
    times: tuple[float, ...] = dataclasses.field(default=(), repr=False)

    def __post_init__(self) -> None:
        shape = tuple(self.shape) if isinstance(self.shape, list | tuple) else ()
        if not 1 <= len(shape) <= 4 or not all(isinstance(n, Integral) and n > 0 for n in shape):
            raise JaxploreError(
                "an observation's shape must be (length,) for a vector, (steps, features) for a "
                "trajectory, (height, width, channels) for an image, or (frames, height, width, "
                f"channels) for a video, not {self.shape}"
            )
        if self.particles and len(shape) not in (2, 3):
            raise JaxploreError(
                "particles must have the shape (particles, coordinates) or (frames, particles, "
                f"coordinates), not {shape}"
            )
        for name, length in ("names", shape[-1]), ("times", shape[0]):
            object.__setattr__(self, name, given := tuple(vars(self)[name]))
            if len(given) not in (0, length):
                raise JaxploreError(f"a shape of {shape} needs {length} {name}, not {len(given)}")
        if has_channels_first(shape) and not self.particles:
            warn(
                f"an image of shape {shape} is taken as {shape[0]} rows with {shape[2]} channels: "
                "if its channels come first, move them to the last axis"
            )
        Setting(1, "", low=1).check("chunk", self.chunk)
        object.__setattr__(self, "shape", shape)

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3 and not self.particles

    @property
    def is_over_time(self) -> bool:
        """Whether the first axis is time: of a trajectory, a video or a series of particles."""
        return len(self.shape) == 3 if self.particles else len(self.shape) in (2, 4)

    @property
    def is_video(self) -> bool:
        return len(self.shape) == 4

    @property
    def is_visual(self) -> bool:
        return self.is_image or self.is_video

    @property
    def is_packed(self) -> bool:
        """Whether its values must lie in [0, 1], and are stored as uint8."""
        return self.is_image or (self.is_video and self.as_bytes)

    def over_time(self, snapshots: int) -> "Spec":
        """The spec of a sequence of `snapshots` such observations; for 0, this spec itself."""
        if not snapshots:
            return self
        return dataclasses.replace(self, shape=(snapshots, *self.shape), as_bytes=self.is_image)

    def can_hold(self, observation: Shaped[ArrayLike, "*shape"]) -> Bool[Array, ""]:
        """Whether `pack` preserves these values, apart from rounding and a slight overshoot."""
        observation = jnp.asarray(observation)
        if jnp.iscomplexobj(observation):
            raise JaxploreError(
                "an observation must be real: give its real and imaginary parts as two values"
            )
        if not self.is_packed or observation.dtype == jnp.uint8:
            return jnp.isfinite(observation.astype(jnp.float32)).all()
        return (jnp.abs(observation - 0.5) <= 0.5 + OVERSHOOT).all()

    def pack(self, observation: Shaped[ArrayLike, "*shape"]) -> Shaped[Array, "*shape"]:
        """Convert an observation to its stored form: uint8 or float32."""
        if self.is_packed:
            return jnp.round(jnp.clip(observation, 0, 1) * 255).astype(jnp.uint8)
        return jnp.asarray(observation, jnp.float32)


def has_channels_first(shape: tuple[Any, ...]) -> bool:
    """Whether a shape looks like that of an image with its channels on the first axis."""
    return len(shape) == 3 and bool(shape[2] > 4 and shape[0] < min(shape[1:]))


def as_outcome(result: Any) -> Outcome:
    """Convert a rollout's result, an outcome or a bare observation, to an outcome of JAX arrays."""
    if isinstance(result, dict | tuple | None) and not isinstance(result, Outcome):
        raise JaxploreError(
            "an outcome must be an array or an Outcome(observation, measures), "
            f"not a {type(result).__name__}"
        )
    observation, measures, *flags = result if isinstance(result, Outcome) else Outcome(result)
    if not isinstance(measures, Mapping):
        raise JaxploreError(f"an outcome's measures must be a dict, not {type(measures).__name__}")
    arrays = {name: _as_array(value) for name, value in measures.items()}
    return Outcome(_as_array(observation), arrays, *map(_as_flag, flags))


def _as_array(value: Any) -> Array:
    """Convert to a JAX array. Integers too large for JAX become floats, so they do not overflow."""
    if isinstance(value, int | np.ndarray | np.integer) and np.asarray(value).dtype.kind in "iu":
        whole = np.asarray(value)
        if (whole.astype(jax.dtypes.canonicalize_dtype(whole.dtype)) != whole).any():
            return jnp.asarray(whole.astype(np.float64))
    return jnp.asarray(value)


def _as_flag(value: Any) -> Bool[Array, "..."]:
    """Convert to a boolean array. NaN becomes false, although Python takes it for true."""
    flag = _as_array(value)
    return flag if flag.dtype == bool else jnp.abs(flag) > 0


def with_channels(observation: Shaped[ArrayLike, "..."], axes: int = 3) -> Shaped[Array, "..."]:
    """Make a scalar a vector, and add a missing channel axis to an image or a video.

    `axes` is 3 for an image, and 4 for a video.
    """
    observation = jnp.atleast_1d(jnp.asarray(observation))
    return observation[..., None] if observation.ndim == axes - 1 >= 2 else observation


def last_frame(observation: Any) -> Any:
    """The last frame of a video. An image is returned unchanged."""
    return observation[-1] if observation.ndim == 4 else observation


def unpack(stored: Shaped[ArrayLike, "*shape"]) -> Float[Array, "*shape"]:
    """Convert an observation to float32, dividing a uint8 image by 255."""
    stored = jnp.asarray(stored)
    values = stored.astype(jnp.float32)
    return values / 255 if stored.dtype == jnp.uint8 else values


def check_measure_name(name: object) -> None:
    if not isinstance(name, Hashable):
        raise JaxploreError(
            f"a measure is named by one string, not by {name!r:.60}: for several numbers, let the "
            "system give them as one measure"
        )


def measure(measures: dict[str, Any], name: Any, purpose: str = "the name") -> Any:
    """The measure of this name."""
    if not isinstance(name, Hashable) or name not in measures:
        raise JaxploreError(
            f"{purpose} must be one of the system's measures ({', '.join(measures) or 'none'}), "
            f"not {name!r:.60}"
        )
    return measures[name]


def is_usable(outcome: Outcome) -> Bool[Array, ""]:
    """Whether an outcome calls itself valid and holds only finite numbers."""
    values = jax.tree.leaves((outcome.observation, outcome.measures))
    return jnp.stack([outcome.valid, *(jnp.isfinite(value).all() for value in values)]).all()
