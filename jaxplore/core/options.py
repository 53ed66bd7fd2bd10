"""Parameters that are choices: an index inside JAX and in saves, and an option for the user."""

import contextlib
import enum
import re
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


def labels_of(options: Sequence[object]) -> list[Option]:
    """What tables and folders call some options. A text or a number is its own label."""
    labels: list[Option] = []
    for index, option in enumerate(options):
        label = _label(option)
        labels.append(f"{label} ({index})" if label in labels else label)
    return labels


def index_of(value: object, options: Sequence[Option]) -> int:
    """The place of a value among some labels, or a `ValueError` that says what it must be.

    A spreadsheet may have turned a number into text, text into a number, or True into TRUE.
    """
    if (label := _label(value)) in options:
        return options.index(label)
    for form in _forms(str(value) if isinstance(value, np.floating) else label):
        if len(places := [i for i, option in enumerate(options) if form in _forms(option)]) == 1:
            return places[0]
    raise ValueError(f"must be one of its options, {list(options)!r:.200}, not {value!s:.60}")


def _indices(name: str, given: object, options: Sequence[Option]) -> Int[np.ndarray, "..."]:
    values = np.asarray(given)
    try:
        indices = [index_of(value, options) for value in values.flat]
    except ValueError as error:
        raise JaxploreError(f"{name} {error}") from None
    return np.array(indices, np.int32).reshape(values.shape)


def _label(option: object) -> Option:
    option = option.item() if isinstance(option, np.generic) else option
    if isinstance(option, enum.Enum):
        return option.name
    if isinstance(option, str | int | float):
        return option
    name = getattr(option, "__name__", None) or re.sub(r" at 0x\w+", "", repr(option))
    return " ".join(name.split())[:80]


def _forms(label: Option) -> list[Option]:
    text = str(label).removeprefix("'").strip()  # the ' keeps a spreadsheet from seeing a formula
    with contextlib.suppress(ValueError):
        return [text, float(text.replace(",", "."))]
    return [text, text.casefold()]
