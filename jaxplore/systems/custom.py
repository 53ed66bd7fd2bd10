"""A system from plain functions."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jaxtyping import Array

from jaxplore.core.checks import traced
from jaxplore.core.classes import classes_of
from jaxplore.core.dynamics import Dynamics
from jaxplore.core.outcome import Outcome, Spec, as_outcome, has_channels_first, with_channels
from jaxplore.core.settings import JaxploreError, Setting
from jaxplore.core.starts import as_starts
from jaxplore.systems.parameters import Box, Ranges

_MUTATION = 0.05
_AXES = {"auto": 3, "trajectory": 2, "video": 4}
_OBSERVATION = Setting("auto", "", choices=tuple(_AXES))


class Custom:
    """Your own system: how it runs, and the bounds `low` and `high` or `sample` and `mutate`.

    Each function is pure JAX, and for one individual.

    Args:
        rollout: `(key, params) -> Outcome`, or just its observation. Leave it out for a stepped
            system, or for a simulator that you drive through `ask` and `tell`.
        sample: `key -> params`, which are any pytree of arrays.
        mutate: `(key, params) -> params`.
        low: any pytree of numbers and arrays. A list of numbers counts as one array.
        high: one of the same form. Samples are uniform between the two, and mutants stay there.
        mutation: with bounds, the standard deviation of a mutation, as a share of each range.
            It is one number, or has the form of `low`.
        ranges: in place of bounds, a dict from names to `(low, high)`, `Uniform`, `LogUniform`,
            `Integer` or `Choice`. The parameters are then a dict with those names.
        spec: needed only without `rollout`, or to set more than the observation's shape.
        film: `(key, params, count) -> observations` through a rollout, for `jaxplore replay`.
        start: `(key, params) -> state`. With `advance` and `steps` it makes a `Stepped` system,
            which needs no `rollout` and no `film`.
        advance: `(params, state) -> state`.
        observe: `(params, state) -> Outcome`. Without it, the state itself is the observation.
        steps: how often a rollout advances.
        settled: `state -> flag`, which ends a rollout early.
        classes: names for the values 0, 1, 2, ... of the measure `label`.
        observation: `"trajectory"` if a matrix is `(steps, features)`, or `"video"` if the first
            axis is time. Otherwise a matrix is an image.
        snapshots: observe a stepped system at so many times: as a video, or for vectors, as a
            trajectory.
        starts: parameters with a row for each individual, which a search tries first.

    Examples:
        >>> system = jx.Custom(lambda key, x: jnp.sin(x * jnp.arange(9)), low=0, high=3)
        >>> system.spec.shape
        (9,)
    """

    def __init__(
        self,
        rollout: Callable[..., Any] | None = None,
        sample: Callable[..., Any] | None = None,
        mutate: Callable[..., Any] | None = None,
        *,
        low: Any = None,
        high: Any = None,
        mutation: Any = _MUTATION,
        spec: Spec | None = None,
        film: Callable[..., Array] | None = None,
        start: Callable[..., Any] | None = None,
        advance: Callable[..., Any] | None = None,
        observe: Callable[..., Any] | None = None,
        steps: int | None = None,
        settled: Callable[..., Any] | None = None,
        classes: Sequence[str] | None = None,
        ranges: Any = None,
        observation: str = "auto",
        snapshots: int = 0,
        starts: Any = None,
    ) -> None:
        functions = {"rollout": rollout, "sample": sample, "mutate": mutate, "film": film}
        stepping = {"start": start, "advance": advance, "observe": observe, "settled": settled}
        for name, function in (functions | stepping).items():
            if not (function is None or callable(function)):
                raise JaxploreError(f"{name} must be a function, not {function!r:.60}")
        if not isinstance(spec, Spec | None):
            raise JaxploreError(f"spec must be a Spec(shape), not {spec!r:.60}")
        if mutate is not None and mutation is not _MUTATION:
            raise JaxploreError("give either mutate or mutation, which sizes the default mutate")
        if sample is not None and mutate is not None and not (low is None and high is None):
            raise JaxploreError(
                "low and high would not bound your own sample and mutate: leave them out, and "
                "keep to the bounds in those functions"
            )
        _OBSERVATION.check("observation", observation)
        box: Box | Ranges | None = None
        if ranges is not None:
            if not (low is None and high is None):
                raise JaxploreError("give either ranges, or low and high")
            box = Ranges.of(ranges, mutation)
            self.options = box.options
        elif low is not None and high is not None:
            box = Box.of((low, high), mutation)
        if box:
            if not (sample and mutate):
                self.clipped = box.clipped
            sample, mutate = sample or box.sample, mutate or box.mutate
        if sample is None or mutate is None:
            raise JaxploreError(
                "a system needs the bounds low and high, or ranges, or both sample and mutate"
            )
        self.sample, self.mutate, self.film = sample, mutate, film

        axes = len(spec.shape) if spec else _AXES[observation]
        self.rollout, self.dynamics = rollout and _giving_outcomes(rollout, axes), None
        key = jax.eval_shape(lambda: jax.random.key(0))
        if steps is not None or any(stepping.values()):
            if rollout or not (start and advance) or steps is None:
                raise JaxploreError(
                    "a stepped system needs start, advance and steps, and no rollout"
                )
            observe = _giving_outcomes(
                observe or (lambda params, state: state), 3 if snapshots else axes
            )
            self.dynamics = Dynamics(start, advance, observe, steps, settled, snapshots=snapshots)
            self.dynamics.check(key, traced("sample", sample, key))
            self.rollout = self.dynamics.rollout
        elif snapshots:
            raise JaxploreError("snapshots needs a stepped system, with start, advance and steps")
        if spec is None:
            if self.rollout is None:
                raise JaxploreError("a system without rollout needs spec=Spec(observation_shape)")
            example = traced("rollout", self.rollout, key, traced("sample", sample, key))
            shape = example.observation.shape
            if has_channels_first(image := shape[1:] if snapshots else shape):
                raise JaxploreError(
                    f"an image of shape {image} seems to have its channels first: move them to the "
                    "last axis, or if they are there, say so with spec=Spec(shape)"
                )
            spec = Spec(shape[1:]).over_time(snapshots) if snapshots else Spec(shape)
        if observation != "auto" and len(spec.shape) != _AXES[observation]:
            raise JaxploreError(f"an observation of shape {spec.shape} is no {observation}")
        if starts is not None:
            self.starts = as_starts(starts, self)
        self.spec, self.class_names = spec, classes
        classes_of(self)  # which checks them


def _giving_outcomes(function: Callable[..., Any], axes: int) -> Callable[..., Outcome]:
    def outcome(*arguments: Any) -> Outcome:
        result = as_outcome(function(*arguments))
        return result._replace(observation=with_channels(result.observation, axes))

    return outcome
