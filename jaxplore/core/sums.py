"""Sums by group that give the same bits in every run, on any device."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int


def segment_sum(
    values: Float[Array, " n"], groups: Int[ArrayLike, " n"], count: int
) -> Float[Array, " {count}"]:
    """The sum of the values in each of `count` groups, which are numbered from 0.

    `jax.ops.segment_sum` is a scatter. A CPU does that in order, but the threads of a GPU add in
    whatever order they arrive, so the rounding differs from run to run.
    """
    return lax.platform_dependent(
        values,
        jnp.asarray(groups),
        cpu=lambda values, groups: jax.ops.segment_sum(values, groups, count),
        default=lambda values, groups: masked_sums(values, groups, count),
    )


def masked_sums(
    values: Float[Array, " n"], groups: Int[Array, " n"], count: int
) -> Float[Array, " {count}"]:
    """`segment_sum` by reductions. XLA fuses each mask into its sum, so none is stored."""

    def sums_of(wanted: Array) -> Array:
        return jnp.sum(jnp.where(wanted[:, None] == groups[None], values[None], 0), axis=1)

    if count <= len(values):
        return sums_of(jnp.arange(count, dtype=groups.dtype))
    # Most groups are empty. Each value sums its own group, and all of a group write the same sum.
    places = jnp.zeros(count, values.dtype).at[groups]
    return places.set(sums_of(groups), mode="drop", wrap_negative_indices=False)
