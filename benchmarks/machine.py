"""The hardware, the versions, and the two rates that floors are counted against."""

from importlib import metadata, util
from typing import Any

import jax
import jax.numpy as jnp

from benchmarks.trial import seconds_a_call
from jaxplore.runs.machine import describe_hardware, versions

_PEERS = "cax", "torch", "kheperax", "qdax"


def describe() -> dict[str, Any]:
    """Both rates are XLA's best of five, in float32 at full precision."""
    side = 2048 if jax.default_backend() == "cpu" else 8192
    matrix, large = jnp.ones((side, side)), jnp.ones(2**27)
    product = jax.jit(lambda matrix: jnp.matmul(matrix, matrix, precision="highest"))
    add_in_place = jax.jit(lambda values: values + 1, donate_argnums=0)

    def stream() -> None:
        nonlocal large
        large = add_in_place(large).block_until_ready()

    multiplying = min(seconds_a_call(lambda: product(matrix).block_until_ready()) for _ in range(5))
    streaming = min(seconds_a_call(stream) for _ in range(5))
    return {
        "platform": jax.default_backend(),
        "hardware": describe_hardware(),
        "versions": versions()
        | {name: metadata.version(name) for name in _PEERS if util.find_spec(name)},
        "operations_a_second": 2 * side**3 / multiplying,
        "bytes_a_second": 2 * large.nbytes / streaming,
    }
