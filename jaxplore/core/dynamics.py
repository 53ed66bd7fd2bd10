"""Stepped systems: one loop over time, from which rollouts, films and paths are all made."""

import dataclasses
import math
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap
from jaxtyping import Array, PRNGKeyArray, PyTree

from jaxplore.core.checks import require_same_form, traced
from jaxplore.core.control import put, take
from jaxplore.core.outcome import Outcome, as_outcome
from jaxplore.core.settings import JaxploreError, Setting

T = TypeVar("T")

SNAPSHOTS = "observe a video with this many frames; 0: only the last frame"


class Stepped(Protocol):
    """A system that says what one step of time does. It needs no `rollout` and no `film`.

    It may also have `settled(state)`, which ends a rollout early: more steps would change nothing,
    or it has failed.

    Examples:
        >>> start, advance = lambda key, rate: jnp.float32(0.5), lambda rate, x: rate * x * (1 - x)
        >>> logistic = jx.Custom(start=start, advance=advance, steps=100, low=2, high=4)
    """

    steps: int

    def start(self, key: PRNGKeyArray, params: PyTree) -> PyTree:
        """The state before the first step."""

    def advance(self, params: PyTree, state: PyTree) -> PyTree:
        """The state one step later."""

    def observe(self, params: PyTree, state: PyTree) -> Any:
        """The `Outcome` of a rollout that ends in this state, or only its observation."""


