"""The ranges of a system's parameters, within which they are drawn and mutated."""

import contextlib
import dataclasses
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.magnitudes import resolution
from jaxplore.core.settings import JaxploreError, Number, Validated, finite_numbers
from jaxplore.core.system import System

_LARGEST_WHOLE = 2**23  # float32 holds the halves between whole numbers up to here
_FEWEST_VALUES = 100  # in a range of floats, so that a mutation can move within it


@dataclasses.dataclass(frozen=True)
class Uniform:
    """A float between two bounds.

    Attributes:
        mutation: the standard deviation of a mutation, as a share of the range. By default it is
            the system's.

    Examples:
        >>> system = jx.Custom(lambda key, p: p["x"], ranges={"x": jx.Uniform(0, 5, mutation=0.2)})
    """

    low: Any
    high: Any
    mutation: Any = None

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.low)

    def check(self, name: str) -> None:
        low, high = self._ends(name)
        if low < high and isinstance(self.high, bool | np.bool_):
            raise JaxploreError(
                f"the range of {name} would give fractions, which all count as true: "
                "use Choice([False, True])"
            )
        _check_range(f"the range of {name}", low, high)

    def _ends(self, name: str) -> tuple[float, ...]:
        ends = finite_numbers(f"the range of {name}", "low high", (self.low, self.high))
        if ends[0] > ends[1]:
            raise JaxploreError(f"the range of {name} is empty: {self.low} is above {self.high}")
        return ends

    def sample(self, uniform: Array) -> Array:
        return self.clipped(_rounded(self.low) + uniform * _rounded(self._width))

    def mutate(self, value: ArrayLike, normal: Array, uniform: Array) -> Array:
        return self.clipped(value + _rounded(self._size * self._width) * normal)

    def clipped(self, value: ArrayLike) -> Array:
        return jnp.clip(value, _rounded(self.low), _rounded(self.high)).astype(jnp.float32)

    @property
    def _width(self) -> np.ndarray:
        return np.asarray(np.subtract(self.high, self.low, dtype=np.float64))

    @property
    def _size(self) -> np.ndarray:
        return np.asarray(self.mutation, np.float64)


class LogUniform(Uniform):
    """A positive float that is drawn and mutated on a logarithmic scale.

    Examples:
        >>> system = jx.Custom(lambda key, p: p["rate"], ranges={"rate": jx.LogUniform(1e-4, 1)})
    """

    def check(self, name: str) -> None:
        super().check(name)
        if self.low < (least := float(np.finfo(np.float32).tiny)):
            raise JaxploreError(
                f"the range of {name} is logarithmic, so it must lie above 0: "
                f"in float32, from {least:.2g} on"
            )

    def sample(self, uniform: Array) -> Array:
        return self.clipped(jnp.exp(math.log(self.low) + uniform * math.log(self.high / self.low)))

    def mutate(self, value: ArrayLike, normal: Array, uniform: Array) -> Array:
        deviation = _rounded(self._size * math.log(self.high / self.low))
        return self.clipped(value * jnp.exp(deviation * normal))


class Integer(Uniform):
    """A whole number from `low` to `high`, both included.

    A mutant is rounded up or down at random, so that even small mutations move it now and then.

    Examples:
        >>> system = jx.Custom(lambda key, p: 1.0 * p["legs"], ranges={"legs": jx.Integer(2, 8)})
    """

    def check(self, name: str) -> None:
        if any(end % 1 or abs(end) > _LARGEST_WHOLE for end in self._ends(name)):
            raise JaxploreError(f"the range of {name} must be of whole numbers within ±2²³")

    def sample(self, uniform: Array) -> Array:
        return self.clipped(jnp.floor(uniform * _rounded(self._width + 1)) + _rounded(self.low))

    def mutate(self, value: ArrayLike, normal: Array, uniform: Array) -> Array:
        deviation = _rounded(self._size * (self._width + 1))
        return self.clipped(value + jnp.floor(deviation * normal + uniform))

    def clipped(self, value: ArrayLike) -> Array:
        return super().clipped(value).astype(jnp.int32)


