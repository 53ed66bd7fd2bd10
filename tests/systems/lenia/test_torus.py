import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxplore.systems.lenia.torus import augment, centred


def test_centring_joins_a_pattern_that_lies_over_the_corner():
    image = jnp.zeros((16, 16, 1)).at[7:10, 6:11].set(1)
    np.testing.assert_array_equal(centred(jnp.roll(image, (8, -7), (0, 1))), image)


def test_augmentation_comes_at_its_rates_and_wraps_round():
    keys = jax.random.split(jax.random.key(0), 3000)
    many = jax.jit(jax.vmap(augment, (0, None)))
    np.testing.assert_allclose(many(keys, jnp.ones((16, 16, 2))), 1, atol=1e-5)

    image = jax.random.uniform(jax.random.key(1), (16, 16, 2))
    changed = np.asarray(many(keys, image)).reshape(len(keys), -1)
    only_moved = np.abs(np.sort(changed) - np.sort(image.ravel())).max(axis=1) < 1e-6
    assert only_moved.mean() == pytest.approx(0.4 * 0.4, abs=0.025)  # no rotation and no zoom
    untouched = np.abs(changed - np.ravel(image)).max(axis=1) < 1e-6
    no_shift = 0.4 + 0.6 / 16
    assert untouched.mean() == pytest.approx(0.16 * no_shift**2 * 0.8**2, abs=0.008)
