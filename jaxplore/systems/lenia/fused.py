"""Many updates at once: by a fused kernel on a CPU or an NVIDIA GPU, and otherwise by plain JAX."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.backend import backends
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array, Float, PyTree

from jaxplore.core.dynamics import Dynamics
from jaxplore.core.settings import JaxploreError, warn
from jaxplore.systems.lenia import cpu_kernel, gpu_kernel, kernels
from jaxplore.systems.lenia.convolution import by_platform, spectrum_of
from jaxplore.systems.lenia.kernels import Kernels, Planes, Prepared, State

SIDES = tuple(sorted(side for n in range(4, 12) for side in (2**n, 3 * 2**n) if side <= 2048))
"""The sides of the worlds that the kernels take."""


class Stencils(NamedTuple):
    """The counterpart of `Prepared` that serves for a world of any size."""

    quadrants: Array
    """The lower right quarter of each kernel, from its centre on."""
    steps: Array
    ceiling: Array


def stencils(rule: Kernels, reach: int, side: int = 0) -> Stencils:
    """The stencils of a rule whose kernels end within `reach` cells, or at a torus of this side."""
    offsets = np.arange(reach, dtype=np.float32)
    copies = np.where((offsets == 0) | (2 * offsets == side), 1, 2).astype(np.float32)
    distance = jnp.asarray(np.hypot(offsets[:, None], offsets[None]))
    weights = lax.map(
        lambda row: kernels.shell(kernels.row_of(rule, row), distance), jnp.arange(len(rule.weight))
    )
    totals = jnp.sum(weights * np.outer(copies, copies)[None], axis=(1, 2), keepdims=True)
    quadrants = weights / jnp.where(totals > 0, totals, 1)
    return Stencils(quadrants, *kernels.step_sizes(rule, totals[:, 0, 0] > 0))


def buffers_of(world: Planes, rule: Kernels, made: Stencils, count: int | Array) -> list[Array]:
    """The arguments of a kernel, in its order and with its types."""
    floats = world, made.quadrants, rule.growth_centre, rule.growth_width, made.steps, made.ceiling
    wiring = (jnp.clip(ends, 0, len(world) - 1) for ends in (rule.source, rule.target))
    buffers = [jnp.asarray(value, jnp.float32) for value in floats]
    return buffers + [jnp.asarray(value, jnp.int32) for value in (*wiring, rule.growth, count)]


def updated(world: Planes, rule: Kernels, made: Stencils, count: Any, method: str) -> Planes:
    """The world after `count` updates."""
    _, height, width = world.shape
    buffers = buffers_of(world, rule, made, count)

    def by(method: str) -> Planes:
        return _updates.bind(*buffers) if method == "fused" else _in_jax(*buffers, method=method)

    return by_platform(resolved(method, height, width), by)


def dynamics(plain: Dynamics, rule_of: Callable[[Any], Kernels], first_frame: Callable) -> Dynamics:
    """`kernels.dynamics` by a fused kernel, which itself stops once a world repeats."""

    def start(key: Any, params: PyTree) -> State:
        side = (world := first_frame(key, params)).shape[-1]
        return State(stencils(rule_of(params), side // 2 + 1, side), world, world, jnp.array(False))

    def leap(params: PyTree, state: State, steps: Any) -> State:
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
    platform = _default_platform()
    has_kernel = platform == "cpu" or (
        platform == "cuda" and method == "fused" and max(height, width) <= gpu_kernel.LONGEST_SIDE
    )
    if not has_kernel:
        return "auto"
    if height not in SIDES or width not in SIDES:
        fault = f"a side must be one of {', '.join(map(str, SIDES))}"
    elif jax.config.values["jax_enable_x64"]:
        fault = "x64 is on"
    else:
        fault = cpu_kernel.fault() if platform == "cpu" else gpu_kernel.fault()
        if fault and method == "auto":
            warn(f"Lenia runs several times slower than it could, as {fault}")
    if fault and method == "fused":
        raise JaxploreError(f"convolution cannot be fused, as {fault}")
    return "auto" if fault else "fused"


def on_this_machine(method: str, side: int) -> str:
    """The method that the default devices really use."""
    method = resolved(method, side, side)
    if method == "auto":
        return "matrix" if jax.default_backend() == "tpu" else "fft"
    return method


def _default_platform() -> str:
    """`jax.default_backend()`, but with "cuda" for a GPU that is NVIDIA's."""
    platform = jax.default_backend()
    return "cuda" if platform == "gpu" and "cuda" in backends() else platform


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


# The call is a primitive, so that plain JAX can stand in where a kernel cannot: in a derivative, in
# a program that is exported, and on other devices than the default ones. `vmap` gives all of its
# buffers the same leading axes. The last buffer, the count of updates, has no others.


def _all_in_jax(*buffers: Array) -> Array:
    return jax.vmap(_all_in_jax)(*buffers) if buffers[-1].ndim else _in_jax(*buffers)


def _one_by_one_in_c(*buffers: Array) -> Array:
    if buffers[-1].ndim:
        return lax.map(lambda row: _one_by_one_in_c(*row), buffers)
    return cpu_kernel.updated(*buffers)


def _lower_for(platform: str, kernel: Callable[..., Array]) -> None:
    def lowered(context: mlir.LoweringRuleContext, *buffers: mlir.ir.Value) -> Any:
        is_exported = context.module_context.lowering_parameters.for_export
        function = kernel if platform == _default_platform() and not is_exported else _all_in_jax
        return mlir.lower_fun(function, multiple_results=False)(context, *buffers)

    mlir.register_lowering(_updates, lowered, platform=platform)


def _batched(buffers: Sequence[Array], axes: Sequence[int | None]) -> tuple[Array, int]:
    size = next(x.shape[axis] for x, axis in zip(buffers, axes, strict=True) if axis is not None)
    rows = [
        jnp.broadcast_to(x, (size, *x.shape)) if axis is None else jnp.moveaxis(x, axis, 0)
        for x, axis in zip(buffers, axes, strict=True)
    ]
    return _updates.bind(*rows), 0


def _derivative(buffers: Any, tangents: Any) -> tuple[Array, Array]:
    return jax.jvp(_all_in_jax, tuple(buffers), tuple(map(ad.instantiate_zeros, tangents)))


_updates = Primitive("lenia_updates")
_updates.def_abstract_eval(lambda world, *rest: world)
_updates.def_impl(jax.jit(_updates.bind))
mlir.register_lowering(_updates, mlir.lower_fun(_all_in_jax, multiple_results=False))
_lower_for("cpu", _one_by_one_in_c)
_lower_for("cuda", gpu_kernel.updated)
batching.primitive_batchers[_updates] = _batched
ad.primitive_jvps[_updates] = _derivative
