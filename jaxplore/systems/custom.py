"""A system from plain functions."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PRNGKeyArray, PyTree

from jaxplore.core import draws
from jaxplore.core.outcome import Outcome, Spec, as_outcome, with_channels
from jaxplore.core.rollout import traced
from jaxplore.core.settings import JaxploreError


class Custom:
    """Your own system: `rollout`, and either the bounds `low` and `high`, or `sample` and `mutate`.

        system = Custom(lambda key, angle: jnp.cos(angle * jnp.arange(9)), low=0, high=3)

    Each function is pure JAX, and for one individual.

    Args:
        rollout: `(key, params) -> Outcome`, or just its observation. Leave it out for a simulator
            that you drive through `ask` and `tell`.
        sample: `key -> params`, which are any pytree of arrays.
        mutate: `(key, params) -> params`.
        low, high: two pytrees of the same form: numbers, lists, arrays, or dicts of them. Samples
            are uniform between them, and mutants stay there.
        mutation: with bounds, the standard deviation of a mutation, as a share of each range.
        spec: needed only without `rollout`, or to set more than the observation's shape.
        film: `(key, params, count) -> observations` through a rollout, for `jaxplore replay`.
    """

    def __init__(
        self,
        rollout: Callable[..., Any] | None = None,
        sample: Callable[..., Any] | None = None,
        mutate: Callable[..., Any] | None = None,
        *,
        low: Any = None,
        high: Any = None,
        mutation: int | float = 0.05,
        spec: Spec | None = None,
        film: Callable[..., Array] | None = None,
    ) -> None:
        if low is not None and high is not None:
            box = _Box.of((low, high), mutation)
            sample, mutate = sample or box.sample, mutate or box.mutate
        if sample is None or mutate is None:
            raise JaxploreError("a system needs the bounds low and high, or both sample and mutate")
        self.sample, self.mutate, self.film = sample, mutate, film

        def outcome(key: PRNGKeyArray, params: Any) -> Outcome:
            assert rollout is not None
            result = as_outcome(rollout(key, params))
            return result._replace(observation=with_channels(result.observation))

        self.rollout = None if rollout is None else outcome
        if spec is None:
            if rollout is None:
                raise JaxploreError("a system without rollout needs spec=Spec(observation_shape)")
            key = jax.eval_shape(lambda: jax.random.key(0))
            params = traced("sample", lambda: jax.eval_shape(sample, key))
            example = traced("rollout", lambda: jax.eval_shape(outcome, key, params))
            spec = Spec(example.observation.shape)
        self.spec = spec


@dataclasses.dataclass(frozen=True)
class _Box:
    """Parameters between two pytrees."""

    low: PyTree
    high: PyTree
    mutation: int | float

    @staticmethod
    def of(bounds: Any, mutation: int | float) -> "_Box":
        def as_array(values: Any) -> np.ndarray:
            return np.asarray(values, np.float32)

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
            if not (np.isfinite([least, most]).all() and np.all(least <= most)):
                raise JaxploreError(
                    f"bounds{jax.tree_util.keystr(path)} must be finite with low <= high, "
                    f"not from {least} to {most}"
                )
        if not 0 <= mutation < np.inf:
            raise JaxploreError(f"mutation must be a number of at least 0, not {mutation!r}")
        return _Box(low, high, mutation)

    def sample(self, key: PRNGKeyArray) -> PyTree:
        (low, unravel), (high, _) = ravel_pytree(self.low), ravel_pytree(self.high)
        return unravel(jnp.minimum(low + (high - low) * draws.uniform(key, len(low)), high))

    def mutate(self, key: PRNGKeyArray, params: PyTree) -> PyTree:
        (low, unravel), (high, _) = ravel_pytree(self.low), ravel_pytree(self.high)
        noise = self.mutation * (high - low) * draws.normal(key, len(low))
        return unravel(jnp.clip(ravel_pytree(params)[0] + noise, low, high))
