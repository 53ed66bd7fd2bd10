"""Random float32 arrays that compile quickly.

For a small array of several axes, such as (50, 8, 12), XLA's CPU back end unrolls the generator and
takes seconds to compile it. A flat draw, reshaped, takes a tenth of that.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Integer, PRNGKeyArray, UInt32


def uniform(key: PRNGKeyArray, *shape: int) -> Float[Array, "..."]:
    """Draw an array that is uniform in [0, 1)."""
    return jax.random.uniform(key, (math.prod(shape),), jnp.float32).reshape(shape)


def normal(key: PRNGKeyArray, *shape: int) -> Float[Array, "..."]:
    """Draw a standard normal array."""
    return jax.random.normal(key, (math.prod(shape),), jnp.float32).reshape(shape)


def many_normal(key: PRNGKeyArray, *shape: int) -> Float[Array, "..."]:
    """Draw a standard normal array, by a method that suits tens of thousands of values."""
    places = jnp.arange(math.prod(shape), dtype=jnp.uint32)
    return (math.sqrt(2) * _inverse_erf_at(key, places)).reshape(shape)


def many_normal_unfused(key: PRNGKeyArray, *shape: int) -> Float[Array, "..."]:
    """The values of `many_normal`, computed in a two-iteration loop so that XLA stores them.

    On a CPU, XLA would else fuse the generator into the code that uses it, in spite of any barrier.
    Where that code also gathers rows, a whole step of iso+line then takes a third longer.
    """
    count = math.prod(shape)
    halves = jnp.arange(count + count % 2, dtype=jnp.uint32).reshape(2, -1)
    values = jax.lax.map(lambda places: _inverse_erf_at(key, places), halves).ravel()
    return (math.sqrt(2) * values[:count]).reshape(shape)


def _inverse_erf_at(key: PRNGKeyArray, places: Integer[Array, " n"]) -> Float[Array, " n"]:
    """The inverse error function of draws that are uniform between −1 and 1."""
    centred = ((words_at(key, places) >> 9).astype(jnp.float32) + 0.5) * 2**-22 - 1
    return jax.lax.erf_inv(centred)


def words_at(key: PRNGKeyArray, places: Integer[Array, " n"]) -> UInt32[Array, " n"]:
    """`jax.random.bits(key, (many,))[places]`, without drawing the others.

    This is JAX's own generator, Threefry, with its rounds written out. On a CPU, JAX keeps them in
    a loop that passes over the whole array five times, which takes nearly twice as long.
    """
    first, second = jax.random.key_data(key)[:2]
    schedule = first, second, first ^ second ^ jnp.uint32(0x1BD11BDA)
    x, y = first, second + places.astype(jnp.uint32)
    for group in range(1, 6):
        for bits in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            x += y
            y = (y << bits | y >> 32 - bits) ^ x
        x, y = x + schedule[group % 3], y + schedule[(group + 1) % 3] + group
    return x ^ y
