"""Many updates at once: by the fused C kernel on a CPU, and otherwise by plain JAX."""

import ctypes
import functools
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxplore.core.settings import JaxploreError, warn
from jaxplore.systems.lenia import kernels
from jaxplore.systems.lenia.convolution import METHODS, spectrum_of
from jaxplore.systems.lenia.kernels import Kernels, Planes, Prepared

FUSED_METHODS = (*METHODS, "fused")
SIDES = tuple(sorted(side for n in range(4, 12) for side in (2**n, 3 * 2**n) if side <= 2048))
"""The sides of the worlds that the kernel takes."""

_LIBRARY, _TARGET = Path(__file__).with_name("fused.bin"), "jaxplore_lenia_updates"


class Stencils(NamedTuple):
    """`Prepared` for a world of any size."""

    quadrants: Array
    """The lower right quarter of each kernel, from its centre on."""
    steps: Array
    ceiling: Array


def stencils(rule: Kernels, reach: int) -> Stencils:
    """Of a rule whose kernels have no weight from `reach` cells on."""
    offsets = np.arange(reach, dtype=np.float32)
    copies = np.minimum(offsets + 1, 2)
    distance = jnp.asarray(np.hypot(offsets[:, None], offsets[None]))
    weights = lax.map(
        lambda row: kernels.shell(kernels.row_of(rule, row), distance), jnp.arange(len(rule.weight))
    )
    totals = jnp.sum(weights * np.outer(copies, copies)[None], axis=(1, 2), keepdims=True)
    quadrants = weights / jnp.where(totals > 0, totals, 1)
    return Stencils(quadrants, *kernels.step_sizes(rule, totals[:, 0, 0] > 0))


def updated(world: Planes, rule: Kernels, made: Stencils, count: Any, method: str) -> Planes:
    """The world after `count` updates."""

    def plain(method: str) -> Planes:
        whole = _unfolded(made.quadrants, *world.shape[1:])
        prepared = Prepared(spectrum_of(whole, method), *made[1:])
        return lax.fori_loop(
            0, count, lambda _, world: kernels.update(world, rule, prepared, method), world
        )

    if method in ("fft", "matrix"):
        return plain(method)
    by_fft, by_matrix = (functools.partial(plain, name) for name in ("fft", "matrix"))
    if fault := why_not(*world.shape[1:]):
        if method == "fused":
            raise JaxploreError(f"convolution cannot be fused, as {fault}")
        if _unloaded() and jax.default_backend() == "cpu":
            warn(f"Lenia runs several times slower than it could, as {_unloaded()}")
    on_a_cpu = by_fft if fault else functools.partial(_in_c, world, rule, made, count)
    return lax.platform_dependent(cpu=on_a_cpu, tpu=by_matrix, default=by_fft)


def why_not(height: int, width: int) -> str:
    """Why the kernel cannot update such a world, if it cannot."""
    if height not in SIDES or width not in SIDES:
        return f"a side must be one of {', '.join(map(str, SIDES))}"
    return _unloaded()


@functools.cache
def _unloaded() -> str:
    """Register the kernel with XLA, or say why that fails."""
    if not _LIBRARY.exists():
        return "its C kernel was not built: install jaxplore again with GCC 12 or Clang at hand"
    try:
        entry = ctypes.cdll.LoadLibrary(str(_LIBRARY)).lenia_updates
        jax.ffi.register_ffi_target(_TARGET, jax.ffi.pycapsule(entry), platform="cpu")
    except (OSError, jax.errors.JaxRuntimeError) as error:
        return f"its C kernel does not load ({error}): install jaxplore again"
    return ""


def room_for(channels: int, height: int, width: int, kernels: int) -> int:
    """How many floats of working memory the kernel needs."""
    return (4 * channels + 3 * kernels) * height * width // 2 + kernels * width + 16 * height


def _in_c(world: Planes, rule: Kernels, made: Stencils, count: Any) -> Planes:
    channels, height, width = world.shape
    room = room_for(channels, height, width, len(rule.weight))
    results = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in (world.shape, (room,))]
    floats = world, made.quadrants, rule.growth_centre, rule.growth_width, made.steps, made.ceiling
    wiring = (jnp.clip(ends, 0, channels - 1) for ends in (rule.source, rule.target))
    return jax.ffi.ffi_call(_TARGET, results, vmap_method="sequential")(
        *(jnp.asarray(value, jnp.float32) for value in floats),
        *(jnp.asarray(value, jnp.int32) for value in (*wiring, rule.growth, count)),
    )[0]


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
