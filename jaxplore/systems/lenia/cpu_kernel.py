"""Loads the C kernel of `fused.c`, and calls it from a compiled program on a CPU."""

import ctypes
import functools
from pathlib import Path

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxplore.systems.lenia.kernels import Planes

_LIBRARY, _TARGET = Path(__file__).with_name("fused.bin"), "jaxplore_lenia_updates"


@functools.cache
def fault() -> str:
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


def updated(world: Planes, quadrants: Array, *numbers: Array) -> Planes:
    channels, height, width = world.shape
    shapes = world.shape, (room_for(channels, height, width, len(quadrants)),)
    results = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes]
    return jax.ffi.ffi_call(_TARGET, results)(world, quadrants, *numbers)[0]
