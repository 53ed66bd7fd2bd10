"""Circular convolution with a kernel that is even along each axis, by FFT or by matrix products.

Such a kernel has a real spectrum. It is also diagonal in the Hartley basis `cos + sin` of each
axis, so a convolution can be four real matrix products. That is 25 times the arithmetic at 256²,
but of the kind that a TPU is built for.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Inexact

T = TypeVar("T")

METHODS = ("auto", "fft", "matrix", "fused")
MEANING = "auto is the fused C kernel on a CPU, matrix products on a TPU, and else the FFT"


def by_platform(method: str, work: Callable[[str], T]) -> T:
    """Call `work` with the method that suits the platform.

    The method "auto" is "matrix" on a TPU and "fft" elsewhere, and so is "fused" on a platform that
    has no kernel.
    """
    if method not in ("auto", "fused"):
        return work(method)
    with_a_kernel = ("cpu", "cuda") if method == "fused" else ()
    usual = {"tpu": partial(work, "matrix"), "default": partial(work, "fft")}
    return lax.platform_dependent(**dict.fromkeys(with_a_kernel, partial(work, method)), **usual)


def transform(
    worlds: Float[Array, "*many height width"], method: str
) -> Inexact[Array, "*many height columns"]:
    return jnp.fft.rfft2(worlds) if method == "fft" else _hartley(worlds)


def convolve_transformed(
    transformed: Inexact[Array, "*many height columns"],
    spectrum: Float[Array, "*many height columns"],
    width: int,
    method: str,
) -> Float[Array, "*many height width"]:
    """The world that has this transform, convolved with the kernel that has this spectrum."""
    if method == "matrix":
        return _hartley(transformed * spectrum) / (transformed.shape[-2] * width)
    scaled = lax.complex(transformed.real * spectrum, transformed.imag * spectrum)
    return jnp.fft.irfft2(scaled, (transformed.shape[-2], width))


def spectrum_of(
    kernels: Float[Array, "*many height width"], method: str = "fft"
) -> Float[Array, "*many height columns"]:
    """The spectrum of a kernel that is centred on cell (0, 0)."""
    return transform(kernels, method).real


def convolve(
    world: Float[Array, "height width"],
    spectrum: Float[Array, "height columns"],
    method: str = "fft",
) -> Float[Array, "height width"]:
    return convolve_transformed(transform(world, method), spectrum, world.shape[-1], method)


def _hartley(worlds: Float[Array, "*many height width"]) -> Float[Array, "*many height width"]:
    """The transform along both axes. It is its own inverse, but for a factor of height × width."""

    def basis(side: int) -> np.ndarray:
        angle = 2 * np.pi / side * np.outer(np.arange(side), np.arange(side))
        return (np.cos(angle) + np.sin(angle)).astype(np.float32)

    rows, columns = map(basis, worlds.shape[-2:])
    return jnp.einsum("vy,...yx,xu->...vu", rows, worlds, columns, precision="highest")
