"""Lenia's rule: `A ← clip(A + G(K ∗ A) / T, 0, 1)`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxplore.systems.lenia.convolution import by_platform, convolve, spectrum_of
from jaxplore.systems.lenia.settling import last_two
from jaxplore.systems.lenia.torus import distance_from_origin

World = Float[Array, "height width"]

# The first four are in the order of Chan's `kn`. Each maps a position across a ring, in [0, 1), to
# a height.
CORES: dict[str, Callable[[Array], Array]] = {
    "polynomial": lambda r: (4 * r * (1 - r)) ** 4,
    "exponential": lambda r: jnp.exp(4 - 1 / (r * (1 - r))),
    "step": lambda r: ((r >= 0.25) & (r <= 0.75)).astype(r.dtype),
    "staircase": lambda r: jnp.where(r < 0.25, 0.5, (r <= 0.75).astype(r.dtype)),
    "gaussian": lambda r: jnp.exp(-0.5 * ((r - 0.5) / 0.15) ** 2),
}

# In the order of Chan's `gn`. Each maps `u − m` and `s` to a growth in [−1, 1].
GROWTHS: dict[str, Callable[[Array, Array], Array]] = {
    "polynomial": lambda gap, width: 2 * jnp.maximum(0, 1 - gap**2 / (9 * width**2)) ** 4 - 1,
    "gaussian": lambda gap, width: 2 * jnp.exp(gap**2 * (-0.5 / width**2)) - 1,
    "step": lambda gap, width: 2 * (jnp.abs(gap) <= width).astype(gap.dtype) - 1,
}


class Rule(NamedTuple):
    """The numbers of a rule with one kernel."""

    radius: Array
    """`R`, in cells."""
    time_scale: Array
    """`T`: the number of updates in a unit of time."""
    rings: Array
    """`b`: ring heights, the inner ring first. Those past `ring_count` are unused."""
    ring_count: Array
    growth_centre: Array
    """`m`."""
    growth_width: Array
    """`s`."""


def kernel(rule: Rule, core: str, height: int, width: int) -> World:
    """`K`, centred on cell (0, 0). It sums to 1, or is all 0 if no cell has any weight."""
    distance = distance_from_origin(height, width)
    radius, count = rule.radius.astype(jnp.float32), rule.ring_count.astype(jnp.float32)
    # Whole distances fall exactly on the edges of rings, which a rounded quotient could miss.
    ring, within = jnp.divmod(count * distance, radius)
    ring_height = rule.rings[jnp.minimum(ring, count - 1).astype(jnp.int32)]
    weights = jnp.where(distance < radius, ring_height * CORES[core](within / radius), 0)
    total = weights.sum()
    return weights / jnp.where(total > 0, total, 1)


def update(
    world: World,
    rule: Rule,
    spectrum: Float[Array, "height columns"],
    growth: str,
    method: str = "fft",
) -> World:
    """One update, given the spectrum of the rule's kernel."""
    potential = convolve(world, spectrum, method)
    change = GROWTHS[growth](potential - rule.growth_centre, rule.growth_width)
    return jnp.clip(world + change * (1 / rule.time_scale.astype(jnp.float32)), 0, 1)


def evolve(
    world: World, rule: Rule, updates: int, core: str, growth: str, method: str = "fft"
) -> tuple[World, World]:
    """The last two frames after `updates` updates. A kernel with no weight gives a dead world."""
    weights = kernel(rule, core, *world.shape)

    def run(method: str) -> tuple[World, World]:
        advance = partial(update, growth=growth, method=method)
        return last_two(advance, updates, world, rule, spectrum_of(weights, method))

    previous, final = by_platform(method, run)
    return jnp.where(weights.any(), previous, 0), jnp.where(weights.any(), final, 0)
