"""Reading what a simulator gives, be it an array, a DataFrame, a dict of series or an `Outcome`."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import PyTree

from jaxplore.core.outcome import TIME_NAMES, Outcome
from jaxplore.runs.simulators.calls import Failure

_ALLOWED = "an array, a DataFrame, a dict of series or an Outcome(observation, measures)"


class Output(NamedTuple):
    """One call's result as plain arrays, before it is brought to the form of the others."""

    values: np.ndarray
    names: tuple[str, ...] = ()
    """One for each entry of the last axis, if they came with names."""
    times: np.ndarray | None = None
    """One for each entry of the first axis, if they came with any."""
    measures: dict[str, np.ndarray] = {}
    valid: bool = True
    trainable: bool = True


class _MalformedError(ValueError):
    """The message says what the simulator should have given."""


def read(result: object) -> Output | Failure:
    """The output of a call, or why it has none."""
    if isinstance(result, Failure):
        return result
    given, measures, *flags = result if isinstance(result, Outcome) else (result, {}, True, True)
    try:
        output = _observation(given)
        if not isinstance(measures, Mapping):
            raise _MalformedError(f"its measures must be a dict, not {type(measures).__name__}")
        numbers = {
            str(name): _numbers(one, f"the measure {name}") for name, one in measures.items()
        }
        valid, trainable = (bool(flag) and not np.isnan(flag) for flag in flags)
    except (TypeError, ValueError) as error:
        return Failure(f"simulate gave no outcome: {error}", is_malformed=True)
    return output._replace(measures=output.measures | numbers, valid=valid, trainable=trainable)


def _observation(given: PyTree) -> Output:
    if given is None or (type(given) is tuple and any(map(np.ndim, given))):
        raise _MalformedError(f"it must return {_ALLOWED}, not a {type(given).__name__}")
    if type(given).__module__.startswith("pandas"):
        return _from_pandas(given)
    if isinstance(given, Mapping) and {"t", "y", "success"} <= given.keys():  # of SciPy's solve_ivp
        return Output(_numbers(given["y"], "y").T, times=_numbers(given["t"], "t"))
    if isinstance(given, Mapping):
        return _from_columns(given)
    is_a_record_for_each_step = isinstance(given, list) and given and isinstance(given[0], Mapping)
    if is_a_record_for_each_step:
        return _from_columns({name: [row.get(name) for row in given] for name in given[0]})
    return Output(np.atleast_1d(_numbers(given, "its result")))


def _from_pandas(given: PyTree) -> Output:
    """The index is the time. With two levels, the second is that of particles or agents."""
    import pandas  # the user has already imported it

    if given.index.nlevels > 1:
        frames = [frame for _, frame in pandas.DataFrame(given).groupby(level=0)]
        count = max(map(len, frames))
        sets = [_numbers(frame.iloc[evenly(len(frame), count)], "a column") for frame in frames]
        return Output(np.stack(sets), tuple(map(str, frames[0].columns)))
    if isinstance(given, pandas.Series):
        if given.index.inferred_type == "string":
            return _from_columns(given.to_dict())
        given = given.to_frame(given.name or "value")
    if not given.columns.is_unique:
        raise _MalformedError("two of its columns have the same name")
    output, index = _from_columns({name: given[name].to_numpy() for name in given}), given.index
    if output.times is not None or isinstance(index, pandas.RangeIndex):
        return output
    if isinstance(index, pandas.DatetimeIndex | pandas.TimedeltaIndex):
        index = (index - index[0]).total_seconds()
    is_a_clock = pandas.api.types.is_numeric_dtype(index) and index.is_monotonic_increasing
    return output._replace(times=np.asarray(index, np.float64)) if is_a_clock else output


def _from_columns(given: Mapping) -> Output:
    """Series become a trajectory, and numbers beside them measures. Numbers alone are a vector."""
    columns = {str(name): _numbers(one, str(name)) for name, one in given.items()}
    numbers = {name: one for name, one in columns.items() if one.ndim == 0}
    if len(numbers) == len(columns):
        return Output(np.array(list(numbers.values())), tuple(numbers))

    series, times = {}, None
    for name, one in columns.items():
        if one.ndim > 2 or (one.ndim and not len(one)):
            raise _MalformedError(f"{name} must be a number or a series, not of shape {one.shape}")
        if one.ndim == 1 and name.casefold() in TIME_NAMES and (np.diff(one) >= 0).all():
            times = one.astype(np.float64)
        elif one.ndim == 1:
            series[name] = one
        elif one.ndim == 2:
            series |= {f"{name}.{index}": column for index, column in enumerate(one.T)}
    if not series:
        raise _MalformedError("it has a time, but no series beside it")
    length = max(map(len, series.values())) if times is None else len(times)
    values = np.column_stack([held(one, length) for one in series.values()])
    return Output(values, tuple(series), times, numbers)


def held(series: np.ndarray, length: int) -> np.ndarray:
    """A series of this length. One that ends early keeps its last value."""
    return series[np.minimum(np.arange(length), len(series) - 1)]


def evenly(count: int, wanted: int) -> np.ndarray:
    """So many indices, spread evenly over `count` things. Some repeat if there are too few."""
    return np.arange(wanted) * count // wanted


def _numbers(given: object, name: str) -> np.ndarray:
    values = np.asarray(given)
    if values.dtype.kind in "OV":  # such as pandas's nullable types, and bfloat16
        try:
            return values.astype(np.float64)
        except (TypeError, ValueError):
            pass
    if values.dtype.kind not in "biuf":
        raise _MalformedError(f"{name} must be real numbers, not {given!r:.60}")
    return values
