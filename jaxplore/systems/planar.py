"""What the flat robot worlds share: bounds of policies, and pictures."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxplore.core.dynamics import check_snapshots
from jaxplore.core.outcome import Spec

Bounds = tuple[int | float, int | float]

IMAGE_SIDE = 64
MAX_WEIGHT = 5.0
MUTATION_NOISE = 0.05
CHUNK = 256


def pixel_centres(
    bounds: Bounds, side: int
) -> tuple[Float[Array, "1 side"], Float[Array, "side 1"]]:
    """The x and y of a square picture's pixel centres, both rising with the index."""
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


class SpecOverTime:
    """A robot's `spec`: one picture, or a video if it has `snapshots`.

    It works on the class too.
    """

    def __get__(self, robot: Any, kind: type | None = None) -> Spec:
        picture = Spec((IMAGE_SIDE, IMAGE_SIDE, 3), chunk=CHUNK)
        if robot is None:
            return picture
        check_snapshots(robot.snapshots, robot.episode_steps)
        return picture.over_time(robot.snapshots)
