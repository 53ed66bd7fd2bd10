"""One step of Adam for the VAE of a HOLMES node. The evidence is the loss before and after it."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, PyTree

from benchmarks.layout import operations
from benchmarks.stock_vae import StockVAE
from benchmarks.trial import Trial, Work
from jaxplore import Training, use_all_cores
from jaxplore.core.hardware import Hardware
from jaxplore.runs.machine import compiler_options
from jaxplore.spaces.descent import Learner
from jaxplore.spaces.network import Network

SIZES = {"channels": 8, "hidden": 64, "latents": 16}
BATCH = 128


def work(side: int) -> Work:
    random = np.random.default_rng(0)
    images = random.random((BATCH, side, side, 1), np.float32) ** 4
    noise = random.standard_normal((BATCH, SIZES["latents"]), np.float32)
    params = jax.jit(Network(side, **SIZES).init)(jax.random.key(0), jnp.zeros((1, side, side)))
    return flatten_dict(jax.device_get(params), sep="/") | {
        "images": images,
        "noise": noise,
        "items": np.array(BATCH),
        "operations": np.array(operations(_stock_gradient, params, images, noise)),
        "bytes": np.array(images.nbytes),
    }


def ours(work: Work) -> Trial:
    hardware = Hardware(use_all_cores(), working_bytes=256 * work["images"][0].size)
    network = Network(work["images"].shape[1], **SIZES, native=hardware.native)

    def loss(params: PyTree, image: Array, noise: Array) -> tuple[Array, Array]:
        image = image.transpose(2, 0, 1)
        result = network.run(params, image, noise)
        value = result.features.error(image) + result.divergence()
        return value, value

    return _trial(work, lambda *given: hardware.mean_gradient(loss, *given), hardware)


def plain(work: Work) -> Trial:
    return _trial(work, _stock_gradient, Hardware())


def _stock_gradient(params: PyTree, images: Array, noise: Array) -> tuple[PyTree, Array]:
    def loss(params: PyTree) -> Array:
        return jnp.add(*StockVAE(**SIZES).apply(params, images, noise)).mean()

    return jax.value_and_grad(loss)(params)[::-1]


def _trial(work: Work, gradient: Callable[..., tuple[PyTree, Array]], hardware: Hardware) -> Trial:
    @partial(jax.jit, compiler_options=compiler_options())
    def step(learner: Learner, images: Array, noise: Array) -> tuple[Learner, Array]:
        slope, loss = gradient(learner.params, images, noise)
        updates, moments = Training().optimiser.update(slope, learner.optimiser, learner.params)
        return Learner(optax.apply_updates(learner.params, updates), moments), loss

    params = unflatten_dict({name: work[name] for name in work if "/" in name}, sep="/")
    inputs = jax.device_put((Training().learner(params), work["images"], work["noise"]))
    learner, *batch = hardware.replicate(inputs)
    return Trial(
        lambda: jax.block_until_ready(step(learner, *batch)),
        lambda first: np.array([[first[1], step(first[0], *batch)[1]]]),
    )
