"""The parameters of a system: floats in a box, or named ranges of several kinds."""

import dataclasses
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.magnitudes import resolution
from jaxplore.core.settings import JaxploreError, finite_numbers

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
        return self.clipped(float(self.low) + uniform * float(self.high - self.low))

    def mutate(self, value: Array, size: Any, normal: Array, uniform: Array) -> Array:
        return self.clipped(value + size * float(self.high - self.low) * normal)

    def clipped(self, value: Array) -> Array:
        return jnp.clip(value, float(self.low), float(self.high)).astype(jnp.float32)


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

    def mutate(self, value: Array, size: Any, normal: Array, uniform: Array) -> Array:
        return self.clipped(value * jnp.exp(size * math.log(self.high / self.low) * normal))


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
        return self.clipped(jnp.floor(uniform * (self.high - self.low + 1)) + self.low)

    def mutate(self, value: Array, size: Any, normal: Array, uniform: Array) -> Array:
        return self.clipped(value + jnp.floor(size * (self.high - self.low + 1) * normal + uniform))

    def clipped(self, value: Array) -> Array:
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

    def mutate(self, value: Array, size: Any, normal: Array, uniform: Array) -> Array:
        count = len(self.options)
        onward = 1 + jnp.floor(jax.scipy.special.ndtr(normal) * (count - 1)).astype(jnp.int32)
        return jnp.where(uniform < size, (value + onward) % count, value)

    def clipped(self, value: Array) -> Array:
        return jnp.clip(value, 0, len(self.options) - 1).astype(jnp.int32)


@dataclasses.dataclass(frozen=True)
class Ranges:
    """Parameters as a dict, each with a range of its own kind."""

    ranges: dict[str, Uniform | Choice]

    @staticmethod
    def of(given: Any, mutation: Any) -> "Ranges":
        """A pair stands for a `Uniform`, and a number for a value that is fixed."""
        if not (isinstance(given, Mapping) and given and all(type(name) is str for name in given)):
            raise JaxploreError(f"ranges must be a dict from names to ranges, not {given!r:.60}")

        def checked(name: str, one: Any) -> Uniform | Choice:
            one = Integer(one, one) if type(one) is int else one
            one = (one, one) if isinstance(one, numbers.Real) else one
            one = Uniform(*one) if isinstance(one, list | tuple) and len(one) == 2 else one
            if not isinstance(one, Uniform | Choice):
                raise JaxploreError(
                    f"the range of {name} must be a number, (low, high), or a Uniform, LogUniform, "
                    f"Integer or Choice, not {one!r:.60}"
                )
            one.check(name)
            if not _is_share(size := mutation if one.mutation is None else one.mutation):
                raise JaxploreError(
                    f"the mutation of {name} must be one number of at least 0, not {size!r:.60}"
                )
            return dataclasses.replace(one, mutation=size)

        return Ranges({name: checked(name, one) for name, one in given.items()})

    @property
    def options(self) -> dict[str, Sequence[Any]]:
        return {name: one.options for name, one in self.ranges.items() if isinstance(one, Choice)}

    def sample(self, key: PRNGKeyArray) -> dict[str, Array]:
        drawn = zip(self.ranges.items(), draws.uniform(key, len(self.ranges)), strict=True)
        return {name: one.sample(uniform) for (name, one), uniform in drawn}

    def mutate(self, key: PRNGKeyArray, params: dict[str, Any]) -> dict[str, Array]:
        (first, second), count = jax.random.split(key), len(self.ranges)
        noises = zip(draws.normal(first, count), draws.uniform(second, count), strict=True)
        return {
            name: one.mutate(params[name], one.mutation, *noise)
            for (name, one), noise in zip(self.ranges.items(), noises, strict=True)
        }

    def clipped(self, params: dict[str, Any]) -> dict[str, Array]:
        return {name: one.clipped(params[name]) for name, one in self.ranges.items()}


@dataclasses.dataclass(frozen=True)
class Box:
    """Floats between two pytrees."""

    low: PyTree
    high: PyTree
    mutation: Any
    """A share of each range: one number, or a vector with one for each parameter."""

    @staticmethod
    def of(bounds: Any, mutation: Any) -> "Box":
        def as_array(values: Any) -> np.ndarray:
            if np.iscomplexobj(values):
                raise TypeError("a bound is complex")
            return np.asarray(values, np.float64)

        try:
            low, high = (jax.tree.map(as_array, side, is_leaf=_is_an_array) for side in bounds)
            low = jax.tree.map(lambda low, high: low + np.zeros_like(high), low, high)
            high = jax.tree.map(lambda low, high: high + np.zeros_like(low), low, high)
        except (TypeError, ValueError) as error:
            raise JaxploreError(
                "low and high must be of the same form, such as [0, 0] and [1, 5], or {'a': 0} "
                f"and {{'a': 1}}, not {bounds[0]!r} and {bounds[1]!r}"
            ) from error
        for (path, least), most in zip(
            jax.tree.leaves_with_path(low), jax.tree.leaves(high), strict=True
        ):
            _check_range(f"bounds{jax.tree_util.keystr(path)}", least, most)
        mutation = mutation if _is_share(mutation) else _shares(mutation, low)
        low, high = jax.tree.map(lambda bound: np.asarray(bound, np.float32), (low, high))
        return Box(low, high, mutation)

    def sample(self, key: PRNGKeyArray) -> PyTree:
        (low, unravel), (high, _) = ravel_pytree(self.low), ravel_pytree(self.high)
        return unravel(jnp.minimum(low + (high - low) * draws.uniform(key, len(low)), high))

    def mutate(self, key: PRNGKeyArray, params: PyTree) -> PyTree:
        (low, unravel), (high, _) = ravel_pytree(self.low), ravel_pytree(self.high)
        noise = self.mutation * (high - low) * draws.normal(key, len(low))
        return unravel(jnp.clip(ravel_pytree(params)[0] + noise, low, high))

    def clipped(self, params: PyTree) -> PyTree:
        return jax.tree.map(jnp.clip, params, self.low, self.high)


def _is_an_array(node: Any) -> bool:
    """Whether a node is a number, an array, or a list or a tuple of those in one shape."""
    if type(node) not in (list, tuple):
        return isinstance(node, numbers.Number | np.ndarray | np.generic | jax.Array)
    return all(map(_is_an_array, node)) and len(set(map(np.shape, node))) == 1


def _is_share(value: Any) -> bool:
    is_number = isinstance(value, numbers.Real) or getattr(value, "size", 0) == 1
    return is_number and bool(0 <= value < np.inf)


def _check_range(name: str, low: Any, high: Any) -> None:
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


def _shares(mutation: Any, like: PyTree) -> np.ndarray:
    """A mutation size for each parameter, ravelled as they are."""
    try:
        sizes = jax.tree.map(lambda low, size: np.broadcast_to(size, low.shape), like, mutation)
        shares = np.hstack([size.ravel() for size in jax.tree.leaves(sizes)]).astype(np.float32)
    except (TypeError, ValueError):
        shares = np.array([np.nan])
    if not all(map(_is_share, shares)):
        raise JaxploreError(
            "mutation must be one number of at least 0, or such numbers in the form of low, "
            f"not {mutation!r:.60}"
        )
    return shares
