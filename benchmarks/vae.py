"""Training the VAE of a HOLMES node, against the same network from stock Flax convolutions."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PyTree

from benchmarks.stock_vae import StockVAE
from benchmarks.timing import Race, plain_jit
from jaxplore import Training
from jaxplore.core.hardware import Hardware
from jaxplore.spaces.descent import Learner
from jaxplore.spaces.network import Network

SIZES = {"channels": 8, "hidden": 64, "latents": 16}


def race(hardware: Hardware, side: int, batch: int) -> Race:
    """One step of Adam on one batch, from the same parameters."""
    network, stock = Network(side, **SIZES, native=hardware.wide), StockVAE(**SIZES)
    optimiser = Training().optimiser
    random = np.random.default_rng(0)
    images = jnp.asarray(random.random((batch, side, side, 1), np.float32))
    noise = jnp.asarray(random.standard_normal((batch, SIZES["latents"]), np.float32))
    params = jax.jit(network.init)(jax.random.key(0), jnp.zeros((1, side, side)))
    arguments = Training().learner(params), images, noise
    placed = hardware.replicate(arguments)  # as they are within a run

    def adam(learner: Learner, gradient: PyTree, loss: Array) -> tuple[Learner, Array]:
        updates, moments = optimiser.update(gradient, learner.optimiser, learner.params)
        return Learner(optax.apply_updates(learner.params, updates), moments), loss

    @jax.jit
    def fast(learner: Learner, images: Array, noise: Array) -> tuple[Learner, Array]:
        def loss(params: PyTree, image: Array, noise: Array) -> tuple[Array, Array]:
            image = image.transpose(2, 0, 1)
            result = network.run(params, image, noise)
            value = result.features.error(image) + result.divergence()
            return value, value

        return adam(learner, *hardware.mean_gradient(loss, learner.params, images, noise))

    @plain_jit
    def plain(learner: Learner, images: Array, noise: Array) -> tuple[Learner, Array]:
        def loss(params: PyTree) -> Array:
            return jnp.add(*stock.apply(params, images, noise)).mean()

        value, gradient = jax.value_and_grad(loss)(learner.params)
        return adam(learner, gradient, value)

    np.testing.assert_allclose(fast(*placed)[1], plain(*arguments)[1], rtol=1e-2)
    return Race(
        name=f"VAE training, {side}², batch {batch}",
        unit="images",
        items=batch,
        fast=lambda: fast(*placed),
        plain=lambda: plain(*arguments),
        cpu_target=5,
    )
