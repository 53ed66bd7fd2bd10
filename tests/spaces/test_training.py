import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.core.examples import Examples
from jaxplore.core.hardware import Hardware
from jaxplore.spaces.network import Features, Network, Pass
from jaxplore.spaces.training import train


def test_steps_are_whole_epochs_or_a_share_of_the_cap():
    populations = jnp.array([0, 100, 300])
    assert jx.Training(epochs=400).steps(populations).tolist() == [0, 400, 1200]
    assert jx.Training(epochs=400, stage_steps=80).steps(populations).tolist() == [0, 20, 60]
    assert jx.Training(epochs=1, stage_steps=80).steps(populations).tolist() == [0, 1, 3]


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        (3, [0.35, 0, 0.35, 0.15, 0.15]),
        (0, [0.25, 0, 0.25, 0.25, 0.25]),
        (5, [0.25, 0, 0.25, 0.25, 0.25]),
    ],
)
def test_recent_members_share_30_percent_of_the_draws(seen, expected):
    members = jnp.array([True, False, True, True, True])
    np.testing.assert_allclose(
        jx.Training().importance(members, jnp.int32(seen)), expected, rtol=1e-6
    )


def test_weight_decay_goes_through_adams_moments():
    training, weights = jx.Training(), jnp.array([2.0, -2.0])
    updates, _ = training.optimiser.update(
        jnp.zeros(2), training.learner(weights).optimiser, weights
    )
    # AdamW would move them by 2e-8.
    np.testing.assert_allclose(updates, [-1e-3, 1e-3], rtol=1e-3)


def fit_one_logit(hardware, chances, *, invert=None, scale=1.0, **changes):
    """Train a model that is a single logit on grey images, whose best value is their mean."""
    greys = jnp.array([0, 255, 51, 204], jnp.uint8)
    store = hardware.new_store(4, jax.ShapeDtypeStruct((2, 2, 1), jnp.uint8))
    store = hardware.write(store, jnp.arange(4), jnp.tile(greys[:, None, None, None], (1, 2, 2, 1)))
    training = jx.Training(minibatch=64, learning_rate=0.03, **changes)

    def forward(logit, image, noise):
        zero = jnp.zeros(1)
        return Pass(zero, zero, Features(zero, zero, zero, jnp.full((1, 2, 2), scale * logit)))

    return train(
        jax.random.key(0),
        training.learner(jnp.float32(0)),
        forward,
        network=Network(2, 1, 1, 1),
        training=training,
        steps=jnp.int32(300),
        chances=jnp.array(chances),
        spec=jx.Spec((2, 2, 1), invert),
        examples=Examples((store,), (4,), jnp.ones(4, bool), jnp.ones(4, bool)),
        hardware=hardware,
    )


def test_images_are_drawn_by_their_chances_alike_on_all_hardware(hardware):
    learner, errors = jax.jit(lambda: fit_one_logit(hardware, [0, 0, 0.75, 0.25]))()
    mean = 0.75 * 0.2 + 0.25 * 0.8
    assert jax.nn.sigmoid(learner.params) == pytest.approx(mean, abs=0.02)
    assert errors[1] == pytest.approx(
        -4 * (mean * np.log(mean) + (1 - mean) * np.log(1 - mean)), rel=0.01
    )
    assert errors[0] > errors[1]
    plain, _ = jax.jit(lambda: fit_one_logit(Hardware(path="cpu"), [0, 0, 0.75, 0.25]))()
    chex.assert_trees_all_close(*jax.device_get((learner.params, plain.params)), atol=1e-4)


@pytest.mark.parametrize(("on", "mean"), [(True, 0.8), (False, 0.2)])
def test_the_systems_augmentation_is_used_unless_it_is_turned_off(on, mean):
    learner, _ = fit_one_logit(Hardware(), [0, 0, 1.0, 0], invert=lambda key, x: 1 - x, augment=on)
    assert jax.nn.sigmoid(learner.params) == pytest.approx(mean, abs=0.01)


def test_a_step_that_overflows_is_skipped():
    learner, errors = fit_one_logit(Hardware(), [0, 0, 1.0, 0], scale=jnp.inf)
    chex.assert_tree_all_finite((learner, errors))
    assert learner.params == 0
