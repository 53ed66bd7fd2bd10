import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from benchmarks.stock_vae import StockVAE
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.spaces.inputs import pool
from jaxplore.spaces.network import Network


def paper_params(method):
    explorer = Experiment(method=method, preset="paper").explorer()
    return jax.eval_shape(explorer.init, jax.random.key(0)).space


def test_the_paper_preset_has_the_papers_numbers_of_parameters():
    flat = jax.tree.leaves(paper_params("imgep-vae").learner.params)
    assert sum(leaf.size for leaf in flat) == 572_289
    stacked = jax.tree.leaves(paper_params("holmes").learners.params["network"])
    assert sum(leaf.size // len(leaf) for leaf in stacked) == 38_649


@pytest.mark.parametrize(("side", "local"), [(32, 16), (64, 16), (128, 16), (256, 32)])
def test_the_local_level_is_after_three_convolutions_but_no_smaller_than_16(side, local):
    network = Network(side, 8, 64, 16)
    result, _ = jax.eval_shape(
        network.init_with_output, jax.random.key(0), jnp.zeros((1, side, side))
    )
    shapes = [features.shape for features in result.features]
    assert shapes == [(8, local, local), (64,), (8, local, local), (1, side, side)]


@pytest.mark.parametrize("native", [False, True])
def test_the_loss_and_its_gradient_match_stock_flax(random, native):
    network, stock = Network(32, 4, 16, 3, native), StockVAE(4, 16, 3)
    image, noise = jnp.array(random.random((2, 32, 32)), "f4"), jnp.array([0.3, -1, 0.5])
    params = jax.jit(network.init)(jax.random.key(0), image)
    params = jax.tree.map(lambda p: p + 0.02 * random.normal(size=p.shape).astype("f4"), params)

    def ours(params):
        result = network.run(params, image, noise)
        return result.features.error(image) + result.divergence()

    def twin(params):
        return jnp.add(*stock.apply(params, image.transpose(1, 2, 0)[None], noise[None]))[0]

    found, expected = (jax.jit(jax.value_and_grad(loss))(params) for loss in (ours, twin))
    chex.assert_trees_all_close(found, expected, rtol=1e-3, atol=1e-3)


def test_pooling_takes_the_means_of_blocks(random):
    stored = random.integers(256, size=(12, 8, 3), dtype=np.uint8)
    expected = stored.reshape(4, 3, 4, 2, 3).mean(axis=(1, 3)) / 255
    np.testing.assert_allclose(pool(jnp.array(stored), 4), expected, rtol=1e-6)
