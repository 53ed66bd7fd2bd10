"""The stored observations that a space trains on."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, Shaped

from jaxplore.core.hardware import Hardware


class Examples(NamedTuple):
    """Observations in one or more arrays, numbered consecutively. The archive's come first."""

    stores: tuple[Array, ...]
    lengths: tuple[int, ...]
    """How many rows of each store are real. A store on a mesh may be padded beyond that."""
    filled: Array
    trainable: Array

    @property
    def archived(self) -> Int[Array, ""]:
        """The archive's count. At the next stage of learning, rows from this one on are new."""
        return self.filled[: self.lengths[0]].sum(dtype=jnp.int32)

    def read(
        self, rows: Int[Array, " n"], shrink: Callable[[Array], Array], hardware: Hardware
    ) -> Shaped[Array, "n ..."]:
        """Read the observations at these rows, and apply `shrink` to each.

        An observation moves between devices before or after `shrink`, whichever is smaller.
        """
        row = jax.ShapeDtypeStruct(self.stores[0].shape[1:], self.stores[0].dtype)
        shrunk = jax.eval_shape(shrink, row)
        if shrunk.size * shrunk.dtype.itemsize > row.size * row.dtype.itemsize:
            return jax.vmap(shrink)(self.read(rows, jnp.asarray, hardware))
        parts = []
        for store, length in zip(self.stores, self.lengths, strict=True):
            here = (rows >= 0) & (rows < length)
            parts.append(hardware.read(store, jnp.where(here, rows, len(store)), shrink))
            rows -= length
        return sum(parts[1:], parts[0])