def repeat(
    advance: Callable[[T], T],
    state: T,
    steps: Any,
    settled: Callable[[T], Array] | None = None,
    stride: int = 1,
) -> T:
    """The state after so many steps, or as soon as it has settled.

    `settled` is called whenever the number of steps left is a multiple of `stride`. So a state that
    repeats with that period can stop early, and still end in the right phase.
    """
    if settled is None:
        return lax.fori_loop(0, steps, lambda _, state: advance(state), state)

    def goes_on(carry: tuple[Array, T]) -> Array:
        return (carry[0] < steps // stride) & jnp.logical_not(settled(carry[1]))

    def one_stride(carry: tuple[Array, T]) -> tuple[Array, T]:
        turns, state = carry
        for _ in range(stride):
            state = advance(state)
        return turns + 1, state

    state = repeat(advance, state, steps % stride) if stride > 1 else state
    return lax.while_loop(goes_on, one_stride, (jnp.int32(0), state))[1]


@dataclasses.dataclass(frozen=True)
class Dynamics:
    """The functions of a `Stepped` system, from which its rollout, film and path are made.

    Attributes:
        stride: how many steps go between two calls of `settled`.
        picture: `(params, state) -> image` for films, if they show more than the observation.
        population_last: whether `start` and `advance` work with any trailing axes. `vmap` then puts
            its axis there: first, it would leave a CPU's vector lanes to an axis of two wheels.
        active_share: under `vmap`, the share of a batch that advances at a time. Below 1, one that
            has settled makes way for one that waits, which pays if most settle early.
        leap: `(params, state, steps) -> state`, a faster way to take many steps.
        snapshots: if above 0, a rollout's observation is so many of `observe`'s in a row, at even
            times up to the last. Images then make a video, and vectors a trajectory.
        edit: a function that is applied to that sequence of snapshots.
    """

    start: Callable[[PRNGKeyArray, Any], Any]
    advance: Callable[[Any, Any], Any]
    observe: Callable[[Any, Any], Any]
    steps: int
    settled: Callable[[Any], Array] | None = None
    stride: int = 1
    picture: Callable[[Any, Any], Array] | None = None
    population_last: bool = False
    active_share: float = 1.0
    leap: Callable[[Any, Any, Any], Any] | None = None
    snapshots: int = 0
    edit: Callable[[Array], Array] | None = None

    def check(self, key: Any, params: PyTree) -> None:
        """Trace each function alone, so that an error names the one at fault."""
        Setting(1, "", low=1).check("steps", self.steps)
        check_snapshots(self.snapshots, self.steps)
        state = traced("start", self.start, key, params)
        later = traced("advance", self.advance, params, state)
        require_same_form("advance must keep the form that start gives,", later, state)
        traced("observe", self.observe, params, state)
        if self.settled and getattr(traced("settled", self.settled, state), "shape", None) != ():
            raise JaxploreError("settled must return one flag")

    def advanced(self, params: PyTree, state: T, steps: Any) -> T:
        if self.leap:
            return self.leap(params, state, steps)
        return repeat(partial(self.advance, params), state, steps, self.settled, self.stride)

    def last_state(self, key: Array, params: PyTree, steps: Any) -> PyTree:
        if self.active_share == 1:
            return self.advanced(params, self.start(key, params), steps)
        # `jit` keeps the constants inside: `custom_vmap` fails if a batched `cond` gets at them.
        advanced = custom_vmap(jax.jit(lambda *arguments: self.advanced(*arguments)))
        advanced.def_vmap(self._advanced_in_turns)
        return advanced(params, self.start(key, params), jnp.asarray(steps, jnp.int32))

    def _advanced_in_turns(self, size: int, batched: list, *arguments: Any) -> tuple[Any, Any]:
        """`vmap(advanced)`, where each iteration advances only the first few unfinished states."""
        params, states, steps = jax.tree.map(partial(_as_batch, size), list(arguments), batched)

        def is_waiting(carry: tuple[Any, Array]) -> Array:
            has_settled = jax.vmap(self.settled)(carry[0]) if self.settled else False
            return (carry[1] > 0) & jnp.logical_not(has_settled)

        def turn(carry: tuple[Any, Array]) -> tuple[Any, Array]:
            states, left = carry
            width = math.ceil(self.active_share * size)
            (rows,) = jnp.nonzero(is_waiting(carry), size=width, fill_value=size)
            later = jax.vmap(self.advance)(*take((params, states), rows))
            return put(states, rows, later), put(left, rows, left[rows] - 1)

        states, _ = lax.while_loop(lambda carry: is_waiting(carry).any(), turn, (states, steps))
        return states, jax.tree.map(lambda _: True, states)

    def rollout(self, key: PRNGKeyArray, params: PyTree) -> Outcome:
        if self.snapshots:
            states = self._states_at(self._evenly(self.snapshots + 1)[1:], key, params)
            row = lax.map(lambda state: self._outcome(params, state).observation, states)
            outcome = self._outcome(params, take(states, -1))
            return outcome._replace(observation=self.edit(row) if self.edit else row)
        last_state = self._laid_out(partial(self.last_state, steps=self.steps))
        return self._outcome(params, last_state(key, params))

    def film(self, key: PRNGKeyArray, params: PyTree, count: int) -> Array:
        """Up to `count` pictures, evenly spaced from the first state to the last."""
        look = self.picture or (lambda *both: self._outcome(*both).observation)
        return self.seen_at(key, params, self._evenly(min(count, self.steps + 1)), look)

    def path(self, key: PRNGKeyArray, params: PyTree, count: int) -> Array:
        """The measure `position` at `count` even times, from the first state to the last."""

        def position(params: PyTree, state: PyTree) -> Array:
            return self._outcome(params, state).measures["position"]

        return self.seen_at(key, params, self._evenly(count), position)

    def seen_at(self, key: PRNGKeyArray, params: PyTree, times: Any, look: Callable) -> PyTree:
        """`look(params, state)` after each of these rising numbers of steps."""

        @jax.jit  # `jit` drops the parts of the states that `look` does not read
        def seen(key: PRNGKeyArray, params: PyTree) -> PyTree:
            return lax.map(partial(look, params), self._states_at(times, key, params))

        return seen(key, params)

    def _states_at(self, times: Any, key: PRNGKeyArray, params: PyTree) -> PyTree:
        def states(key: Array, params: PyTree) -> PyTree:
            def next_state(state: PyTree, gap: Array) -> tuple[PyTree, PyTree]:
                state = self.advanced(params, state, gap)
                return state, state

            gaps = jnp.diff(jnp.asarray(times, jnp.int32), prepend=jnp.int32(0))
            return lax.scan(next_state, self.start(key, params), gaps)[1]

        return self._laid_out(states)(key, params)

    def _evenly(self, count: int) -> np.ndarray:
        return np.linspace(0, self.steps, count).astype(np.int32)

    def _outcome(self, params: PyTree, state: PyTree) -> Outcome:
        return as_outcome(self.observe(params, state))

    def _laid_out(self, simulate: Callable[..., T]) -> Callable[..., T]:
        return _with_population_last(simulate) if self.population_last else simulate


def check_snapshots(snapshots: Any, steps: int) -> None:
    Setting(0, "", high=steps).check("snapshots", snapshots)


def dynamics_of(owner: object, has_own_rollout: bool) -> Dynamics | None:
    """The dynamics of an object that is `Stepped`, and `None` for any other."""
    names = "sample", "start", "advance", "observe", "steps", "settled"
    members: dict[str, Any] = {name: getattr(owner, name, None) for name in names}
    sample, *functions, steps, settled = members.values()
    if steps is None or not all(map(callable, functions)):
        return None
    start, advance, observe = functions
    dynamics = Dynamics(start, advance, observe, steps, settled)
    if has_own_rollout:
        try:
            key = jax.eval_shape(lambda: jax.random.key(0))
            dynamics.check(key, traced("sample", sample, key))
        # The members only share the names, and are helpers of its own rollout.
        except JaxploreError:
            return None
    return dynamics


def _as_batch(size: int, array: Any, is_batched: bool) -> Array:
    return jnp.asarray(array) if is_batched else jnp.broadcast_to(array, (size, *array.shape))


def _with_population_last(simulate: Callable[..., T]) -> Callable[..., T]:
    wrapped = custom_vmap(simulate)

    @wrapped.def_vmap
    def _(size: int, batched: list, *arguments: Any) -> tuple[Any, Any]:
        def to_last(array: Array, is_batched: bool) -> Array:
            return jnp.moveaxis(_as_batch(size, array, is_batched), 0, -1)

        results = wrapped(*jax.tree.map(to_last, list(arguments), batched))
        first = jax.tree.map(lambda array: jnp.moveaxis(array, -1, 0), results)
        return first, jax.tree.map(lambda _: True, results)

    return wrapped
