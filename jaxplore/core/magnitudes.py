"""Sums of squares for values in any units.

In float32, the square of 1e20 is infinite and that of 1e-23 is 0. So values are first divided by a
power of two. That is exact, and changes no result for values of an ordinary size.
"""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

_ROOM = 50  # squares of 2⁵⁰ can still be summed, and what is 2¹¹⁰ times smaller is not yet lost


def unit_of(values: Float[Array, "..."], axis: int | None = None) -> Float[Array, "..."]:
    """A power of two by which the finite values can be divided, to be squared safely."""
    largest = jnp.max(jnp.abs(values), axis=axis, where=jnp.isfinite(values), initial=0)
    exponent = jnp.maximum(jnp.frexp(largest.astype(jnp.float32))[1] - _ROOM, -126)
    return ((exponent.astype(jnp.int32) + 127) << 23).view(jnp.float32)  # the bits of 2^exponent


def deviation(
    rows: Float[Array, "rows n"], is_used: Bool[Array, "rows 1"] | None = None
) -> Float[Array, " n"]:
    """`rows.std(axis=0, where=is_used)`, without overflow or underflow."""
    rows = rows if is_used is None else jnp.where(is_used, rows, 0)
    unit = unit_of(rows, axis=0)
    return unit * (rows / unit[None]).std(axis=0, where=is_used)
