"""Ranges as people write them: in any container, or as a factor around some defaults."""

import dataclasses
import math
import numbers
from collections.abc import Mapping
from typing import NamedTuple, cast

import jax
import numpy as np
from jaxtyping import PyTree

from jaxplore.core.settings import JaxploreError, Number
from jaxplore.systems.parameters import Choice, LogUniform, Range, Uniform


def around(defaults: object, factor: Number = 10) -> dict[str, PyTree]:
    """Ranges from each default divided by a factor to that default times the factor.

    A positive number gets a `LogUniform`, and a negative one a `Uniform`. Zero, a truth value and
    anything else that is no number stay fixed.

    Args:
        defaults: the values by name, as a dict, a pandas Series, a dataclass or a named tuple.
        factor: a number above 1.

    Examples:
        >>> jx.around({"rate": 0.5, "wrap": True}, 10)
        {'rate': LogUniform(low=0.05, high=5.0, mutation=None), 'wrap': True}
    """
    if isinstance(factor, bool) or not (isinstance(factor, numbers.Real) and 1 < factor < math.inf):
        raise JaxploreError(f"factor must be a number above 1, not {factor!r:.60}")

    def range_of(value: PyTree) -> PyTree:
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            return value if is_fixed(value) or isinstance(value, Range) else Choice([value])
        if value == 0 or not math.isfinite(value):
            return value
        low, high = sorted([float(value) / factor, float(value) * factor])
        return LogUniform(low, high) if low > 0 else Uniform(low, high)

    return {name: range_of(value) for name, value in ranges_by_name(defaults).items()}


def ranges_by_name(given: PyTree) -> dict[str, PyTree]:
    """A dict, from any of the containers that people keep their ranges in."""
    found = given
    if dataclasses.is_dataclass(given) and not isinstance(given, type):
        found = {field.name: vars(given)[field.name] for field in dataclasses.fields(given)}
    elif isinstance(given, Mapping) and {"names", "bounds"} <= given.keys():  # a problem of SALib's
        found = dict(zip(given["names"], given["bounds"], strict=True))
    elif type(given).__module__.startswith("pandas"):
        found = given.to_dict() if given.ndim == 1 else _rows_of_a_frame(given)
    elif isinstance(given, tuple) and "_fields" in dir(given):
        found = cast(NamedTuple, given)._asdict()
    elif isinstance(given, list | tuple) and all(isinstance(row, list | tuple) for row in given):
        found = {row[0]: row[1] if len(row) == 2 else row[1:] for row in given if len(row) > 1}
    if not (isinstance(found, Mapping) and found and all(isinstance(name, str) for name in found)):
        raise JaxploreError(f"ranges must be a dict from names to ranges, not {given!r:.60}")
    return {str(name): one for name, one in found.items()}


def _rows_of_a_frame(frame: PyTree) -> dict[str, PyTree] | None:
    """A DataFrame with a row for each parameter, and two numbers in it."""
    ends, texts = frame.select_dtypes("number"), frame.select_dtypes(exclude="number")
    names = (
        texts.iloc[:, 0] if frame.index.inferred_type != "string" and texts.size else frame.index
    )
    return dict(zip(names, ends.to_numpy(), strict=True)) if ends.shape[1] == 2 else None


def is_a_pair(given: PyTree) -> bool:
    is_a_sequence = isinstance(given, list | tuple | np.ndarray | jax.Array)
    return is_a_sequence and len(given) == 2 and all(np.ndim(end) == 0 for end in given)


def is_fixed(given: PyTree) -> bool:
    """Whether something in the place of a range is one value. A list is more likely a mistake."""
    is_an_array = isinstance(given, np.ndarray | jax.Array)
    is_a_range = isinstance(given, Range | list | tuple | range | set)
    return not (is_a_range or (is_an_array and given.shape == (2,)))
