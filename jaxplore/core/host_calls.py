"""A call from a compiled program to NumPy code, which leaves that program fit to be cached.

JAX 0.10 never caches a program that holds a `pure_callback`. On a CPU the function is therefore
registered with XLA under a fixed name, as a C function would be. Later versions need none of this.
"""

import ctypes
import functools
from collections.abc import Callable, Sequence
from ctypes import POINTER, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import jax
import numpy as np
from jax import lax
from jaxtyping import Array

from jaxplore.core.settings import JaxploreError

_DTYPES = {1: np.bool_, 11: np.float32, 12: np.float64}  # by XLA's numbers
_ASKS_FOR_THE_VERSION = 1


def _struct(**fields: Any) -> Any:
    """The start of one of the structures of XLA's `c_api.h`, each of which begins with its size."""
    return type("Struct", (ctypes.Structure,), {"_fields_": [("size", c_size_t), *fields.items()]})


_Version = _struct(next=c_void_p, major=c_int, minor=c_int)
_Extension = _struct(kind=c_int, next=c_void_p, metadata=POINTER(_struct(version=_Version)))
_Buffer = _struct(next=c_void_p, dtype=c_int, data=c_void_p, rank=c_int64, shape=POINTER(c_int64))
_Buffers = _struct(next=c_void_p, count=c_int64, kinds=c_void_p, each=POINTER(POINTER(_Buffer)))
_Frame = _struct(
    extension=POINTER(_Extension),
    api=POINTER(_struct(next=c_void_p, version=_Version)),
    context=c_void_p,
    stage=c_int,
    given=_Buffers,
    results=_Buffers,
)


def on_the_host(function: Callable, shapes: Sequence[Any], *arguments: Array) -> Sequence[Array]:
    """`function(*arguments)`, which takes and gives floats or flags, and must not raise."""
    platforms = jax.config.values["jax_platforms"]
    if platforms and "cpu" not in platforms.split(","):  # JAX would only fail at the first call
        raise JaxploreError(
            f"this search calls NumPy code, for which JAX needs a CPU device beside the others: "
            f"set JAX_PLATFORMS to {platforms},cpu or leave it unset"
        )

    def by_callback() -> Sequence[Array]:
        return list(
            jax.pure_callback(function, tuple(shapes), *arguments, vmap_method="sequential")
        )

    def by_name() -> Sequence[Array]:
        name, _ = _registered(function)
        return list(jax.ffi.ffi_call(name, shapes, vmap_method="sequential")(*arguments))

    if jax.__version_info__ >= (0, 11) or jax.default_backend() != "cpu":
        return by_callback()
    return lax.platform_dependent(cpu=by_name, default=by_callback)


def register_for_the_cpu(name: str, handler: Any) -> None:
    """Register a C function with XLA, which raises a `JaxRuntimeError` if it refuses it.

    JAX's CPU backend is started first. Until then XLA only queues a handler, and a refusal would
    come as the backend starts, and keep it from starting.
    """
    jax.devices("cpu")
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handler), platform="cpu")


@functools.cache
def _registered(function: Callable) -> tuple[str, Any]:
    """The function's name in XLA, and its handler, which must be kept alive."""

    @ctypes.CFUNCTYPE(c_void_p, POINTER(_Frame))
    def handler(pointer: Any) -> None:
        frame = pointer.contents
        if frame.extension and frame.extension.contents.kind == _ASKS_FOR_THE_VERSION:
            ours = frame.extension.contents.metadata.contents.version
            ours.minor = frame.api.contents.version.minor  # XLA would in time refuse a fixed one
            return
        results = _arrays(frame.results)
        for result in results:
            result[...] = 0
        for result, values in zip(results, function(*_arrays(frame.given)), strict=True):
            result[...] = values

    name = f"{function.__module__}.{function.__name__}"
    register_for_the_cpu(name, handler)
    return name, handler


def _arrays(buffers: Any) -> list[np.ndarray]:
    def array(buffer: Any) -> np.ndarray:
        shape, dtype = buffer.shape[: buffer.rank], np.dtype(_DTYPES[buffer.dtype])
        memory: Any = (ctypes.c_byte * (dtype.itemsize * int(np.prod(shape)))).from_address(
            buffer.data
        )
        return np.frombuffer(memory, dtype).reshape(shape)

    return [array(buffer.contents) for buffer in buffers.each[: buffers.count]]
