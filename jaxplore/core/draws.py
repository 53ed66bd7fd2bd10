"""Random float32 arrays that compile quickly.

For a small array of several axes, such as (50, 8, 12), XLA's CPU back end unrolls the generator and
takes seconds to compile it. A flat draw, reshaped, takes a tenth of that.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray


def uniform(key: PRNGKeyArray, *shape: int) -> Float[Array, "..."]:
    """Uniform in [0, 1)."""
    return jax.random.uniform(key, (math.prod(shape),), jnp.float32).reshape(shape)


def normal(key: PRNGKeyArray, *shape: int) -> Float[Array, "..."]:
    """Standard normal."""
    return jax.random.normal(key, (math.prod(shape),), jnp.float32).reshape(shape)
