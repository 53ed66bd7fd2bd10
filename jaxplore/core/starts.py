"""What a search may begin with: parameters to try first, and a space that is already trained."""

import functools
import zlib
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr
from jaxtyping import PRNGKeyArray, PyTree

from jaxplore.core.checks import traced
from jaxplore.core.options import with_indices
from jaxplore.core.settings import JaxploreError, one_line, warn
from jaxplore.core.start_tables import as_table, from_table
from jaxplore.core.system import System


class Unsaved(NamedTuple):
    """A part of a state that never changes and that `init` gives again, so no save holds it."""

    value: PyTree


class StaticArrays:
    """Arrays as a field of a frozen dataclass, which hashes and compares them by identity."""

    __slots__ = ("arrays",)

    def __init__(self, arrays: PyTree) -> None:
        self.arrays = arrays

    def __repr__(self) -> str:
        data = b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(self.arrays))
        return f"arrays with CRC {zlib.crc32(data)}"


def is_unsaved(node: object) -> bool:
    return isinstance(node, Unsaved)


def without_unsaved(tree: PyTree) -> PyTree:
    return jax.tree.map(lambda x: Unsaved(None) if is_unsaved(x) else x, tree, is_leaf=is_unsaved)


def with_unsaved(tree: PyTree, fresh: PyTree) -> PyTree:
    """Undo `without_unsaved`, taking the missing parts from `fresh`, a state from `init`."""
    return jax.tree.map(lambda x, new: new if is_unsaved(x) else x, tree, fresh, is_leaf=is_unsaved)


def first_state(init: Callable[[PRNGKeyArray], PyTree], key: PRNGKeyArray) -> PyTree:
    """`jax.jit(init)(key)`, with the arrays that `init` holds passed to the program as arguments.

    As constants, a pretrained model's weights would be copied into the program and into its cache.
    """
    traced = jax.jit(init).trace(key)
    leaves = _evaluated(traced.jaxpr, jax.device_get(traced.jaxpr.consts), key)
    return jax.tree.unflatten(jax.tree.structure(traced.out_info), leaves)


@functools.partial(jax.jit, static_argnums=0)
def _evaluated(program: ClosedJaxpr, constants: PyTree, key: PRNGKeyArray) -> PyTree:
    return jax.core.eval_jaxpr(program.jaxpr, constants, key)


def as_starts(starts: PyTree, system: System) -> PyTree:
    """Check a user's `starts`, and convert them to NumPy rows within the system's bounds.

    A choice is given as its option, and comes back as its index.
    """
    like = traced("sample", system.sample, jax.eval_shape(lambda: jax.random.key(0)))
    wanted = jax.tree.map(lambda one: f"{one.dtype}{['n', *one.shape]}".replace("'", ""), like)
    promise = f"starts must have a row for each individual, as in {wanted!s:.300}"
    if (table := as_table(starts, like)) is None:
        starts = with_indices(starts, system.options)
    else:
        paths, form = jax.tree.flatten_with_path(like)
        by_name = {jax.tree_util.keystr(at, simple=True, separator="."): one for at, one in paths}
        starts = jax.tree.unflatten(form, from_table(table, by_name, system))
    try:
        given = jax.tree.map(lambda _, rows: np.asarray(rows), like, starts)
        with np.errstate(invalid="ignore"):
            kept = jax.tree.map(lambda one, rows: rows.astype(one.dtype), like, given)
    except (TypeError, ValueError) as error:
        raise JaxploreError(
            f"{promise}, but they are of another form ({one_line(error)})"
        ) from error
    count = (jax.tree.leaves(given)[0].shape or (0,))[0]
    for one, rows, cast in zip(*map(jax.tree.leaves, (like, given, kept)), strict=True):
        if rows.shape != (count, *one.shape):
            raise JaxploreError(f"{promise}, not an array of shape {rows.shape}")
        if not np.isfinite(cast).all() or (cast.dtype.kind in "biu" and (cast != rows).any()):
            raise JaxploreError("starts must be finite, and whole where the system's samples are")
    if not count:
        raise JaxploreError("starts must not be empty")
    if not system.defines("clipped"):
        return kept
    bounded = jax.device_get(jax.jit(jax.vmap(system.clipped))(kept))
    pairs = zip(jax.tree.leaves(kept), jax.tree.leaves(bounded), strict=True)
    if moved := np.any([(a != b).reshape(count, -1).any(axis=1) for a, b in pairs], axis=0).sum():
        warn(f"{moved:,} of the {count:,} starts lay outside the ranges, and are moved into them")
    return bounded


def check_same_observations(then: tuple[int, ...], now: tuple[int, ...]) -> None:
    if then != now:
        raise JaxploreError(
            f"space_from was trained on observations of shape {then}, but this system's have {now}"
        )
