"""What a space learns from."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, Shaped

from jaxplore.core.hardware import Hardware


class Examples(NamedTuple):
    """Stored observations, numbered through one or more stores. The first rows are an archive's."""

    stores: tuple[Array, ...]
    lengths: tuple[int, ...]
    """The rows of each store that count, as a store on a mesh may be longer."""
    filled: Array
    trainable: Array

    @property
    def archived(self) -> Int[Array, ""]:
        """The archive's count: at the next stage, every row from this one on is new."""
        return self.filled[: self.lengths[0]].sum(dtype=jnp.int32)

    def read(
        self, rows: Int[Array, " n"], shrink: Callable[[Array], Array], hardware: Hardware
    ) -> Shaped[Array, "n ..."]:
        """`shrink` of the observation at each row, which travels in whichever form is smaller."""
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
