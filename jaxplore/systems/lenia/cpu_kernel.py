"""Loads the C kernel of `fused.c`, and calls it from a compiled program on a CPU."""

import ctypes
import functools
from pathlib import Path

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxplore.core.settings import JaxploreError, one_line
from jaxplore.systems.lenia.kernels import Planes

_LIBRARY = Path(__file__).with_name("fused.bin")
_ENTRIES = {16: "lenia_updates", 8: "lenia_updates_in_8_lanes", 4: "lenia_updates_in_4_lanes"}
_WIDEST = max(_ENTRIES)


@functools.cache
def fault() -> str:
    """Why the kernel cannot be used, or nothing if it can. This does not start JAX."""
    if not _LIBRARY.exists():
        return "its C kernel was not built: install jaxplore again with GCC 12 or Clang at hand"
    try:
        ctypes.CDLL(str(_LIBRARY))
    except OSError as error:
        return f"its C kernel does not load ({error}): install jaxplore again"
    return ""


def widths(library: Path = _LIBRARY) -> list[int]:
    """The numbers of lanes of the builds that this CPU can run, the widest first."""
    most = ctypes.CDLL(str(library)).lenia_most_lanes()
    return [lanes for lanes in _ENTRIES if lanes <= most]


def room_for(channels: int, height: int, width: int, kernels: int) -> int:
    """How many floats of working memory the kernel needs."""
    planes = (4 * channels + 3 * kernels) * height * width // 2
    return planes + kernels * width + 2 * _WIDEST * max(height, width)


def updated(
    world: Planes, quadrants: Array, *numbers: Array, lanes: int = _WIDEST, library: Path = _LIBRARY
) -> Planes:
    """Update a world with the C kernel.

    The build is the widest, of at most `lanes` lanes, that suits the CPU and the world's sides.
    """
    channels, height, width = world.shape
    shapes = world.shape, (room_for(channels, height, width, len(quadrants)),)
    results = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes]
    return jax.ffi.ffi_call(_target(library, lanes), results)(world, quadrants, *numbers)[0]


@functools.cache
def _target(library: Path, lanes: int) -> str:
    """Register an entry of a library with XLA, and give its name there."""
    name = f"jaxplore_{library.stem}_{_ENTRIES[lanes]}"
    handler = jax.ffi.pycapsule(ctypes.CDLL(str(library))[_ENTRIES[lanes]])
    # Until JAX's CPU backend has started, XLA only queues a handler. A refusal would then come as
    # the backend starts, and keep it from starting.
    jax.devices("cpu")
    try:
        jax.ffi.register_ffi_target(name, handler, platform="cpu")
    except jax.errors.JaxRuntimeError as error:
        raise JaxploreError(
            f"this JAX refuses Lenia's C kernel: install jaxplore again, or set convolution to fft "
            f"({one_line(error)})"
        ) from error
    return name
