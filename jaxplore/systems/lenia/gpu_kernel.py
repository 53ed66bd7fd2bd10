"""Compiles the CUDA kernel of `fused.cu`, and launches it from a program on an NVIDIA GPU.

The compiler is NVRTC, which comes with JAX's own support for CUDA, so a user needs no toolkit.
"""

import functools
import importlib
import math
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import Buffer, ExecutionContext, buffer_callback
from jaxtyping import Array, Float

from jaxplore.core.settings import JaxploreError, one_line

SOURCE = Path(__file__).with_name("fused.cu")

LONGEST_SIDE = 512
"""The longest side that the kernel takes.

A world has only one block of threads, so a larger one is better left to cuFFT.
"""

_TILE_VALUES = 8192  # or half as many, on a card with too little shared memory
_WARP, _MOST_THREADS = 32, 1024
_COMPLEX_BYTES = 8


class Shape(NamedTuple):
    """The sizes that the kernel is compiled for."""

    channels: int
    height: int
    width: int
    kernels: int
    reach: int


class Tiling(NamedTuple):
    """How a block of threads takes a world apart. `fused.cu` explains the names."""

    down_inner: int
    across_inner: int
    tile_columns: int
    tile_rows: int
    threads: int


def tiling_of(shape: Shape, tile_values: int) -> Tiling:
    """Tiles of at most about so many complex values, with a thread for each short transform."""
    down, across = _inner_length(shape.height), _inner_length(shape.width)
    half, frequencies = shape.width // 2, shape.height // 2 + 1
    columns = max(n for n in range(1, tile_values // shape.height + 1) if half % n == 0)
    rows = math.ceil(frequencies / math.ceil(frequencies / (tile_values // shape.width)))
    transforms = max(
        columns * max(down, shape.height // down), rows * max(across, shape.width // across)
    )
    threads = min(_WARP * math.ceil(transforms / _WARP), _MOST_THREADS)
    return Tiling(down, across, columns, rows, threads)


def _inner_length(side: int) -> int:
    """The power of two that splits a transform of this length into the most even two passes."""
    return 2 ** int(math.log2(4 * side / 3) / 2)


def shared_bytes(shape: Shape, tiling: Tiling) -> int:
    """The shared memory of a block: the twiddle factors, and the larger of its two tiles."""
    padded_row = shape.width + shape.width // tiling.across_inner
    tile = max(tiling.tile_columns * shape.height, tiling.tile_rows * padded_row)
    return _COMPLEX_BYTES * (shape.height + shape.width + tile)


def room_for(shape: Shape) -> int:
    """How many floats of working memory a world needs: the size of `Room` in `fused.cu`."""
    plane = shape.height * shape.width
    potentials = 2 if shape.channels == shape.kernels == 1 else shape.kernels * plane
    spectra = shape.kernels * (shape.height // 2 + 1) * shape.width
    return 2 * shape.channels * plane + potentials + spectra


def definitions(shape: Shape, tiling: Tiling) -> list[str]:
    """The compiler's flags that give the kernel its constants."""
    constants = shape._asdict() | tiling._asdict()
    return [f"-D{name.upper()}={value}" for name, value in constants.items()]


@functools.cache
def fault() -> str:
    """Say why the kernel cannot run on this machine's GPUs, or nothing if it can."""
    try:
        _check(importlib.import_module("cuda.bindings.nvrtc").nvrtcVersion())
    except (ImportError, RuntimeError) as error:
        return f'its CUDA kernel has no compiler ({one_line(error)}): install "jaxplore[cuda]"'
    return ""


def updated(
    worlds: Float[Array, "*many channels height width"], quadrants: Array, *numbers: Array
) -> Float[Array, "*many channels height width"]:
    """Update many worlds in one launch. Every argument has the same leading axes."""
    *many, channels, height, width = worlds.shape
    shape = Shape(channels, height, width, *quadrants.shape[-3:-1])
    loading = _loading(shape)

    def launch(context: ExecutionContext, results: list[Buffer], *arguments: Buffer) -> None:
        from cuda.bindings import driver

        kernel, tiling = loading.result()
        buffers = [*arguments, *results]
        pointers = np.array([each.__cuda_array_interface__["data"][0] for each in buffers], "u8")
        addresses = pointers.ctypes.data + pointers.itemsize * np.arange(len(buffers), dtype="u8")
        grid, block = (math.prod(many), 1, 1), (tiling.threads, 1, 1)
        memory = shared_bytes(shape, tiling)
        _check(
            driver.cuLaunchKernel(
                kernel, *grid, *block, memory, context.stream, addresses.ctypes.data, 0
            )
        )

    sizes = worlds.shape, (*many, room_for(shape))
    results = [jax.ShapeDtypeStruct(size, jnp.float32) for size in sizes]
    return buffer_callback(launch, results)(worlds, quadrants, *numbers)[0]


@functools.cache
def _loading(shape: Shape) -> Future[tuple[int, Tiling]]:
    """Start compiling the kernel in a thread.

    That takes a second or two, during which XLA compiles the rest of the program.
    """
    return ThreadPoolExecutor(1).submit(_loaded, shape)


def _loaded(shape: Shape) -> tuple[int, Tiling]:
    """The kernel for this shape, ready on every GPU of this process, and its tiling."""
    from cuda.bindings import driver

    cards = [_check(driver.cuDeviceGet(each.local_hardware_id)) for each in jax.local_devices()]
    most = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
    tiling = tiling_of(shape, _TILE_VALUES)
    if shared_bytes(shape, tiling) > _check(driver.cuDeviceGetAttribute(most, cards[0])):
        tiling = tiling_of(shape, _TILE_VALUES // 2)

    architecture = jax.local_devices()[0].compute_capability.replace(".", "")
    binary = compiled(shape, tiling, f"sm_{architecture}")
    library = _check(driver.cuLibraryLoadData(binary, [], [], 0, [], [], 0))
    kernel = _check(driver.cuLibraryGetKernel(library, b"lenia_updates"))
    allowed = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    for card in cards:
        _check(driver.cuKernelSetAttribute(allowed, shared_bytes(shape, tiling), kernel, card))
    return int(kernel), tiling


def compiled(shape: Shape, tiling: Tiling, architecture: str) -> bytes:
    """The kernel's machine code for an architecture such as `sm_90`. This needs no GPU."""
    from cuda.bindings import nvrtc

    flags = ["-std=c++17", f"-arch={architecture}", *definitions(shape, tiling)]
    program = _check(nvrtc.nvrtcCreateProgram(SOURCE.read_bytes(), b"fused.cu", 0, [], []))
    _check(nvrtc.nvrtcCompileProgram(program, len(flags), [flag.encode() for flag in flags]))
    binary = bytes(_check(nvrtc.nvrtcGetCUBINSize(program)))
    _check(nvrtc.nvrtcGetCUBIN(program, binary))
    _check(nvrtc.nvrtcDestroyProgram(program))
    return binary


def _check(returned: tuple) -> Any:
    """The value that a call of CUDA returns after its status, if that is a success."""
    status, *values = returned
    if status:
        raise JaxploreError(
            f"Lenia's CUDA kernel failed with {status.name}; --convolution fft does without it"
        )
    return values[0] if values else None
