"""A system from plain functions."""

import dataclasses
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.checks import traced
from jaxplore.core.classes import classes_of
from jaxplore.core.dynamics import Dynamics
from jaxplore.core.outcome import Outcome, Spec, as_outcome, with_channels
from jaxplore.core.settings import JaxploreError, warn

_MUTATION = 0.05


class Custom:
    """Your own system: how it runs, and the bounds `low` and `high` or `sample` and `mutate`.

        system = Custom(lambda key, angle: jnp.cos(angle * jnp.arange(9)), low=0, high=3)

    Each function is pure JAX, and for one individual.

    Args:
        rollout: `(key, params) -> Outcome`, or just its observation. Leave it out for a stepped
            system, or for a simulator that you drive through `ask` and `tell`.
        sample: `key -> params`, which are any pytree of arrays.
        mutate: `(key, params) -> params`.
        low, high: two pytrees of the same form: numbers, lists, arrays, or dicts of them. Samples
            are uniform between them, and mutants stay there.
        mutation: with bounds, the standard deviation of a mutation, as a share of each range.
        spec: needed only without `rollout`, or to set more than the observation's shape.
        film: `(key, params, count) -> observations` through a rollout, for `jaxplore replay`.
        start, advance, observe, steps, settled: in place of `rollout` and `film`, the parts of a
            `Stepped` system. Without `observe`, the state itself is the observation.
        classes: names for the values 0, 1, 2, ... of the measure `label`.
    """

    def __init__(
        self,
        rollout: Callable[..., Any] | None = None,
        sample: Callable[..., Any] | None = None,
        mutate: Callable[..., Any] | None = None,
        *,
        low: Any = None,
        high: Any = None,
        mutation: int | float = _MUTATION,
        spec: Spec | None = None,
        film: Callable[..., Array] | None = None,
        start: Callable[..., Any] | None = None,
        advance: Callable[..., Any] | None = None,
        observe: Callable[..., Any] | None = None,
        steps: int | None = None,
        settled: Callable[..., Any] | None = None,
        classes: Sequence[str] | None = None,
    ) -> None:
        functions = {"rollout": rollout, "sample": sample, "mutate": mutate, "film": film}
        stepping = {"start": start, "advance": advance, "observe": observe, "settled": settled}
        for name, function in (functions | stepping).items():
            if not (function is None or callable(function)):
                raise JaxploreError(f"{name} must be a function, not {function!r:.60}")
        if not isinstance(spec, Spec | None):
            raise JaxploreError(f"spec must be a Spec(shape), not {spec!r:.60}")
        if mutate is not None and mutation != _MUTATION:
            warn("mutation does nothing, as this system has a mutate of its own")
        if sample is not None and mutate is not None and not (low is None and high is None):
            warn("low and high do nothing, as this system has a sample and a mutate of its own")
        if low is not None and high is not None:
            box = _Box.of((low, high), mutation)
            if not (sample and mutate):
                self.clipped = box.clipped
            sample, mutate = sample or box.sample, mutate or box.mutate
        if sample is None or mutate is None:
            raise JaxploreError("a system needs the bounds low and high, or both sample and mutate")
        self.sample, self.mutate, self.film = sample, mutate, film

        self.rollout, self.dynamics = rollout and _giving_outcomes(rollout), None
        key = jax.eval_shape(lambda: jax.random.key(0))
        if steps is not None or any(stepping.values()):
            if rollout or not (start and advance) or steps is None:
                raise JaxploreError(
                    "a stepped system needs start, advance and steps, and no rollout"
                )
            observe = _giving_outcomes(observe or (lambda params, state: state))
            self.dynamics = Dynamics(start, advance, observe, steps, settled)
            self.dynamics.check(key, traced("sample", sample, key))
            self.rollout = self.dynamics.rollout
        if spec is None:
            if self.rollout is None:
                raise JaxploreError("a system without rollout needs spec=Spec(observation_shape)")
            example = traced("rollout", self.rollout, key, traced("sample", sample, key))
            spec = Spec(example.observation.shape)
        self.spec, self.class_names = spec, classes
        classes_of(self)  # which checks them


def _giving_outcomes(function: Callable[..., Any]) -> Callable[..., Outcome]:
    def outcome(*arguments: Any) -> Outcome:
        result = as_outcome(function(*arguments))
        return result._replace(observation=with_channels(result.observation))

    return outcome


@dataclasses.dataclass(frozen=True)
class _Box:
    """Parameters between two pytrees."""

    low: PyTree
    high: PyTree
    mutation: int | float

    @staticmethod
    def of(bounds: Any, mutation: int | float) -> "_Box":
        def as_array(values: Any) -> np.ndarray:
            if np.iscomplexobj(values):
                raise TypeError("a bound is complex")
            return np.asarray(values, np.float64)

        try:
            low, high = (
                jax.tree.map(as_array, side, is_leaf=lambda node: type(node) in (list, tuple))
                for side in bounds
            )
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
        if not _is_share(mutation):
            raise JaxploreError(f"mutation must be one number of at least 0, not {mutation!r:.60}")
        low, high = jax.tree.map(lambda bound: np.asarray(bound, np.float32), (low, high))
        return _Box(low, high, mutation)

    def sample(self, key: PRNGKeyArray) -> PyTree:
        (low, unravel), (high, _) = ravel_pytree(self.low), ravel_pytree(self.high)
        return unravel(jnp.minimum(low + (high - low) * draws.uniform(key, len(low)), high))

    def mutate(self, key: PRNGKeyArray, params: PyTree) -> PyTree:
        (low, unravel), (high, _) = ravel_pytree(self.low), ravel_pytree(self.high)
        noise = self.mutation * (high - low) * draws.normal(key, len(low))
        return unravel(jnp.clip(ravel_pytree(params)[0] + noise, low, high))

    def clipped(self, params: PyTree) -> PyTree:
        return jax.tree.map(jnp.clip, params, self.low, self.high)


def _is_share(value: Any) -> bool:
    is_number = isinstance(value, numbers.Real) or getattr(value, "size", 0) == 1
    return is_number and bool(0 <= value < np.inf)


def _check_range(name: str, low: Any, high: Any) -> None:
    """Parameters are float32, which must hold both ends and their difference."""
    is_finite = np.all(np.abs([low, high, high - low]) <= np.finfo(np.float32).max)
    if not (is_finite and np.all(low <= high)):
        raise JaxploreError(
            f"{name} must be finite with low <= high, in float32, not from {low} to {high}"
        )
    if np.any((low < high) & (np.float32(low) == np.float32(high))):
        warn(f"{name} from {low} to {high} are one number in float32: rescale that parameter")
