"""4×4 convolutions of stride 2 and padding 1, on one image with its channels first.

They equal Flax's `Conv` and `ConvTranspose` with `padding="SAME"`, and share their kernel layout.
Cut into 2×2 blocks, the padded image has four times the channels, and the kernel has 2×2 taps and
no stride. The transposed convolution is the same steps backwards. There are two ways to go on.

The native way, for an accelerator, gives the blocks to XLA's convolution. With a stride, XLA would
fill three quarters of the decoder's input with zeros, and find the kernel's gradient by a
convolution with a dilated window as large as the image, which is cuDNN's slow case.

On a CPU the gradients of XLA's convolutions crawl, so there each is one matrix product. That gives
every tap's term at every block, and four shifted slices add up to the result. Each of the two is
the other's gradient. Saying so saves a third of a training step: the products that JAX derives by
itself are transposed in ways that miss XLA's fast kernels.
"""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

Image = Float[Array, "inputs height width"]
Kernel = Float[Array, "4 4 inputs outputs"]

_TAPS = ((0, 0), (0, 1), (1, 0), (1, 1))
_LAYOUT = ("NCHW", "HWIO", "NCHW")


def halve(image: Image, kernel: Kernel, native: bool) -> Float[Array, "outputs height//2 width//2"]:
    """The strided convolution: XLA's own if `native`, else by a matrix product."""
    if not native:
        return _halve(image, kernel)
    inputs, rows, columns = len(image), image.shape[1] // 2 + 1, image.shape[2] // 2 + 1
    blocks = _padded(image).reshape(inputs, rows, 2, columns, 2).transpose(2, 4, 0, 1, 3)
    taps = kernel.reshape(2, 2, 2, 2, inputs, -1).transpose(0, 2, 1, 3, 4, 5)
    result = _convolve(blocks.reshape(-1, rows, columns), taps.reshape(2, 2, 4 * inputs, -1))
    # Without the barrier, XLA fuses the bias and the activation into cuDNN's call, which makes more
    # variants to tune. They cost nothing where the next layer cuts its blocks.
    return lax.optimization_barrier(result)


def double(image: Image, kernel: Kernel, native: bool) -> Float[Array, "outputs 2*height 2*width"]:
    """The transposed convolution: XLA's own if `native`, else by a matrix product."""
    if not native:
        return _double(image, kernel)
    taps = kernel.reshape(2, 2, 2, 2, len(image), -1)[:, ::-1, :, ::-1].transpose(0, 2, 4, 1, 3, 5)
    # Without the barrier, XLA folds the padding into the convolution, and the slow case is back.
    padded = lax.optimization_barrier(_padded(image))
    return _from_blocks(_convolve(padded, taps.reshape(2, 2, len(image), -1)))


def _convolve(
    image: Image, taps: Float[Array, "2 2 inputs outputs"]
) -> Float[Array, "outputs height-1 width-1"]:
    return lax.conv_general_dilated(image[None], taps, (1, 1), "VALID", None, None, _LAYOUT)[0]


def _padded(image: Image) -> Float[Array, "inputs height+2 width+2"]:
    return jnp.pad(image, ((0, 0), (1, 1), (1, 1)))


def _from_blocks(blocks: Image) -> Float[Array, "inputs//4 2*height-2 2*width-2"]:
    """The image of these 2×2 blocks, without its padding."""
    _, rows, columns = blocks.shape
    cells = blocks.reshape(2, 2, -1, rows, columns).transpose(2, 3, 0, 4, 1)
    return cells.reshape(-1, 2 * rows, 2 * columns)[:, 1:-1, 1:-1]


@jax.custom_vjp
def _halve(image: Array, kernel: Array) -> Array:
    inputs, height, width = len(image), image.shape[1] // 2, image.shape[2] // 2
    # Rows by (tap, output), columns by (place in the block, input).
    matrix = kernel.reshape(2, 2, 2, 2, inputs, -1).transpose(0, 2, 5, 1, 3, 4)
    terms = matrix.reshape(-1, 4 * inputs) @ _blocks(image)
    terms = terms.reshape(2, 2, -1, height + 1, width + 1)
    first, *rest = (terms[y, x, :, y : y + height, x : x + width] for y, x in _TAPS)
    return sum(rest, first)


@jax.custom_vjp
def _double(image: Array, kernel: Array) -> Array:
    inputs, rows, columns = len(image), image.shape[1] + 1, image.shape[2] + 1
    # Rows by (place in the block, output), columns by (tap, input).
    matrix = kernel[::-1, ::-1].reshape(2, 2, 2, 2, inputs, -1).transpose(1, 3, 5, 0, 2, 4)
    return _from_blocks((matrix.reshape(-1, 4 * inputs) @ _taps(image)).reshape(-1, rows, columns))


def _blocks(image: Image) -> Float[Array, "4*inputs (height//2+1)*(width//2+1)"]:
    """The padded image, with a column for each 2×2 block.

    Padding last is the faster order: a transpose of the padded image tests its bounds at each cell.
    """
    places = [
        jnp.pad(image[:, 1 - y :: 2, 1 - x :: 2], ((0, 0), (1 - y, y), (1 - x, x)))
        for y, x in _TAPS
    ]
    return jnp.concatenate(places).reshape(4 * len(image), -1)


def _taps(image: Image) -> Float[Array, "4*inputs (height+1)*(width+1)"]:
    """Four copies of the image, each shifted by a tap."""
    _, height, width = image.shape
    padded = _padded(image)  # padded once, or XLA computes the image four times
    shifted = [padded[:, 1 - y : height + 2 - y, 1 - x : width + 2 - x] for y, x in _TAPS]
    return jnp.concatenate(shifted).reshape(4 * len(image), -1)


def _mirror(kernel: Kernel) -> Float[Array, "4 4 outputs inputs"]:
    """The kernel with which one convolution is the transpose of the other."""
    return kernel[::-1, ::-1].swapaxes(2, 3)


def _kernel_gradient(large: Image, small: Float[Array, "outputs height//2 width//2"]) -> Kernel:
    """The gradient of `sum(halve(large, kernel) * small)`."""
    matrix = (_taps(small) @ _blocks(large).T).reshape(2, 2, len(small), 2, 2, len(large))
    return matrix.transpose(0, 3, 1, 4, 5, 2).reshape(4, 4, len(large), len(small))


def _halve_backward(saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    image, kernel = saved
    return _double(gradient, _mirror(kernel)), _kernel_gradient(image, gradient)


def _double_backward(saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    image, kernel = saved
    return _halve(gradient, _mirror(kernel)), _mirror(_kernel_gradient(gradient, image))


_halve.defvjp(lambda *saved: (_halve(*saved), saved), _halve_backward)
_double.defvjp(lambda *saved: (_double(*saved), saved), _double_backward)
