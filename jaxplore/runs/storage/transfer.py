"""Moving an explorer's state to and from named NumPy arrays, without copying its whole archive."""

from collections.abc import Iterable, Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PyTree

from jaxplore.core.archive import Archive, rows_of
from jaxplore.core.control import take
from jaxplore.core.hardware import Hardware
from jaxplore.core.settings import JaxploreError
from jaxplore.core.starts import with_unsaved, without_unsaved
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.formats import named

_BLOCK_BYTES = 2**24
IDS = "archive.ids"
"""The stored name of the id in each row, for an archive whose rows are replaced."""
_BY_BUDGET = ("encodings.", "recent.")
"""The arrays beside the archive that are saved with fewer or more rows, and padded with zeros."""

_get = jax.jit(Archive.get, static_argnums=2)
_set = jax.jit(Archive.set, static_argnums=3, donate_argnums=0)
_whole = jax.jit(Hardware.replicate, static_argnums=0)


def blocks(
    archive: Archive, first: int, hardware: Hardware, most: int = 2**31
) -> Iterator[tuple[int, Columns]]:
    """Yield the discoveries from the id `first` on in blocks, each block with its first id."""
    size, ids = min(_block_size(archive), most), archive.ids()
    if archive.ledger is None and np.any(np.diff(np.asarray(archive.step)[: len(ids)]) < 0):
        raise JaxploreError("an explorer must only add to its archive, in order")
    new = np.argsort(ids)[np.count_nonzero(ids < first) :].astype(np.int32)
    for rows in (new[start : start + size] for start in range(0, len(new), size)):
        block = named(_get(archive, jnp.asarray(np.resize(rows, size)), hardware))
        yield (
            int(ids[rows[0]]),
            {name: np.asarray(values)[: len(rows)] for name, values in block.items()},
        )


def ids_of(first: int, block: Columns) -> np.ndarray:
    """The id of each row of a block."""
    return block.get("ledger.id", first + np.arange(len(block["parent"])))


@partial(jax.jit, static_argnums=2)
def observations(archive: Archive, rows: Int[Array, " n"], hardware: Hardware) -> Array:
    return hardware.read(archive.observation, rows)


def beside_archive(state: PyTree, hardware: Hardware) -> Columns:
    """The state's arrays outside its archive.

    Encodings are cut to the filled rows, and empty arrays are left out.
    """
    count, arrays = (
        int(state.archive.count),
        named(_as_data(without_unsaved(_without_archive(state)))),
    )
    for name, array in arrays.items():
        arrays[name] = np.asarray(array if array.is_fully_addressable else _whole(hardware, array))
    arrays |= {name: rows[:count] for name, rows in arrays.items() if name.startswith("encodings.")}
    arrays |= {IDS: state.archive.ids()} if state.archive.ledger else {}
    return {name: array for name, array in arrays.items() if array.size}


def restore(
    fresh: PyTree, rest: Columns, saved: Iterable[tuple[int, Columns]], hardware: Hardware
) -> PyTree:
    """Restore a state from what `beside_archive` and `blocks` gave.

    `fresh` is a state from `init`, and is consumed.
    """
    archive, size, count = fresh.archive, _block_size(fresh.archive), 0
    template = jax.eval_shape(lambda: archive.get(jnp.zeros(size, jnp.int32), hardware))
    kept = (rest := dict(rest)).pop(IDS, np.zeros(0, np.int32))
    for first, columns in saved:
        ids = ids_of(first, columns)
        for name, like in named(template["measures"], "measures").items():
            # The system has gained this measure since the save.
            if name not in columns and like.dtype == np.float32:
                columns[name] = np.full((len(ids), *like.shape[1:]), np.nan, np.float32)
        rows = rows_of(ids, kept) if "ledger.id" in columns else ids
        wanted = np.flatnonzero(rows >= 0)  # the others have been replaced
        for some in (wanted[start : start + size] for start in range(0, len(wanted), size)):
            places = np.pad(
                rows[some], (0, size - len(some)), constant_values=len(archive.observation)
            )
            block = shaped(template, take(columns, some), ("",))
            archive = _set(archive, jnp.asarray(places, jnp.int32), block, hardware)
        count += len(wanted)

    empty = without_unsaved(whole := _without_archive(fresh))
    places = jax.tree.map(lambda leaf: leaf.sharding, empty)
    archive = archive._replace(count=jax.device_put(np.int32(count), archive.count.sharding))
    if archive.ledger is None:  # the room for elites does not follow the budget
        rest |= _resized(rest, named(_as_data(empty)), archive, hardware)
    filled = jax.tree.map(_like, empty, shaped(_as_data(empty), rest, _BY_BUDGET))
    leaves = iter(jax.tree.leaves(with_unsaved(jax.device_put(filled, places), whole)))
    return jax.tree.map(
        lambda node: archive if node is fresh.archive else next(leaves),
        fresh,
        is_leaf=lambda node: node is fresh.archive,
    )


def _resized(
    saved: Columns, fresh: dict[str, Array], archive: Archive, hardware: Hardware
) -> Columns:
    """Resize each saved array that has a row for each of the archive's, after a change of budget.

    Its new rows are as `init` makes them.
    """
    resized, count, capacity = {}, int(archive.count), archive.capacity
    for name, rows in saved.items():
        if name.startswith(_BY_BUDGET) or (new := fresh.get(name)) is None or not rows.ndim:
            continue
        if count <= len(rows) != capacity and new.shape == (capacity, *rows.shape[1:]):
            added = np.asarray(_whole(hardware, new))[len(rows) :].astype(rows.dtype)
            resized[name] = np.concatenate([rows[:capacity], added])
    return resized


def params_at(example: PyTree, block: Columns, row: int) -> PyTree:
    """The parameters in one row of a block, in the form of the example."""
    genes = {name: rows[row, ...] for name, rows in block.items() if name.startswith("params")}
    return shaped({"params": example}, genes)["params"]


def shaped(template: PyTree, arrays: Columns, any_rows: tuple[str, ...] = ()) -> PyTree:
    """Arrange named arrays like the template.

    Arrays whose names start with one of `any_rows` may have any number of rows, and are padded or
    cut.
    """
    wanted, leaves = named(template), []
    if unexpected := arrays.keys() - wanted.keys():
        raise _misfit(f"{min(unexpected)}, which this explorer has no place for")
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


def _without_archive(state: PyTree) -> PyTree:
    """The state with `None` for its archive. A user's state may be any pytree that has one."""

    def is_it(node: object) -> bool:
        return node is state.archive

    return jax.tree.map(lambda node: None if is_it(node) else node, state, is_leaf=is_it)


def _is_key(leaf: Array) -> bool:
    return jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _as_data(tree: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: jax.random.key_data(leaf) if _is_key(leaf) else leaf, tree)


def _like(old: Array, data: PyTree) -> PyTree:
    return jax.random.wrap_key_data(data, impl=jax.random.key_impl(old)) if _is_key(old) else data


def _misfit(what: str) -> JaxploreError:
    return JaxploreError(f"the run was saved with another system or space: it has {what}")


def row_bytes(archive: Archive) -> int:
    """The memory that one discovery takes."""
    return sum(leaf.nbytes for leaf in jax.tree.leaves(archive)) // archive.capacity


def _block_size(archive: Archive) -> int:
    return max(1, min(archive.capacity, _BLOCK_BYTES // row_bytes(archive)))
