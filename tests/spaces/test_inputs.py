"""Vectors, and images of any size, in the learned spaces."""

import chex
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import jaxplore as jx
from jaxplore.core.control import take
from jaxplore.spaces.inputs import pool
from jaxplore.spaces.network import VECTOR_NOISE
from tests.toys import SIZES, history, run, small_autoencoder, small_holmes, small_imgep


def rollout(key, params):
    """Two causes, behind entries of wildly different units, and one that never varies."""
    wave = jnp.sin(params[0] * jnp.linspace(1, 2, 8)) * 1e4 + 1e5
    return jnp.concatenate([wave, params[1] * jnp.full(8, 1e-4), jnp.full(1, 0.1)])


WAVES = jx.Custom(rollout, low=[0, 0], high=[3, 1])


@pytest.mark.parametrize(
    ("space", "error_of_the_mean"),
    [
        (jx.VAE(**SIZES), 0.5 * 16 * 0.7 / VECTOR_NOISE**2),  # arcsinh leaves a variance of 0.7
        (small_autoencoder(channels=4, learning_rate=3e-3), 0.7),
    ],
)
def test_a_flat_space_learns_both_causes_of_a_vector(space, error_of_the_mean):
    state, _ = run(small_imgep(WAVES, space))
    assert state.encodings.error.mean() < 0.2 * error_of_the_mean
    codes, causes = state.encodings.code, state.archive.params
    neighbours = np.linalg.norm(codes[:, None] - codes, axis=2).argsort(axis=1)[:, 1]
    misses = causes - causes[neighbours]  # for a cause that the codes ignore: twice its variance
    assert (misses.var(axis=0) < 0.2 * causes.var(axis=0)).all()


@pytest.mark.whole
def test_holmes_splits_on_vectors_and_their_scale_freezes_with_the_root():
    states, info = history(small_imgep(WAVES, small_holmes()))
    assert info.leaves[-1] > 2
    first, last = states[np.argmax(info.leaves > 1)].space, states[-1].space
    assert first.scale.spread[0] > 100 > 1e-3 > first.scale.spread[8]
    chex.assert_trees_all_equal(*((t.scale, take(t.learners.params, 0)) for t in (first, last)))
    assert states[-1].encodings.error.mean() < 0.2 * 0.5 * 16 * 0.7 / VECTOR_NOISE**2


@pytest.mark.parametrize("shape", [(20, 20), (50, 90)])
def test_an_image_that_does_not_divide_is_resampled_as_pillow_does(shape, random):
    stored = random.integers(0, 256, shape, np.uint8)
    expected = Image.fromarray(stored / np.float32(255)).resize((32, 32), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(pool(jnp.array(stored[..., None]), 32)[..., 0], expected, atol=1e-4)
