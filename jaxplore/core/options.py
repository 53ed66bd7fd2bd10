"""Parameters that are choices: an index inside JAX and in saves, and an option for the user."""

import collections
import contextlib
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Int, PyTree

from jaxplore.core.settings import JaxploreError, Number

Option = str | Number
Options = Mapping[str, Sequence[Option]]
"""The options of each parameter that is a choice, in the order of their indices."""


def with_options(columns: PyTree, options: Options, prefix: str = "") -> PyTree:
    """Replace indices by their options, in each column that is named `prefix` plus a choice."""
    if not (options and isinstance(columns, Mapping)):
        return columns
    return dict(columns) | {
        prefix + name: np.array(each)[np.asarray(columns[prefix + name])]
        for name, each in options.items()
        if prefix + name in columns
    }


def with_indices(params: PyTree, options: Options) -> PyTree:
    """The reverse of `with_options`, for parameters that a user gives."""
    if not (options and isinstance(params, Mapping)):
        return params
    return dict(params) | {
        name: _indices(name, params[name], each) for name, each in options.items() if name in params
    }


def require_same_order(saved: Options, now: Options) -> None:
    """Refuse options whose order would change the meaning of a run's saved indices."""
    for name in saved.keys() & now.keys():
        if list(now[name])[: len(saved[name])] != list(saved[name]):
            raise JaxploreError(
                f"the run was saved with the options {list(saved[name])!r:.200} of {name}, not "
                f"{list(now[name])!r:.200}: keep those in their order, and add new ones at the end"
            )


def _indices(name: str, given: object, options: Sequence[Option]) -> Int[np.ndarray, "..."]:
    """The index of each given option.

    A table may have turned a number into text or text into a number, so both forms match.
    """
    by_form = collections.defaultdict(set)
    for index, option in enumerate(options):
        for form in _forms(option):
            by_form[form].add(index)

    def index_of(value: object) -> int:
        if value in options:
            return options.index(value)
        for form in _forms(value):
            if len(by_form[form]) == 1:
                return min(by_form[form])
        raise JaxploreError(
            f"{name} must be one of its options, {list(options)!r:.200}, not {value!s:.60}"
        )

    values = np.asarray(given)
    return np.array([index_of(value) for value in values.flat], np.int32).reshape(values.shape)


def _forms(value: object) -> list[Option]:
    # Exports add this quote so that a spreadsheet sees no formula.
    text = str(value).removeprefix("'")
    with contextlib.suppress(ValueError):
        return [text, float(text)]
    return [text]