@dataclasses.dataclass(frozen=True)
class Choice:
    """One of some options. Only a JAX function is given its index; elsewhere it is the option.

    Attributes:
        mutation: the chance that a mutant has another option. By default it is the system's.

    Examples:
        >>> waves = [jnp.sin, jnp.cos]
        >>> system = jx.Custom(
        ...     lambda key, p: jax.lax.switch(p["wave"], waves, jnp.arange(9.0)),
        ...     ranges={"wave": jx.Choice(["sine", "cosine"])},
        ... )
    """

    options: Sequence[Any]
    mutation: Any = None
    shape = ()

    def check(self, name: str) -> None:
        options = self.options if isinstance(self.options, list | tuple) else ()
        are_plain = all(isinstance(option, str | int | float) for option in options)
        if not (options and are_plain and len(set(options)) == len(options)):
            raise JaxploreError(
                f"the options of {name} must be a list of different names or numbers, "
                f"not {self.options!r:.60}"
            )

    def sample(self, uniform: Array) -> Array:
        return self.clipped(uniform * len(self.options))

    def mutate(self, value: ArrayLike, normal: Array, uniform: Array) -> Array:
        count = len(self.options)
        onward = 1 + jnp.floor(jax.scipy.special.ndtr(normal) * (count - 1)).astype(jnp.int32)
        return jnp.where(uniform < (self.mutation or 0), (value + onward) % count, value)

    def clipped(self, value: ArrayLike) -> Array:
        return jnp.clip(value, 0, len(self.options) - 1).astype(jnp.int32)


Range = Uniform | Choice


@dataclasses.dataclass(frozen=True)
class Ranges:
    """A pytree with a range in the place of each parameter, which is a number or an array."""

    ranges: PyTree

    @staticmethod
    def named(given: object, mutation: PyTree) -> "Ranges":
        """From a dict, in which a pair stands for a `Uniform`, and a number for a fixed value."""
        if not (isinstance(given, Mapping) and given and all(type(name) is str for name in given)):
            raise JaxploreError(f"ranges must be a dict from names to ranges, not {given!r:.60}")
        return Ranges({name: _as_range(name, one, mutation) for name, one in given.items()})

    @staticmethod
    def between(low: PyTree, high: PyTree, mutation: PyTree) -> "Ranges":
        """Floats between two pytrees of bounds. `mutation` is one number, or has their form."""
        low, high = _as_bounds(low, high)
        for (path, least), most in zip(
            jax.tree.leaves_with_path(low), jax.tree.leaves(high), strict=True
        ):
            _check_range(f"bounds{jax.tree_util.keystr(path)}", least, most)
        return Ranges(jax.tree.map(Uniform, low, high, _shares(mutation, low)))

    @property
    def options(self) -> dict[str, Sequence[str | Number]]:
        """Those of each `Choice`, by its name."""
        named = self.ranges.items() if isinstance(self.ranges, dict) else ()
        return {name: one.options for name, one in named if isinstance(one, Choice)}

    def sample(self, key: PRNGKeyArray) -> PyTree:
        uniform = self._dealt(draws.uniform(key, self._count))
        return jax.tree.map(lambda one, *given: one.sample(*given), self.ranges, uniform)

    def mutate(self, key: PRNGKeyArray, params: PyTree) -> PyTree:
        normal = self._dealt(draws.normal(key, self._count))
        uniform = self._dealt(draws.uniform(jax.random.fold_in(key, 1), self._count))
        given = params, normal, uniform
        return jax.tree.map(lambda one, *given: one.mutate(*given), self.ranges, *given)

    def clipped(self, params: PyTree) -> PyTree:
        return jax.tree.map(lambda one, value: one.clipped(value), self.ranges, params)

    @property
    def _count(self) -> int:
        return sum(math.prod(one.shape) for one in jax.tree.leaves(self.ranges))

    def _dealt(self, numbers: Array) -> PyTree:
        """A vector with a number for each parameter, in the form of the parameters."""
        ranges, form = jax.tree.flatten(self.ranges)
        parts = jnp.split(numbers, np.cumsum([math.prod(one.shape) for one in ranges])[:-1])
        return jax.tree.unflatten(form, map(jnp.reshape, parts, (one.shape for one in ranges)))


