"""An explorer's state to and from named NumPy arrays, never with a second copy of its archive."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PyTree

from jaxplore.core.archive import Archive
from jaxplore.core.hardware import Hardware
from jaxplore.core.settings import JaxploreError
from jaxplore.runs.storage.files import Columns, named

_BLOCK_BYTES = 2**24
_BY_BUDGET = ("encodings.", "recent.")
"""The arrays beside the archive whose number of rows follows the budget or the devices."""

_get = jax.jit(Archive.get, static_argnums=2)
_set = jax.jit(Archive.set, static_argnums=3, donate_argnums=0)
_whole = jax.jit(Hardware.replicate, static_argnums=0)


def blocks(
    archive: Archive, first: int, hardware: Hardware, most: int = 2**31
) -> Iterator[tuple[int, Columns]]:
    """The discoveries from row `first` on, some at a time, each lot with its first row."""
    size, count = min(_block_size(archive), most), int(archive.count)
    for start in range(first, count, size):
        block = named(_get(archive, jnp.arange(start, start + size, dtype=jnp.int32), hardware))
        yield start, {name: np.asarray(rows)[: count - start] for name, rows in block.items()}


@partial(jax.jit, static_argnums=2)
def observations(archive: Archive, rows: Int[Array, " n"], hardware: Hardware) -> Array:
    return hardware.read(archive.observation, rows)


def beside_archive(state: Any, hardware: Hardware) -> Columns:
    """The rest of the state. Only the filled rows have encodings, and no array is empty."""
    count, arrays = int(state.archive.count), named(state._replace(archive=None))
    for name, array in arrays.items():
        arrays[name] = np.asarray(array if array.is_fully_addressable else _whole(hardware, array))
    arrays |= {name: rows[:count] for name, rows in arrays.items() if name.startswith("encodings.")}
    return {name: array for name, array in arrays.items() if array.size}


def restore(
    fresh: Any, rest: Columns, saved: Iterable[tuple[int, Columns]], hardware: Hardware
) -> Any:
    """Fill a state from `init`, which is used up, with `beside_archive` and all of `blocks`."""
    archive, size, count = fresh.archive, _block_size(fresh.archive), 0
    template = jax.eval_shape(lambda: archive.get(jnp.zeros(size, jnp.int32), hardware))
    for _, columns in saved:
        length = len(columns["parent"])
        for start in range(0, length, size):
            block = {name: rows[start : start + size] for name, rows in columns.items()}
            rows = np.arange(start, start + size, dtype=np.int32)
            rows = np.where(rows < length, count + rows, len(archive.observation))
            archive = _set(archive, jnp.asarray(rows), shaped(template, block, ("",)), hardware)
        count += length

    empty = fresh._replace(archive=None)
    places = jax.tree.map(lambda leaf: leaf.sharding, empty)
    archive = archive._replace(count=jax.device_put(np.int32(count), archive.count.sharding))
    return jax.device_put(shaped(empty, rest, _BY_BUDGET), places)._replace(archive=archive)


def shaped(template: PyTree, arrays: Columns, any_rows: tuple[str, ...] = ()) -> PyTree:
    """Named arrays as a pytree like the template. Those that start with `any_rows` are padded."""
    wanted, leaves = named(template), []
    for name in arrays.keys() - wanted.keys():
        raise _misfit(f"{name}, which this explorer has no place for")
    for name, like in wanted.items():
        leaf, is_free = np.zeros(like.shape, like.dtype), name.startswith(any_rows)
        leaves.append(leaf)
        if name not in arrays:
            if leaf.size and not name.startswith("encodings."):
                raise _misfit(f"no {name}")
            continue
        array = arrays[name]
        if array.dtype.kind == "V":  # how NumPy's files hold bfloat16
            array = array.view(like.dtype)
        if (array.dtype, array.shape[is_free:]) != (like.dtype, like.shape[is_free:]):
            raise _misfit(
                f"{name} as {array.dtype}{list(array.shape[is_free:])}, where this explorer has "
                f"{like.dtype}{list(like.shape[is_free:])}"
            )
        rows = slice(min(len(array), len(leaf))) if is_free else ...
        leaf[rows] = array[rows]
    return jax.tree.unflatten(jax.tree.structure(template), leaves)


def _misfit(what: str) -> JaxploreError:
    return JaxploreError(f"the run was saved with another system or space: it has {what}")


def _block_size(archive: Archive) -> int:
    row_bytes = sum(leaf.nbytes for leaf in jax.tree.leaves(archive)) // archive.capacity
    return max(1, min(archive.capacity, _BLOCK_BYTES // row_bytes))
