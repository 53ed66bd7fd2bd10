import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxplore.spaces.holmes import node
from jaxplore.spaces.network import Features, Network

NETWORK = Network(64, 4, 16, 3)
IMAGE = np.random.default_rng(0).random((1, 64, 64), np.float32)
run = jax.jit(
    lambda params, parent, image=IMAGE: node.run(NETWORK, params, parent, jnp.array(image))
)


@pytest.fixture(scope="module")
def family():
    init = jax.jit(lambda seed: node.init(jax.random.key(seed), NETWORK, jnp.array(IMAGE)))
    root = init(0)
    root["network"]["params"]["logits"]["bias"] += 3
    features = run(root, node.no_parent(NETWORK, jnp.array(IMAGE))).features
    child = init(1)
    return root, features, node.with_layers(child, node.inherited_layers(NETWORK, root, child))


def test_the_root_is_a_plain_vae(family):
    root, features, _ = family
    plain = jax.jit(NETWORK.run)(root["network"], IMAGE).features
    chex.assert_trees_all_close(features, plain, atol=1e-5)


def test_a_child_copies_the_convolutions_up_to_the_local_level_only(family):
    parent, child = (params["network"]["params"] for params in family[::2])
    same = [name for name in child if np.array_equal(child[name]["kernel"], parent[name]["kernel"])]
    assert sorted(same) == ["down_0", "down_1"]


def test_a_new_child_reconstructs_about_as_its_parent(family):
    _, features, child = family
    logits = run(child, features).features.logits
    assert jnp.abs(logits - features.logits).mean() < 0.1 * jnp.abs(features.logits).mean()


@pytest.mark.parametrize("level", Features._fields)
def test_every_level_is_linked_but_only_the_encoders_reaches_the_code(family, level):
    _, features, child = family
    before = run(child, features)
    after = run(child, features._replace(**{level: getattr(features, level) + 5}))
    assert not np.allclose(before.features.logits, after.features.logits)
    assert np.array_equal(before.mean, after.mean) == (level != "encoder_local")