class WithRanges(Validated, System):
    """A base for our systems whose parameters are those of their `_ranges`."""

    @property
    def _ranges(self) -> Ranges:
        raise NotImplementedError

    def sample(self, key: PRNGKeyArray) -> PyTree:
        return self._ranges.sample(key)

    def mutate(self, key: PRNGKeyArray, params: PyTree) -> PyTree:
        return self._ranges.mutate(key, params)

    def clipped(self, params: PyTree) -> PyTree:
        return self._ranges.clipped(params)


def _as_range(name: str, given: PyTree, mutation: PyTree) -> Range:
    if type(given) is int:
        given = Integer(given, given)
    elif isinstance(given, numbers.Real):
        given = Uniform(float(given), float(given))
    elif isinstance(given, list | tuple) and len(given) == 2:
        given = Uniform(*given)
    if not isinstance(given, Range):
        raise JaxploreError(
            f"the range of {name} must be a number, (low, high), or a Uniform, LogUniform, "
            f"Integer or Choice, not {given!r:.60}"
        )
    given.check(name)
    size = mutation if given.mutation is None else given.mutation
    if not _is_share(size):
        raise JaxploreError(
            f"the mutation of {name} must be one number of at least 0, not {size!r:.60}"
        )
    return dataclasses.replace(given, mutation=np.asarray(size).item())


def _as_bounds(low: PyTree, high: PyTree) -> tuple[PyTree, PyTree]:
    """Two pytrees of float64 arrays with the same shapes."""

    def as_array(values: PyTree) -> np.ndarray:
        if np.iscomplexobj(values):
            raise TypeError("a bound is complex")
        return np.asarray(values, np.float64)

    def broadcast(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.asarray(own + np.zeros_like(other))

    try:
        least, most = (jax.tree.map(as_array, side, is_leaf=_is_an_array) for side in (low, high))
        return jax.tree.map(broadcast, least, most), jax.tree.map(broadcast, most, least)
    except (TypeError, ValueError) as error:
        raise JaxploreError(
            "low and high must be of the same form, such as [0, 0] and [1, 5], or {'a': 0} "
            f"and {{'a': 1}}, not {low!r} and {high!r}"
        ) from error


def _rounded(value: PyTree) -> np.ndarray:
    return np.asarray(value, np.float32)


def _is_an_array(node: PyTree) -> bool:
    """Whether a node is a number, an array, or a list or a tuple of those in one shape."""
    if type(node) not in (list, tuple):
        return isinstance(node, numbers.Number | np.ndarray | np.generic | jax.Array)
    return all(map(_is_an_array, node)) and len(set(map(np.shape, node))) == 1


def _is_share(value: object) -> bool:
    if not isinstance(value, numbers.Real | np.ndarray | jax.Array):
        return False
    number = np.asarray(value)
    return number.size == 1 and bool(0 <= number.item() < np.inf)


def _check_range(name: str, low: PyTree, high: PyTree) -> None:
    """Parameters are float32, which must hold both ends, their difference and values between."""
    is_finite = np.all(np.abs([low, high, high - low]) <= np.finfo(np.float32).max)
    if not (is_finite and np.all(low <= high)):
        raise JaxploreError(
            f"{name} must be finite with low <= high, in float32, not from {low} to {high}"
        )
    if np.any((low < high) & (high - low < _FEWEST_VALUES * resolution(low, high))):
        raise JaxploreError(
            f"parameters are float32, in which {name} from {low} to {high} would have under "
            f"{_FEWEST_VALUES} values: explore from 0 to 1, and shift and scale that in the rollout"
        )


def _shares(mutation: PyTree, like: PyTree) -> PyTree:
    """The size of a mutation for each parameter, in the form of the bounds."""
    if _is_share(mutation):
        return jax.tree.map(lambda _: np.asarray(mutation).item(), like)

    def broadcast(low: np.ndarray, size: PyTree) -> np.ndarray:
        return np.broadcast_to(np.asarray(size, np.float64), low.shape)

    with contextlib.suppress(TypeError, ValueError):
        sizes = jax.tree.map(broadcast, like, mutation)
        if all(((size >= 0) & (size < np.inf)).all() for size in jax.tree.leaves(sizes)):
            return sizes
    raise JaxploreError(
        "mutation must be one number of at least 0, or such numbers in the form of low, "
        f"not {mutation!r:.60}"
    )
