"""Emitters propose the parameters that a quality-diversity search tries next."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
from jax import lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.settings import JaxploreError, Validated, setting
from jaxplore.core.system import System
from jaxplore.explorers.quality.containers import Container

Draw = Callable[[Array, int], tuple[PyTree, Array]]
"""A function `(key, count) -> (params, rows)` that draws elites as the setting `parents` says."""


@runtime_checkable
class Search(Protocol):
    """What an emitter may ask of the `QualityDiversity` that it serves."""

    @property
    def system(self) -> System: ...

    @property
    def batch_size(self) -> int: ...

    @property
    def container(self) -> Container: ...

    @property
    def fitness_floor(self) -> float:
        """The fitness that adds nothing to the QD score, at the start of a search."""

    def mutated(self, key: PRNGKeyArray, params: PyTree) -> PyTree:
        """A mutant of one individual."""

    def map(self, function: Callable[..., PyTree], *population: PyTree) -> PyTree:
        """`jax.vmap(function)(*population)`, laid out as suits the devices."""


class Results(NamedTuple):
    """The results of a batch that an emitter is told, with a row for each individual.

    Examples:
        >>> def best(results: jx.Results):
        ...     return results.fitness.max()
    """

    params: PyTree
    fitness: Array
    """Each individual's fitness, or −∞ if it is invalid."""
    gain: Array
    """How much each individual improved the container, by the container's own measure."""
    cell: Array | None
    """The cell in which each individual fell, if the container has cells."""
    is_own: Array
    """Whether the emitter proposed this batch: false for the random batches that begin a search."""
    floor_fall: ArrayLike = 0.0
    """How far this batch has lowered the floor of the fitness, if no floor is known."""


@runtime_checkable
class Emitter(Protocol):
    """Proposes parameters. Its functions are pure JAX, and are given the `QualityDiversity`.

    Examples:
        >>> isinstance(jx.IsoLine(), jx.Emitter)
        True
    """

    def init(self, key: PRNGKeyArray, search: Search) -> PyTree: ...

    def ask(
        self, key: PRNGKeyArray, state: PyTree, search: Search, draw: Draw
    ) -> tuple[PyTree, Array]:
        """`search.batch_size` parameters, and the row of each one's parent, or −1."""

    def tell(
        self, key: PRNGKeyArray, state: PyTree, search: Search, draw: Draw, results: Results
    ) -> PyTree:
        """The next state. `draw` now knows of this batch's elites too."""


class _Stateless:
    def init(self, key: PRNGKeyArray, search: Search) -> None:
        return None

    def tell(self, key: Array, state: None, search: Search, draw: Draw, results: Results) -> None:
        return None


@dataclasses.dataclass(frozen=True)
class Mutation(_Stateless):
    """Mutates elites with the system's own `mutate`."""

    def ask(
        self, key: PRNGKeyArray, state: None, search: Search, draw: Draw
    ) -> tuple[PyTree, Array]:
        draw_key, vary_key = jax.random.split(key)
        parents, rows = draw(draw_key, search.batch_size)
        keys = jax.random.split(vary_key, search.batch_size)
        return search.map(search.mutated, keys, parents), rows


@dataclasses.dataclass(frozen=True)
class MutationAndChance(_Stateless, Validated):
    """Mutates elites with the system's own `mutate`, but draws a share of each batch afresh.

    Examples:
        >>> emitter = jx.MutationAndChance(random_share=0.1)
        >>> grid = jx.Grid(low=[0, 0], high=[600, 600], bins=50)
        >>> search = jx.QualityDiversity(jx.Maze(), jx.Measured("position"), grid, emitter=emitter)
    """

    random_share: float = setting(0.1, "share of each batch that has random parameters", high=1)

    def ask(
        self, key: PRNGKeyArray, state: None, search: Search, draw: Draw
    ) -> tuple[PyTree, Array]:
        def child(key: PRNGKeyArray, parent: PyTree, is_fresh: Array) -> PyTree:
            return lax.cond(
                is_fresh, lambda: search.system.sample(key), lambda: search.mutated(key, parent)
            )

        (draw_key, coin_key, vary_key), size = jax.random.split(key, 3), search.batch_size
        parents, rows = draw(draw_key, size)
        is_fresh = draws.uniform(coin_key, size) < self.random_share
        children = search.map(child, jax.random.split(vary_key, size), parents, is_fresh)
        return children, jnp.where(is_fresh, -1, rows)


@dataclasses.dataclass(frozen=True)
class IsoLine(_Stateless, Validated):
    """Iso+line variation (Vassiliades and Mouret 2018) of the parameters that are floats.

    From two elites, a child is `x + iso·N(0, I) + line·N(0, 1)·(y − x)`. Its other parameters are
    those of `x`. With `line=0`, this is plain Gaussian mutation.

    Examples:
        >>> emitter = jx.IsoLine(iso=0.01, line=0.2)
        >>> grid = jx.Grid(low=[0, 0], high=[600, 600], bins=50)
        >>> search = jx.QualityDiversity(jx.Maze(), jx.Measured("position"), grid, emitter=emitter)
    """

    iso: float = setting(0.005, "deviation of the noise on each parameter")
    line: float = setting(0.05, "deviation of the step along the line to another elite")

    def init(self, key: PRNGKeyArray, search: Search) -> None:
        count_floats(search.system)

    def ask(
        self, key: PRNGKeyArray, state: None, search: Search, draw: Draw
    ) -> tuple[PyTree, Array]:
        (x_key, y_key, noise_key), size = jax.random.split(key, 3), search.batch_size
        parents, rows = draw(x_key, size)
        x, y = jax.vmap(floats_of)(parents), jax.vmap(floats_of)(draw(y_key, size)[0])
        noise = draws.many_normal_unfused(noise_key, size, x.shape[1] + 1)
        children = x + self.iso * noise[:, 1:] + self.line * noise[:, :1] * (y - x)
        return jax.vmap(lambda *one: with_floats(search.system, *one))(parents, children), rows


def floats_of(params: PyTree) -> Float[Array, " floats"]:
    """One individual's float leaves, as one vector."""
    return ravel_pytree(list(filter(_is_float, jax.tree.leaves(params))))[0].astype(jnp.float32)


def with_floats(system: System, params: PyTree, floats: Float[Array, " floats"]) -> PyTree:
    """Replace the float leaves of `params` by `floats`, and clip to the system's bounds."""
    old, unravel = ravel_pytree(list(filter(_is_float, jax.tree.leaves(params))))
    new = iter(unravel(floats.astype(old.dtype)))
    changed = jax.tree.map(lambda leaf: next(new) if _is_float(leaf) else leaf, params)
    return system.clipped(changed)


def count_floats(system: System) -> int:
    count = jax.eval_shape(lambda: floats_of(system.sample(jax.random.key(0)))).size
    if not count:
        raise JaxploreError("this emitter varies floats, but the system's parameters have none")
    return count


def _is_float(leaf: Array) -> bool:
    return jnp.issubdtype(leaf.dtype, jnp.floating)
