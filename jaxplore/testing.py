"""Checks that a system of your own keeps the contract."""

from collections.abc import Callable
from functools import partial

import chex
import jax
import numpy as np
from jaxtyping import PyTree

from jaxplore.core.checks import called, require_same_form, traced
from jaxplore.core.control import take
from jaxplore.core.explorer import BaseExplorer, ExplorerState
from jaxplore.core.outcome import Outcome, as_outcome, is_usable
from jaxplore.core.plain_system import as_system
from jaxplore.core.rollout import CAUSES, example_of
from jaxplore.core.settings import JaxploreError
from jaxplore.core.system import System

__all__ = ["check_system"]

_TRIED = 8


def check_system(system: object, samples: int = 8) -> None:
    """Raise a `JaxploreError` that names the first promise that a system breaks.

    It runs each function on `samples` individuals, under `jit` and `vmap`, twice.
    """
    check_shapes(system := as_system(system))
    keys, other_keys = jax.random.split(jax.random.key(0), (2, samples))
    params = _repeatable("sample", system.sample, keys)
    _require(
        _holds(chex.assert_tree_all_finite, params), "sample gave parameters that are not finite"
    )
    _require(_varies(params), "sample gave the same parameters for every key")
    mutants = _repeatable("mutate", system.mutate, other_keys, params)
    _require(
        _holds(chex.assert_tree_all_finite, mutants), "mutate gave parameters that are not finite"
    )
    _require(not _holds(chex.assert_trees_all_equal, mutants, params), "mutate changed nothing")
    if not system.can_make("rollout"):
        return

    outcomes = _repeatable("rollout", partial(_outcome, system), keys, params)
    is_any_usable = jax.vmap(is_usable)(outcomes).any()
    _require(is_any_usable, f"all {samples} rollouts were invalid or not finite")
    _require_unit_range(system, outcomes)


def check_image_range(system: System, samples: int = 4) -> None:
    """The part of `check_system` without which every rollout of a run might be invalid."""
    if system.spec.is_packed and system.can_make("rollout"):
        keys = jax.random.split(jax.random.key(0), samples)
        _require_unit_range(system, _outcomes(system, keys, jax.vmap(system.sample)(keys)))


def why_invalid(explorer: BaseExplorer, state: ExplorerState) -> str:
    """Say why rollouts are invalid. For images, this runs some that the explorer would try."""
    if explorer.system.spec.is_packed and explorer.system.can_make("rollout"):
        proposal = jax.device_get(jax.jit(explorer.ask)(jax.random.key(0), state).params)
        params = take(proposal, slice(_TRIED))
        keys = jax.random.split(jax.random.key(0), len(jax.tree.leaves(params)[0]))
        if fault := _range_fault(explorer.system, _outcomes(explorer.system, keys, params)):
            return fault
    return f"{CAUSES}, or their fitness is not finite" if explorer.keeps_elites else CAUSES


def _outcomes(system: System, keys: jax.Array, params: PyTree) -> Outcome:
    return called("rollout", jax.jit(jax.vmap(partial(_outcome, system))), keys, params)


def _outcome(system: System, key: jax.Array, params: PyTree) -> Outcome:
    return as_outcome(system.rollout(key, params))


def _require_unit_range(system: System, outcomes: Outcome) -> None:
    _require(not (fault := _range_fault(system, outcomes)), fault)


def _range_fault(system: System, outcomes: Outcome) -> str:
    images = np.asarray(outcomes.observation)[np.asarray(jax.vmap(is_usable)(outcomes))]
    if not system.spec.is_packed or system.spec.can_hold(images):
        return ""
    return (
        f"rollout gave an image with values from {float(images.min()):.3g} to "
        f"{float(images.max()):.3g}, but what lies outside [0, 1] is cut off, so such a rollout is "
        "invalid: rescale it, or ravel it if it is no image"
    )


def check_shapes(system: System) -> None:
    """The part of `check_system` that only traces, and so is quick."""
    key = jax.eval_shape(lambda: jax.random.key(0))
    params = traced("sample", system.sample, key)
    _require(bool(jax.tree.leaves(params)), "sample must return arrays, and returned none")
    _require(
        not any(
            jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
            for leaf in jax.tree.leaves(params)
        ),
        "sample must not return a key, which cannot be saved: return its jax.random.key_data",
    )
    mutant = traced("mutate", system.mutate, key, params)
    require_same_form("mutate must keep the form that sample gives,", mutant, params)
    if dynamics := system.dynamics:
        dynamics.check(key, params)
    if not system.knows_its_form:
        return
    _, outcome = called("rollout", example_of, system)
    if (bounds := system.position_bounds) is not None:
        _require(
            np.shape(bounds) == (2, 2) and np.shape(outcome.measures.get("position", ())) == (2,),
            "position_bounds must be ((x_low, x_high), (y_low, y_high)), "
            "for a measure position of two numbers",
        )


def _repeatable(name: str, function: Callable, *arguments: PyTree) -> PyTree:
    def afresh() -> PyTree:
        return called(name, jax.jit(jax.vmap(lambda *one: function(*one))), *arguments)

    first = afresh()
    _require(
        _holds(chex.assert_trees_all_equal, first, afresh()),
        f"{name} gave two results for the same key: draw from the key alone, and keep no state",
    )
    return first


def _holds(assertion: Callable, *trees: PyTree) -> bool:
    try:
        assertion(*trees)
    except AssertionError:
        return False
    return True


def _varies(population: PyTree) -> bool:
    return any((leaf != leaf[:1]).any() for leaf in jax.tree.leaves(population))


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise JaxploreError(otherwise)
