import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.core.examples import Examples
from jaxplore.core.hardware import Hardware
from jaxplore.core.space import Encoding
from jaxplore.spaces.autoencoder import _selu
from tests.toys import Blobs, slow


def test_the_default_network_has_the_papers_layers_and_no_biases():
    state = jax.eval_shape(lambda: jx.Autoencoder().init(jax.random.key(0), jx.Maze.spec))
    params = state.learner.params
    widths = {name: [params[f"{name}_{i}"].shape[-1] for i in range(4)] for name in ("down", "up")}
    assert widths == {"down": [32, 128, 128, 64], "up": [64, 32, 32, 3]}
    dense = [[leaf.shape for leaf in params[f"Dense_{i}"].values()] for i in range(5)]
    assert dense == [[(1024, 1024)], [(1024, 256)], [(256, 10)], [(10, 256)], [(256, 512)]]
    assert len(state.learner.statistics) == 6


@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 1e-6), ("bfloat16", 0.02)])
def test_selu_and_its_slope_match_flax(dtype, rtol):
    x = jnp.array([-200, -3, -1e-4, 0, 1e-4, 3, 200], dtype)
    ours = jax.vmap(jax.value_and_grad(_selu))(x)
    stock = jax.vmap(jax.value_and_grad(nn.selu))(x.astype(jnp.float32))
    np.testing.assert_allclose(np.float32(ours), stock, rtol=rtol, atol=1e-6)


@pytest.mark.parametrize("papers", [slow(True), False])
@pytest.mark.whole
def test_training_beats_the_mean_image_on_images_that_it_has_not_seen(papers):
    space = jx.Autoencoder(
        16, 4, 4, papers, not papers, epochs=60, minibatch=16, learning_rate=3e-3
    )
    hardware, key = Hardware(), jax.random.key(0)
    outcomes = jax.vmap(lambda key: Blobs().rollout(key, Blobs().sample(key)))(
        jax.random.split(key, 250)
    )
    stored = Blobs.spec.pack(outcomes.observation)
    examples = Examples((stored[:200],), (200,), jnp.ones(200, bool), jnp.ones(200, bool))

    @jax.jit
    def trained(state):
        state, lesson = space.learn(
            key, state, Blobs.spec, examples, Encoding(*3 * [None]), hardware
        )

        def look(stored):
            encoding = space.encode(key, state, None, jx.Outcome(stored, {}, True, True), hardware)
            return encoding.error, space.view(
                state, encoding.leaf, stored, hardware
            ).made.transpose(1, 2, 0)

        return state, lesson, *jax.vmap(look)(stored[200:])

    state, lesson, errors, reconstructions = trained(space.init(key, Blobs.spec))
    images = np.asarray(stored[200:]).reshape(50, 16, 2, 16, 2, 1).mean(axis=(2, 4)) / 255
    assert lesson.steps == 60 * 13
    np.testing.assert_allclose(
        errors, np.mean((reconstructions - images) ** 2, axis=(1, 2, 3)), rtol=1e-3
    )
    assert errors.mean() < 0.25 * images.var(axis=0).mean()
    assert state.mean.any() != papers
    assert all(layer["mean"].any() for layer in state.learner.statistics.values())
