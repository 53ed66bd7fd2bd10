"""The parts of Lenia's rule, `A ← clip(A + G(K ∗ A) / T, 0, 1)`: cores of kernels, and growths."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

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
    """The kernel radius `R`, in cells."""
    time_scale: Array
    """`T`: the number of updates in a unit of time."""
    rings: Array
    """`b`: ring heights, the inner ring first. Those past `ring_count` are unused."""
    ring_count: Array
    growth_centre: Array
    """The centre of the growth function, `m`."""
    growth_width: Array
    """The width of the growth function, `s`."""


def chosen(functions: dict[str, Callable], index: Any, *arguments: Array) -> Array:
    """Call the function at an index. A Python number compiles only that one."""
    options = list(functions.values())
    if isinstance(index, int):
        return options[index](*arguments)
    return lax.switch(index, options, *arguments)
