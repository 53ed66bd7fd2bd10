"""What every system promises."""

import chex
import jax
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.core.control import take
from tests.toys import skip_without_brax, slow

SYSTEMS = {
    "lenia": lambda: jx.Lenia(size=32, frames=4),
    "lenia in colour": lambda: jx.Lenia(size=32, frames=4, world_channels=2),
    "creatures": lambda: jx.LeniaCreatures(size=48, radius=6),
    "flow": lambda: jx.FlowLenia(size=16, frames=3, kernels=2),
    "particles": lambda: jx.ParticleLenia(particles=9, frames=4, size=16),
    "maze": lambda: jx.Maze(episode_steps=20),
    "billiard": lambda: jx.Billiard(episode_steps=40),
    "ant": lambda: jx.Ant(episode_steps=8),
    "kuka": lambda: jx.Kuka(episode_steps=40),
}
ON_BRAX = "ant", "kuka"


@pytest.fixture(scope="module", params=SYSTEMS)
def system(request):
    if request.param in ON_BRAX:
        skip_without_brax()
    return SYSTEMS[request.param]()


@pytest.mark.parametrize("x64", [pytest.param(False, marks=pytest.mark.whole), True])
def test_mutants_are_shaped_like_samples_and_outcomes_like_the_spec(system, x64):
    key = jax.random.key(0)
    with jax.enable_x64(x64):
        params = jax.eval_shape(system.sample, key)
        chex.assert_trees_all_equal_shapes_and_dtypes(
            params, jax.eval_shape(system.mutate, key, params)
        )
        observation = jax.eval_shape(system.rollout, key, params).observation
    assert isinstance(system, jx.System)
    assert (observation.shape, observation.dtype) == (system.spec.shape, np.float32)


@pytest.mark.parametrize(
    "system",
    [slow(name) if name in (*ON_BRAX, "flow") else name for name in SYSTEMS if name != "creatures"],
    indirect=True,
)
def test_one_by_one_and_under_nested_vmap_the_same_key_gives_the_same_outcome(system):
    keys = jax.random.split(jax.random.key(0), (2, 4))
    params = jax.jit(lambda keys: jax.lax.map(system.sample, keys))(keys.ravel())
    params = jax.tree.map(lambda array: array.reshape(2, 4, *array.shape[1:]), params)
    chex.clear_trace_counter()
    alone = jax.jit(chex.assert_max_traces(lambda *pair: system.rollout(*pair), n=1))
    together = jax.jit(jax.vmap(jax.vmap(system.rollout)))(keys, params)
    for index in np.ndindex(2, 4):
        individual = take((keys, params), index)
        chex.assert_trees_all_equal(alone(*individual), alone(*individual))
        chex.assert_trees_all_close(alone(*individual), take(together, index), atol=2e-3)
    assert together.valid.all()
    assert 0 <= together.observation.min() < together.observation.max() <= 1
    assert together.observation.std(axis=(0, 1)).max() > 0.01


@pytest.mark.parametrize("system", [jx.Maze(episode_steps=200), jx.Billiard(100)], ids=type)
def test_a_robots_path_leads_from_its_start_to_its_position(system):
    keys = jax.random.split(jax.random.key(0), 20)
    params = jax.vmap(system.sample)(keys)
    paths = jax.jit(jax.vmap(lambda *one: system.dynamics.path(*one, 7)))(keys, params)
    ends = jax.jit(jax.vmap(system.rollout))(keys, params).measures["position"]
    assert np.ptp(ends, axis=0).min() > 0.1
    np.testing.assert_allclose(paths[:, -1], ends, atol=1e-3)
    np.testing.assert_allclose(paths[:, 0], 20 * [getattr(system, "start", (-0.5, 0.2))[:2]])
