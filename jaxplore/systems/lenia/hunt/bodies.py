"""Random bodies, and the ways in which a grown body is changed.

A body is a square of cells with the pattern in its middle. Large travellers are chains of like
segments, which no random body settles into: they come from cutting and joining smaller ones.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Float, PRNGKeyArray

from jaxplore.core import draws
from jaxplore.systems.lenia.hunt.portrait import turned
from jaxplore.systems.lenia.kernels import Planes

Places = tuple[Array, Array]
Cut = Callable[[Array, Array, Array, Array], Places]
"""A function that gives the place from which each cell is taken.

Its arguments are `(along, across, half_length, three uniform numbers)`.
"""

_NOISE_POINTS = 40
_VISIBLE = 0.05


class Chance(NamedTuple):
    """The random numbers for one new or changed body.

    They are drawn once for all the ways to change it, as each draw is slow to compile.
    """

    uniform: Float[Array, " 6"]
    normal: Float[Array, "channels points points"]

    @staticmethod
    def drawn(uniform_key: PRNGKeyArray, normal_key: PRNGKeyArray, channels: int) -> "Chance":
        normal = draws.many_normal(normal_key, channels, _NOISE_POINTS, _NOISE_POINTS)
        return Chance(draws.uniform(uniform_key, 6), normal)


def log_uniform(uniform: Array, low: float, high: float) -> Array:
    return low * (high / low) ** uniform


def random_body(chance: Chance, side: int, radius: Array) -> Planes:
    """A disc of smooth noise. Two in five have a mirror axis, and some a half turn."""
    size, mean, grain, symmetry = chance.uniform[:4]
    noise = _smoothed(chance.normal, side, (0.08 + 0.22 * grain) * radius)
    y, x = _offsets(side)[None, :, None], _offsets(side)[None, None]
    is_inside = np.hypot(y, x) < (0.5 + 1.1 * size) * radius
    cells = jnp.where(is_inside, jnp.clip(0.2 + 0.4 * mean + 0.3 * noise, 0, 1), 0)
    other = jnp.where(symmetry < 0.4, cells[..., ::-1], cells[:, ::-1, ::-1])
    return jnp.where((x < 0) | (symmetry > 0.55), cells, other)


def rippled(chance: Chance, cells: Planes, radius: Array) -> Planes:
    """The cells times smooth noise."""
    depth, grain = chance.uniform[:2]
    noise = _smoothed(chance.normal, cells.shape[-1], log_uniform(grain, 0.15, 0.6) * radius)
    return cells * jnp.exp(log_uniform(depth, 0.1, 0.6) * noise)


def reshaped(chance: Chance, cells: Planes, heading: Array, cut: Array) -> Planes:
    """Reshape a body by one of `CUTS`: most often across its heading, else along it or any way."""
    choice, angle, flip, *numbers = chance.uniform
    angle = jnp.select([choice < 0.3, choice < 0.75], [0.0, 0.25], angle) + 0.5 * jnp.round(flip)
    angle, offsets = heading + 2 * np.pi * angle, jnp.asarray(_offsets(cells.shape[-1]))
    across, along = turned(offsets[None], offsets[:, None], -angle)
    half_length = jnp.max(jnp.where(cells.max(axis=0) > _VISIBLE, jnp.abs(along), 0))
    source = lax.switch(cut, list(CUTS), along, across, half_length, jnp.stack(numbers))
    places = list(turned(source[0], source[1], angle) - offsets[0])
    return jnp.stack([map_coordinates(plane, places, 1) for plane in cells])


def _stretch(along: Array, across: Array, half: Array, numbers: Array) -> Places:
    return along / log_uniform(numbers[0], 0.7, 1.6), across / log_uniform(numbers[1], 0.9, 1.25)


def _splice(along: Array, across: Array, half: Array, numbers: Array) -> Places:
    """Repeat a slice from near the middle, or take one out."""
    gain, place = (1.5 * numbers[0] - 0.4) * half, 0.6 * (numbers[1] - 0.5) * half
    return along + jnp.where(along < place, gain, -gain) / 2, across


def _mirror(along: Array, across: Array, half: Array, numbers: Array) -> Places:
    """Join a part to its mirror image."""
    return (1.2 * numbers[0] - 0.2) * half - jnp.abs(along), across


def _twin(along: Array, across: Array, half: Array, numbers: Array) -> Places:
    """Join two copies, a little out of line. One may be turned round."""
    apart, aside = (0.3 + 0.7 * numbers[0]) * half, (numbers[1] - 0.5) * half
    sign = jnp.where((along >= 0) & (numbers[2] < 0.5), -1, 1).astype(jnp.float32)
    side = jnp.sign(along)
    return sign * (along - side * apart), sign * (across - side * aside)


def _rosette(along: Array, across: Array, half: Array, numbers: Array) -> Places:
    """Set three to six copies in a ring."""
    sector, distance = 2 * np.pi / jnp.floor(3 + 4 * numbers[0]), jnp.hypot(along, across)
    angle = (jnp.arctan2(across, along) + sector / 2) % sector - sector / 2
    return distance * jnp.cos(angle) - 1.3 * numbers[1] * half, distance * jnp.sin(angle)


CUTS: dict[Cut, float] = {_stretch: 1.0, _splice: 1.0, _mirror: 1.0, _twin: 0.5, _rosette: 0.5}
"""The ways to cut a body, each with how often it is chosen."""


def _offsets(side: int) -> Float[np.ndarray, " side"]:
    return np.arange(side, dtype=np.float32) - (side - 1) / 2


def _smoothed(noise: Float[Array, "channels points points"], side: int, grain: Array) -> Planes:
    """Standard normal noise, blurred over `grain` cells. It fades out beyond 30 grains."""
    gaps = _offsets(side)[:, None] / grain - 1.5 * _offsets(_NOISE_POINTS)[None]
    blur = jnp.exp(-0.5 * gaps**2)
    blur /= jnp.sqrt(jnp.sum(blur**2, axis=1, keepdims=True) + 1e-9)
    return jnp.einsum("ya,cab,xb->cyx", blur, noise, blur)
