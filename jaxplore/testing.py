"""Checks that a system of your own keeps the contract."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from jaxplore.core.outcome import as_outcome, is_usable
from jaxplore.core.rollout import check_parts, example_of, has_rollout
from jaxplore.core.settings import JaxploreError, one_line

__all__ = ["check_system"]


def check_system(system: Any, samples: int = 8) -> None:
    """Raise a `JaxploreError` that names the first promise that a system breaks.

    It runs each function on `samples` individuals, under `jit` and `vmap`, twice.
    """
    check_shapes(system)
    keys, other_keys = jax.random.split(jax.random.key(0), (2, samples))
    params = _repeatable("sample", system.sample, keys)
    _require(_is_finite(params), "sample gave parameters that are not finite")
    _require(_varies(params), "sample gave the same parameters for every key")
    mutants = _repeatable("mutate", system.mutate, other_keys, params)
    _require(_is_finite(mutants), "mutate gave parameters that are not finite")
    _require(not _equal(mutants, params), "mutate changed nothing")
    if not has_rollout(system):
        return

    outcomes = _repeatable("rollout", lambda *pair: as_outcome(system.rollout(*pair)), keys, params)
    observations = np.asarray(outcomes.observation)[np.asarray(jax.vmap(is_usable)(outcomes))]
    _require(len(observations) > 0, f"all {samples} rollouts were invalid or not finite")
    if system.spec.is_image and observations.dtype != np.uint8:
        low, high = observations.min(), observations.max()
        _require(
            low > -0.01 and high < 1.01,
            f"rollout gave an image with values from {low:.3g} to {high:.3g}, "
            "but what lies outside [0, 1] is cut off: rescale it",
        )


def check_shapes(system: Any) -> None:
    """The part of `check_system` that only traces, and so is quick."""
    check_parts(system)
    key = jax.eval_shape(lambda: jax.random.key(0))
    params = _traced("sample", lambda: jax.eval_shape(system.sample, key))
    _require(bool(jax.tree.leaves(params)), "sample must return arrays, and returned none")
    mutant = _traced("mutate", lambda: jax.eval_shape(system.mutate, key, params))
    _require(
        _form(mutant) == _form(params),
        f"mutate must keep the form that sample gives, {_form(params)}, not {_form(mutant)}",
    )
    _traced("rollout", lambda: example_of(system))


def _traced(name: str, call: Callable[[], Any]) -> Any:
    try:
        return call()
    except JaxploreError:
        raise
    except Exception as error:
        hint = ""
        if isinstance(error, jax.errors.JAXTypeError):
            hint = "; use jax.numpy and lax in place of NumPy and of Python's if, or ask and tell"
        raise JaxploreError(f"{name} fails under jit and vmap ({one_line(error)}){hint}") from error


def _repeatable(name: str, function: Callable, *arguments: PyTree) -> PyTree:
    def afresh() -> PyTree:
        return _traced(name, lambda: jax.jit(jax.vmap(lambda *one: function(*one)))(*arguments))

    first = afresh()
    _require(
        _equal(first, afresh()),
        f"{name} gave two results for the same key: draw from the key alone, and keep no state",
    )
    return first


def _form(params: PyTree) -> str:
    return str(jax.tree.map(lambda leaf: f"{leaf.dtype}{list(leaf.shape)}", params))


def _equal(first: PyTree, second: PyTree) -> bool:
    same = jax.tree.map(lambda a, b: np.array_equal(a, b, equal_nan=True), first, second)
    return jax.tree.all(same)


def _is_finite(tree: PyTree) -> bool:
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree))


def _varies(population: PyTree) -> bool:
    return any((leaf != leaf[:1]).any() for leaf in jax.tree.leaves(population))


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise JaxploreError(otherwise)
