"""Where rays meet the simple shapes of a MuJoCo model.

Each shape is met in its own frame, from one origin, along unit directions. Those come as x, y and z
apart, so that a CPU's lanes run along the rays. There are no matrix products, whose
precision an accelerator would lower.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

Point = Float[Array, "3"]
Rays = tuple[Array, Array, Array]

_TINY = 1e-12


class Hit(NamedTuple):
    distance: Array
    """The distance along each ray to the hit; infinite for a ray that misses."""
    facing: Array
    """The cosine between the ray and the inward normal."""


def plane(origin: Point, rays: Rays, size: Point) -> Hit:
    """Intersect rays with the endless plane z = 0, which shows only from above."""
    distance = origin[2] / jnp.maximum(-rays[2], _TINY)
    return _hit(rays[2] < 0, distance, -rays[2])


def capsule(origin: Point, rays: Rays, size: Point) -> Hit:
    """Intersect rays with a capsule of radius `size[0]` round the z axis.

    It runs from `-size[1]` to `size[1]`, so with 0 it is a sphere.
    """
    (x, y, z), (dx, dy, dz), radius = origin, rays, size[0]
    # A ray first meets the ball that is level with its entry into the endless cylinder.
    flat = jnp.maximum(dx**2 + dy**2, _TINY)
    half_chord = jnp.sqrt(jnp.maximum(flat * radius**2 - (x * dy - y * dx) ** 2, 0))
    entry = (-x * dx - y * dy - half_chord) / flat
    z = z - jnp.clip(z + entry * dz, -size[1], size[1])
    ahead = -(x * dx + y * dy + z * dz)
    gap_squared = (x + ahead * dx) ** 2 + (y + ahead * dy) ** 2 + (z + ahead * dz) ** 2
    half_chord = jnp.sqrt(jnp.maximum(radius**2 - gap_squared, 0))
    return _hit(gap_squared < radius**2, ahead - half_chord, half_chord / radius)


def box(origin: Point, rays: Rays, size: Point) -> Hit:
    """Intersect rays with a box of half-sides `size`."""
    enter, leave, facing = jnp.float32(-jnp.inf), jnp.float32(jnp.inf), jnp.float32(0)
    for start, ray, half in zip(origin, rays, size, strict=True):
        speed, middle = jnp.maximum(jnp.abs(ray), _TINY), jnp.where(ray < 0, start, -start)
        facing = jnp.where((middle - half) / speed > enter, speed, facing)
        enter = jnp.maximum(enter, (middle - half) / speed)
        leave = jnp.minimum(leave, (middle + half) / speed)
    return _hit(enter < leave, enter, facing)


def _hit(meets: Array, distance: Array, facing: Array) -> Hit:
    return Hit(jnp.where(meets & (distance > 0), distance, jnp.inf), facing)
