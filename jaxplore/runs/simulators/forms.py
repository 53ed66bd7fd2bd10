"""Learning the form of a simulator's outcomes, and bringing each outcome into that form."""

from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import PyTree

from jaxplore.core.outcome import OVERSHOOT, Outcome, Spec
from jaxplore.core.settings import JaxploreError
from jaxplore.runs.simulators.calls import Failure
from jaxplore.runs.simulators.outputs import Output, evenly, held

LENGTH, END, PARTICLES = "series_length", "end_time", "particle_count"
"""Measures that say what an output was like before it was brought into the common form."""

_MOST_FEATURES = 16  # of a narrow matrix, which is taken for a trajectory unasked
_AXES = {
    "vector": (1,),
    "trajectory": (1, 2),
    "image": (2, 3),
    "video": (3, 4),
    "particles": (2, 3),
}


def kind_of(output: Output, said: str) -> str:
    """What an output is, from what the user `said` or else from its shape."""
    shape = output.values.shape
    if said != "auto":
        if len(shape) not in _AXES[said]:
            raise JaxploreError(f"simulate gave an array of shape {shape}, which is no {said}")
        return said
    is_labelled = bool(output.names) or output.times is not None
    if len(shape) == 1:
        return "vector"
    if len(shape) == 2 and (is_labelled or shape[1] <= min(_MOST_FEATURES, shape[0] // 2)):
        return "trajectory"
    if len(shape) == 3 and is_labelled:
        return "particles"
    if len(shape) == 4:
        return "video"
    could_be = [f'"{kind}"' for kind, axes in _AXES.items() if len(shape) in axes]
    raise JaxploreError(
        f"simulate gave an array of shape {shape}: say what it is, with observation="
        + " or ".join(could_be)
    )


def learned(outputs: Sequence[Output], said: str) -> Spec:
    """The form of these first outputs. The longest of them sets the length of a series."""
    longest = max(outputs, key=_extent)
    kind, shape = kind_of(longest, said), longest.values.shape
    measures: dict[str, PyTree] = {
        name: np.zeros(value.shape, np.float32) for name, value in longest.measures.items()
    }
    times = () if longest.times is None else _time_axis(outputs, longest.times)
    if kind == "particles":
        alike = (one.values for one in outputs if one.values.ndim == len(shape))
        shape = *shape[:-2], max(one.shape[-2] for one in alike), shape[-1]
        measures[PARTICLES] = 0.0
    elif kind in ("image", "video"):
        shape = shape if len(shape) == _AXES[kind][1] else (*shape, 1)
    elif kind == "trajectory":
        shape = len(times) or shape[0], *(shape[1:] or (1,))
    if kind == "trajectory" or (kind == "vector" and not longest.names and shape[0] > 1):
        measures |= {LENGTH: 0.0} | ({END: 0.0} if times else {})
    is_bytes = kind == "video" and longest.values.dtype == np.uint8
    return Spec(
        shape,
        measures=measures,
        as_bytes=is_bytes,
        names=longest.names,
        times=times if kind == "trajectory" else (),
        particles=kind == "particles",
    )


def _extent(output: Output) -> tuple[float, int]:
    return 0.0 if output.times is None else float(output.times[-1]), len(output.values)


def _time_axis(outputs: Sequence[Output], longest: np.ndarray) -> tuple[float, ...]:
    """The outputs' own times if they share them, and else even ones, as for an adaptive solver."""
    timed = [one.times for one in outputs if one.times is not None]
    if all(np.array_equal(times, longest[: len(times)]) for times in timed):
        return tuple(longest.tolist())
    return tuple(np.linspace(longest[0], longest[-1], max(map(len, timed))).tolist())


def fitted(output: Output | Failure, spec: Spec) -> Outcome | Failure:
    """An output in the form of the spec, or why it cannot be an outcome."""
    if isinstance(output, Failure):
        return output
    if not output.valid:
        return Failure("simulate marked it as invalid")
    try:
        values = _in_shape(_by_name(output, spec), output.times, spec)
        measures = _measures(output, spec)
    except ValueError as error:
        return Failure(str(error), is_malformed=True)

    values = values / 255 if spec.is_packed and values.dtype == np.uint8 else values
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    if not all(np.isfinite(one).all() for one in (values, *measures.values())):
        return Failure("it blew up: the outcome has a NaN, an infinity, or a value beyond 1e38")
    if spec.is_packed and (np.abs(values - 0.5) > 0.5 + OVERSHOOT).any():
        span = f"from {values.min():.3g} to {values.max():.3g}"
        return Failure(f"an image must lie in [0, 1], but this is {span}: rescale it", True)
    observation: PyTree = values
    return Outcome(observation, measures, True, output.trainable)


def blank_outcome(spec: Spec) -> Outcome:
    """What an explorer is told of a rollout that has failed."""
    observation: PyTree = np.zeros(spec.shape, np.float32)
    measures = {name: np.zeros_like(one, _stored_as(one)) for name, one in spec.measures.items()}
    return Outcome(observation, dict(measures), False, False)  # type: ignore[arg-type]


def _by_name(output: Output, spec: Spec) -> np.ndarray:
    """The values with their columns in the order of the spec's names."""
    if not (output.names and spec.names) or output.names == spec.names:
        return output.values
    if set(output.names) != set(spec.names):
        raise ValueError(f"simulate gave {list(output.names)}, and not {list(spec.names)}")
    return output.values[..., [output.names.index(name) for name in spec.names]]


def _in_shape(values: np.ndarray, times: np.ndarray | None, spec: Spec) -> np.ndarray:
    given = values.shape
    values = values[..., None] if values.ndim < len(spec.shape) else values
    if values.ndim == len(spec.shape) and values.size:
        if spec.particles:
            values = values[..., evenly(values.shape[-2], spec.shape[-2]), :]
        is_a_series = spec.is_over_time or (values.ndim == 1 and not spec.names)
        if spec.times and times is not None and values.ndim == 2:
            values = np.column_stack([np.interp(spec.times, times, one) for one in values.T])
        elif is_a_series and (len(values) < spec.shape[0] or LENGTH in spec.measures):
            values = held(values, spec.shape[0])
    if values.shape != spec.shape:
        raise ValueError(
            f"simulate gave an observation of shape {given}, "
            f"but the system's spec says {spec.shape}"
        )
    return values


def _measures(output: Output, spec: Spec) -> dict[str, PyTree]:
    own: dict[str, PyTree] = {LENGTH: len(output.values)}
    own[END] = 0 if output.times is None else output.times[-1]
    own[PARTICLES] = output.values.shape[-2] if output.values.ndim > 1 else 0
    given = {name: own[name] for name in own.keys() & spec.measures.keys()} | output.measures
    forms = {name: np.shape(value) for name, value in given.items()}
    wanted = {name: np.shape(value) for name, value in spec.measures.items()}
    if forms != wanted:
        raise ValueError(f"simulate gave the measures {forms}, but the system's spec says {wanted}")
    return {name: _as_declared(name, given[name], like) for name, like in spec.measures.items()}


def _as_declared(name: str, value: PyTree, example: PyTree) -> np.ndarray:
    """A measure in the type of its example, which must hold it but for a float's rounding."""
    if not np.isfinite(value).all():
        return np.asarray(value)
    with np.errstate(invalid="ignore", over="ignore"):
        kept = np.asarray(value).astype(kind := _stored_as(example))
    if kind.kind in "biu" and (kept != value).any():
        raise ValueError(
            f"simulate gave {value!s:.60} for the measure {name}, but the example in the system's "
            f"spec makes it {kind}: give a float there, such as 0.0"
        )
    return kept


def _stored_as(example: PyTree) -> np.dtype:
    return np.dtype(jax.dtypes.canonicalize_dtype(np.asarray(example).dtype))
