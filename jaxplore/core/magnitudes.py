"""Working in float32 with values in any units.

In float32, the square of 1e20 is infinite and that of 1e-23 is 0. So values are first divided by a
power of two. That is exact, and changes no result for values of an ordinary size.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

_FLOAT32 = np.finfo(np.float32)
# The largest value is scaled to 2⁴⁰: its square is finite, and squares of values 2¹⁰⁰ times smaller
# are not 0.
_ROOM = 40


def resolution(low: ArrayLike, high: ArrayLike) -> Float[np.ndarray, "..."]:
    """The widest gap between two neighbours in float32 from `low` to `high`, on the host."""
    largest = np.maximum(np.abs(low), np.abs(high)).clip(max=_FLOAT32.max / 2).astype(np.float32)
    # XLA flushes smaller values to 0.
    return np.asarray(np.maximum(np.spacing(largest), _FLOAT32.tiny))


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
