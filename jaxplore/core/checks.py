"""Checks of a user's own functions, whose errors name the function and the cause."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import chex
import jax
from jaxtyping import PyTree

from jaxplore.core.settings import JaxploreError, one_line


def called(name: str, function: Callable, *arguments: Any) -> Any:
    """Call `function`, which traces the user's function `name`, and name that in any error."""
    try:
        return function(*arguments)
    except JaxploreError:
        raise
    except Exception as error:
        hint = ""
        if isinstance(error, jax.errors.JAXTypeError):
            hint = "; use jax.numpy and lax in place of NumPy and of Python's if, or ask and tell"
        place = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in place if frame.name == name]
        where = f" at line {own[-1].lineno} of {Path(own[-1].filename).name}" if own else ""
        raise JaxploreError(
            f"{name} fails under jit and vmap{where} ({one_line(error)}){hint}"
        ) from error


def traced(name: str, function: Callable, *arguments: Any) -> Any:
    """The shapes and dtypes of what a user's function returns, found without running it."""
    return called(name, jax.eval_shape, lambda *given: function(*given), *arguments)


def require_same_form(promise: str, found: PyTree, wanted: PyTree, dtypes: bool = True) -> None:
    """Refuse a pytree with another structure, other shapes, or other dtypes than it should have."""

    def form(tree: PyTree) -> PyTree:
        return jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}" if dtypes else x.shape, tree)

    try:
        chex.assert_trees_all_equal_shapes(found, wanted)
        if dtypes:
            chex.assert_trees_all_equal_dtypes(found, wanted)
    except AssertionError:
        raise JaxploreError(f"{promise} {form(wanted)}, not {form(found)}") from None


def require_vector(name: str, code: Any) -> None:
    if getattr(code, "ndim", None) != 1:
        found = f"an array of shape {code.shape}" if hasattr(code, "shape") else f"{code!r:.60}"
        raise JaxploreError(f"{name} must return a vector, not {found}")
