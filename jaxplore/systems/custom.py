"""A system from plain functions."""

import difflib
from collections.abc import Callable, Sequence

import jax
from jaxtyping import Array, PyTree

from jaxplore.core.checks import traced
from jaxplore.core.classes import classes_of
from jaxplore.core.dynamics import Dynamics
from jaxplore.core.outcome import Outcome, Spec, as_outcome, has_channels_first, with_channels
from jaxplore.core.plain_system import ABILITIES
from jaxplore.core.settings import JaxploreError, Setting
from jaxplore.core.starts import as_starts
from jaxplore.core.system import System
from jaxplore.systems.parameters import Ranges

_MUTATION = 0.05
_LEAST_LIKENESS = 0.75
_AXES = {"auto": 3, "trajectory": 2, "video": 4}
_OBSERVATION = Setting("auto", "", choices=tuple(_AXES))


class Custom(System):
    """Your own system: how it runs, and the bounds `low` and `high` or `sample` and `mutate`.

    Each function is pure JAX, and for one individual. Any other ability of a `System` may be set
    as an attribute afterwards.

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

    made_from: dict[str, object]
    """Its arguments and the abilities that were added, by which a run describes it."""

    def __init__(
        self,
        rollout: Callable[..., PyTree] | None = None,
        sample: Callable[..., PyTree] | None = None,
        mutate: Callable[..., PyTree] | None = None,
        *,
        low: PyTree = None,
        high: PyTree = None,
        mutation: PyTree = _MUTATION,
        spec: Spec | None = None,
        film: Callable[..., Array] | None = None,
        start: Callable[..., PyTree] | None = None,
        advance: Callable[..., PyTree] | None = None,
        observe: Callable[..., PyTree] | None = None,
        steps: int | None = None,
        settled: Callable[..., PyTree] | None = None,
        classes: Sequence[str] | None = None,
        ranges: PyTree = None,
        observation: str = "auto",
        snapshots: int = 0,
        starts: PyTree = None,
    ) -> None:
        arguments: dict[str, object] = {"rollout": rollout, "film": film}
        arguments |= {"sample": sample, "mutate": mutate}
        arguments |= {"start": start, "advance": advance, "observe": observe, "settled": settled}
        for name, function in arguments.items():
            if not (function is None or callable(function)):
                raise JaxploreError(f"{name} must be a function, not {function!r:.60}")
        if not isinstance(spec, Spec | None):
            raise JaxploreError(f"spec must be a Spec(shape), not {spec!r:.60}")
        _OBSERVATION.check("observation", observation)

        # These go past `__setattr__`, which is for the abilities that a user adds.
        own = vars(self)
        own |= _drawing(sample, mutate, low, high, ranges, mutation)
        own |= {"class_names": () if classes is None else classes, "dynamics": None}
        if film:
            own["film"] = film
        axes = len(spec.shape) if spec else _AXES[observation]
        key = jax.eval_shape(lambda: jax.random.key(0))
        params = traced("sample", self.sample, key)

        if steps is not None or start or advance or observe or settled:
            if rollout or not (start and advance) or steps is None:
                raise JaxploreError(
                    "a stepped system needs start, advance and steps, and no rollout"
                )
            look = _giving_outcomes(observe or _the_state_itself, 3 if snapshots else axes)
            own["dynamics"] = Dynamics(start, advance, look, steps, settled, snapshots=snapshots)
            own["dynamics"].check(key, params)
        elif snapshots:
            raise JaxploreError("snapshots needs a stepped system, with start, advance and steps")
        elif rollout:
            own["rollout"] = _giving_outcomes(rollout, axes)

        if spec is None and not self.can_make("rollout"):
            raise JaxploreError("a system without rollout needs spec=Spec(observation_shape)")
        own["spec"] = spec or _spec_of(traced("rollout", self.rollout, key, params), snapshots)
        if observation != "auto" and len(self.spec.shape) != _AXES[observation]:
            raise JaxploreError(f"an observation of shape {self.spec.shape} is no {observation}")
        if starts is not None:
            own["starts"] = as_starts(starts, self)
        classes_of(self)  # which checks them

        arguments |= {"low": low, "high": high, "ranges": ranges, "mutation": mutation}
        arguments |= {"spec": self.spec, "steps": steps, "snapshots": snapshots}
        arguments |= {"class_names": self.class_names, "starts": self.starts}
        own["made_from"] = own.get("made_from", {}) | arguments

    def __setattr__(self, name: str, value: object) -> None:
        """Add an ability, or an attribute of the user's own that is not like any ability."""
        near = difflib.get_close_matches(name, ABILITIES, 1, _LEAST_LIKENESS)
        if type(self) is Custom and near and near[0] != name:
            raise JaxploreError(f"{name} is no ability of a system; the nearest is {near[0]}")
        vars(self)[name] = value
        vars(self)["made_from"] = vars(self).get("made_from", {}) | {name: value}


def _drawing(
    sample: Callable[..., PyTree] | None,
    mutate: Callable[..., PyTree] | None,
    low: PyTree,
    high: PyTree,
    ranges: PyTree,
    mutation: PyTree,
) -> dict[str, object]:
    """A system's `sample` and `mutate`, and with ranges or bounds also `clipped` and `options`."""
    has_bounds = not (low is None and high is None)
    if mutate and mutation is not _MUTATION:
        raise JaxploreError("give either mutate or mutation, which sizes the default mutate")
    if sample and mutate and has_bounds:
        raise JaxploreError(
            "low and high would not bound your own sample and mutate: leave them out, and "
            "keep to the bounds in those functions"
        )
    if ranges is not None and has_bounds:
        raise JaxploreError("give either ranges, or low and high")

    if ranges is not None:
        allowed = Ranges.named(ranges, mutation)
    elif low is not None and high is not None:
        allowed = Ranges.between(low, high, mutation)
    elif sample and mutate:
        return {"sample": sample, "mutate": mutate}
    else:
        raise JaxploreError(
            "a system needs the bounds low and high, or ranges, or both sample and mutate"
        )
    abilities: dict[str, object] = {
        "sample": sample or allowed.sample,
        "mutate": mutate or allowed.mutate,
        "options": allowed.options,
    }
    return abilities if sample and mutate else abilities | {"clipped": allowed.clipped}


def _spec_of(example: Outcome, snapshots: int) -> Spec:
    shape = example.observation.shape
    if has_channels_first(image := shape[1:] if snapshots else shape):
        raise JaxploreError(
            f"an image of shape {image} seems to have its channels first: move them to the "
            "last axis, or if they are there, say so with spec=Spec(shape)"
        )
    return Spec(shape[1:]).over_time(snapshots) if snapshots else Spec(shape)


def _the_state_itself(params: PyTree, state: PyTree) -> PyTree:
    return state


def _giving_outcomes(function: Callable[..., PyTree], axes: int) -> Callable[..., Outcome]:
    def outcome(*arguments: PyTree) -> Outcome:
        result = as_outcome(function(*arguments))
        return result._replace(observation=with_channels(result.observation, axes))

    return outcome
