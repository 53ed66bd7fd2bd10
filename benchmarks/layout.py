"""What the sides that are written in JAX share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from jax import lax

from jaxplore import use_all_cores
from jaxplore.core.hardware import Hardware


def timed(function: Callable, *arguments: Any) -> Callable[[], Any]:
    """A call of the compiled function that waits for its result."""
    compiled, placed = jax.jit(function), jax.device_put(arguments)
    return lambda: jax.block_until_ready(compiled(*placed))


def over_population(one: Callable[..., Any], cores: bool, chunk: int) -> Callable[..., Any]:
    """`vmap(one)` for a peer, in chunks unless that is 0; with `cores`, as jaxplore shares out."""
    if cores:
        return partial(Hardware(use_all_cores(), cpu_chunk=chunk or 2**30).map, one)
    if chunk:
        return lambda *population: lax.map(lambda row: one(*row), population, batch_size=chunk)
    return jax.vmap(one)


def operations(function: Callable, *arguments: Any) -> float:
    """XLA's count of a plain function's arithmetic, before it is optimised."""
    counts = jax.jit(function).trace(*arguments).lower(lowering_platforms=("cpu",)).cost_analysis()
    return counts["flops"] + counts.get("transcendentals", 0)
