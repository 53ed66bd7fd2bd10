"""A check that needs a process of its own, with eight devices. No batch divides among them."""

import chex
import jax
import numpy as np

import jaxplore as jx
from tests.toys import SIZES, history, small_imgep

mesh = jx.use_all_cores()
assert mesh.size == 8
space = jx.VAE(**SIZES | {"training": jx.Training(stage_steps=1, minibatch=12)})
sizes = {"budget": 30, "batch_size": 10, "random_rollouts": 10, "learn_every": 30}
(alone, alone_info), (shared, shared_info) = (
    history(small_imgep(jx.Lenia(size=32, frames=30), space, mesh=on, **sizes))
    for on in (None, mesh)
)
alone, shared = alone[-1], shared[-1]

assert (alone.archive.parent >= 0).sum() == 20
unpadded = shared.archive._replace(observation=shared.archive.observation[:30])
chex.assert_trees_all_equal(unpadded, alone.archive)

assert alone_info.training.steps.tolist() == [0, 0, 1]
np.testing.assert_allclose(shared_info.training.loss, alone_info.training.loss, rtol=1e-5)
chex.assert_trees_all_close(shared.space, alone.space, rtol=1e-3, atol=1e-5)
assert any(leaf.any() for leaf in jax.tree.leaves(alone.space.learner.optimiser))
