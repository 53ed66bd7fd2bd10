"""Many updates at once: by the fused C kernel on a CPU, and otherwise by plain JAX."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array, Float

from jaxplore.core.dynamics import Dynamics
from jaxplore.core.settings import JaxploreError, warn
from jaxplore.systems.lenia import cpu_kernel, kernels
from jaxplore.systems.lenia.convolution import by_platform, spectrum_of
from jaxplore.systems.lenia.kernels import Kernels, Planes, Prepared, State

SIDES = tuple(sorted(side for n in range(4, 12) for side in (2**n, 3 * 2**n) if side <= 2048))
"""The sides of the worlds that the kernel takes."""


class Stencils(NamedTuple):
    """`Prepared` for a world of any size."""

    quadrants: Array
    """The lower right quarter of each kernel, from its centre on."""
    steps: Array
    ceiling: Array


def stencils(rule: Kernels, reach: int, side: int = 0) -> Stencils:
    """Of a rule whose kernels end within `reach` cells, or are cut off by a torus of this side."""
    offsets = np.arange(reach, dtype=np.float32)
    copies = np.where((offsets == 0) | (2 * offsets == side), 1, 2).astype(np.float32)
    distance = jnp.asarray(np.hypot(offsets[:, None], offsets[None]))
    weights = lax.map(
        lambda row: kernels.shell(kernels.row_of(rule, row), distance), jnp.arange(len(rule.weight))
    )
    totals = jnp.sum(weights * np.outer(copies, copies)[None], axis=(1, 2), keepdims=True)
    quadrants = weights / jnp.where(totals > 0, totals, 1)
    return Stencils(quadrants, *kernels.step_sizes(rule, totals[:, 0, 0] > 0))


def updated(world: Planes, rule: Kernels, made: Stencils, count: Any, method: str) -> Planes:
    """The world after `count` updates."""
    channels, height, width = world.shape
    floats = world, made.quadrants, rule.growth_centre, rule.growth_width, made.steps, made.ceiling
    wiring = (jnp.clip(ends, 0, channels - 1) for ends in (rule.source, rule.target))
    buffers = [jnp.asarray(value, jnp.float32) for value in floats]
    buffers += [jnp.asarray(value, jnp.int32) for value in (*wiring, rule.growth, count)]

    def by(method: str) -> Planes:
        return _updates.bind(*buffers) if method == "fused" else _in_jax(*buffers, method=method)

    return by_platform(resolved(method, height, width), by)


def dynamics(plain: Dynamics, rule_of: Callable[[Any], Kernels], first_frame: Callable) -> Dynamics:
    """`kernels.dynamics` by the C kernel, which itself stops once a world repeats."""

    def start(key: Any, params: Any) -> State:
        side = (world := first_frame(key, params)).shape[-1]
        return State(stencils(rule_of(params), side // 2 + 1, side), world, world, jnp.array(False))

    def leap(params: Any, state: State, steps: Any) -> State:
        rule, last = rule_of(params), jnp.minimum(steps, 1)
        previous = updated(state.world, rule, state.prepared, steps - last, "fused")
        world = updated(previous, rule, state.prepared, last, "fused")
        return state._replace(previous=jnp.where(last, previous, state.previous), world=world)

    advance = functools.partial(leap, steps=1)
    return dataclasses.replace(plain, start=start, advance=advance, settled=None, leap=leap)


def resolved(method: str, height: int, width: int) -> str:
    """The method for such a world: `auto` becomes `fused` where that can run."""
    if method not in ("auto", "fused"):
        return method
    fault = cpu_kernel.fault()
    if height not in SIDES or width not in SIDES:
        fault = f"a side must be one of {', '.join(map(str, SIDES))}"
    elif jax.config.values["jax_enable_x64"]:
        fault = "x64 is on"
    elif fault and method == "auto" and jax.default_backend() == "cpu":
        warn(f"Lenia runs several times slower than it could, as {fault}")
    if fault and method == "fused":
        raise JaxploreError(f"convolution cannot be fused, as {fault}")
    return "auto" if fault else "fused"


def on_this_machine(method: str, side: int) -> str:
    """The method that the default devices really use."""
    method, platform = resolved(method, side, side), jax.default_backend()
    if method == "auto" or (method == "fused" and platform != "cpu"):
        return "matrix" if platform == "tpu" else "fft"
    return method


def _in_jax(world: Planes, quadrants: Array, *numbers: Array, method: str = "fft") -> Planes:
    centre, width, steps, ceiling, source, target, growth, count = numbers
    rule = Kernels._make([0] * len(Kernels._fields))  # the rest went into the quadrants
    rule = rule._replace(growth=growth, growth_centre=centre, growth_width=width, weight=steps)
    rule = rule._replace(source=source, target=target)
    spectra = spectrum_of(_unfolded(quadrants, *world.shape[1:]), method)
    prepared = Prepared(spectra, steps, ceiling)
    return lax.fori_loop(
        0, count, lambda _, old: kernels.update(old, rule, prepared, method), world
    )


def _unfolded(
    quadrants: Float[Array, "kernels reach reach"], height: int, width: int
) -> Float[Array, "kernels height width"]:
    """Whole kernels, centred on cell (0, 0)."""
    reach, padded = quadrants.shape[1], jnp.pad(quadrants, [(0, 0), (0, 1), (0, 1)])
    rows, columns = (
        np.minimum(np.minimum(np.arange(side), side - np.arange(side)), reach)
        for side in (height, width)
    )
    return padded[:, rows][:, :, columns]


# The call is a primitive, so that plain JAX can stand in where C cannot: in a derivative, and in a
# program that is exported.


def _lowered(context: Any, *buffers: Any) -> Any:
    is_exported = context.module_context.lowering_parameters.for_export
    return mlir.lower_fun(_in_jax if is_exported else cpu_kernel.updated, multiple_results=False)(
        context, *buffers
    )


def _one_by_one(buffers: Any, axes: Any) -> tuple[Array, int]:
    size = next(x.shape[axis] for x, axis in zip(buffers, axes, strict=True) if axis is not None)
    rows = [
        jnp.broadcast_to(x, (size, *x.shape)) if axis is None else jnp.moveaxis(x, axis, 0)
        for x, axis in zip(buffers, axes, strict=True)
    ]
    return lax.map(lambda row: _updates.bind(*row), rows), 0


def _derivative(buffers: Any, tangents: Any) -> tuple[Array, Array]:
    return jax.jvp(_in_jax, tuple(buffers), tuple(map(ad.instantiate_zeros, tangents)))


_updates = Primitive("lenia_updates")
_updates.def_abstract_eval(lambda world, *rest: world)
_updates.def_impl(jax.jit(_updates.bind))
mlir.register_lowering(_updates, mlir.lower_fun(_in_jax, multiple_results=False))
mlir.register_lowering(_updates, _lowered, platform="cpu")
batching.primitive_batchers[_updates] = _one_by_one
ad.primitive_jvps[_updates] = _derivative
