import re

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.core import draws
from jaxplore.explorers.quality.cma import Strategy
from jaxplore.explorers.quality.emitters import floats_of, with_floats
from jaxplore.systems.lenia import Creature, Kernel
from tests.toys import Needle, run, small_elites

KEY = jax.random.key(0)


def test_many_normal_draws_are_those_of_jax():
    np.testing.assert_allclose(draws.many_normal(KEY, 50, 41), draws.normal(KEY, 50, 41), atol=2e-3)


@pytest.mark.parametrize("shape", [(50, 41), (7, 3)])
def test_unfused_normal_draws_are_the_fused_ones(shape):
    np.testing.assert_array_equal(
        draws.many_normal_unfused(KEY, *shape), draws.many_normal(KEY, *shape)
    )


def test_iso_line_spreads_children_by_iso_across_the_line_and_by_both_along_it():
    ends = iter([jnp.array([1.0, 1.0]), jnp.array([5.0, 1.0])])

    def draw(key, count):
        return jnp.tile(next(ends), (count, 1)), jnp.zeros(count, int)

    children, _ = jx.IsoLine(0.1, 0.25).ask(KEY, None, small_elites(batch_size=4000), draw)
    np.testing.assert_allclose(children.mean(axis=0), [1, 1], atol=0.05)
    np.testing.assert_allclose(children.std(axis=0), [np.hypot(0.1, 1), 0.1], rtol=0.05)


def test_a_strategy_learns_the_shape_of_a_turned_ellipsoid(random):
    axes = jnp.array(np.linalg.qr(random.normal(size=(6, 6)))[0] * np.geomspace(1, 30, 6), "f4")

    def generation(strategy, key):
        tried = strategy.sample(jax.random.normal(key, (12, 6)))
        return strategy.updated(tried[jnp.sum((tried @ axes) ** 2, axis=1).argsort()]), None

    last, _ = jax.lax.scan(generation, Strategy.at(jnp.ones(6), 0.5), jax.random.split(KEY, 200))
    assert np.abs(last.mean).max() < 1e-4
    assert np.linalg.cond(axes.T @ last.covariance @ axes) < 20  # from 900


@pytest.mark.parametrize("emitter", [jx.IsoLine(2.0, 2.0), jx.CMAMAE(2.0, 2)], ids=type)
def test_an_emitter_keeps_to_the_bounds_and_leaves_whole_numbers_alone(emitter):
    class Mixed(Needle):
        def sample(self, key):
            return {"at": super().sample(key), "kind": jax.random.randint(key, (), 5, 8, jnp.int32)}

        def clipped(self, params):
            return params | {"at": params["at"].clip(0, 1)}

        def rollout(self, key, params):
            return super().rollout(key, params["at"])

    archive = run(small_elites(Mixed(), emitter=emitter))[0].archive
    at, kind = (archive.params[name][: archive.count] for name in ("at", "kind"))
    assert (at.min(), at.max()) == (0, 1)
    assert set(kind) <= {5, 6, 7}


@pytest.mark.parametrize(
    "system",
    [
        jx.Maze(),
        jx.Billiard(),
        jx.Lenia(),
        jx.Lenia(kernels=2),
        jx.Lenia(start_from=[Creature(np.eye(3), 5, 10, [Kernel((1,), 0.2, 0.02)])]),
        jx.Custom(lambda key, x: x["a"], low={"a": [0, 1]}, high={"a": [1, 4]}),
    ],
)
def test_a_systems_bounds_hold_its_samples_and_stop_a_huge_step(system):
    @jax.jit
    def moved(step):
        params = system.sample(KEY)
        return params, with_floats(system, params, floats_of(params) + step)

    chex.assert_trees_all_equal(*moved(0.0))
    assert floats_of(moved(-1e9)[1]).min() >= -5


def test_cma_mae_factors_one_matrix_at_a_time_even_under_vmap():
    """A batch of them would wait for ever for threads that the other devices hold."""
    explorer, keys = small_elites(emitter=jx.CMAMAE()), jax.random.split(KEY, 3)
    states = jax.eval_shape(jax.vmap(explorer.init), keys)
    program = str(jax.make_jaxpr(jax.vmap(explorer.step))(keys, states))
    assert set(re.findall(r"f32\[([\d,]+)\] = (?:cholesky|triangular_solve)", program)) <= {
        "2,2",
        "2,1",
    }
    assert "cholesky" in program


def test_cma_mae_follows_the_gain_over_a_cells_threshold_and_not_the_fitness():
    search = small_elites(emitter=(emitter := jx.CMAMAE(1.0, emitters=1)))
    key, x = jax.random.key(0), jnp.repeat(jnp.array([-1.0, 1.0]), 5)
    state = emitter.init(key, search)
    state = state._replace(thresholds=state.thresholds.at[1].set(8.5))
    params, is_right = state.strategies.mean + x[:, None], x > 0
    fitness = jnp.where(is_right, 9.0, 2.0)  # which gains 0.5 on the right, and 2 on the left
    results = jx.Results(params, fitness, fitness, is_right.astype(int), jnp.array(True))
    after = emitter.tell(key, state, search, lambda key, n: (params[:n], jnp.arange(n)), results)
    np.testing.assert_allclose(after.strategies.mean - state.strategies.mean, -1, 1e-5)


def test_the_default_step_of_cma_mae_is_a_quarter_of_each_range():
    widths = np.array([1e-6, 1, 1e20], "f4")
    system = jx.Custom(
        lambda key, x: jx.Outcome(x[:2], {"luck": x[0]}),
        lambda key: widths * jax.random.uniform(key, (3,), jnp.float32),
        lambda key, x: x,
    )
    search = small_elites(system, emitter=(emitter := jx.CMAMAE()), batch_size=2000)
    children, _ = jax.jit(lambda: emitter.ask(KEY, emitter.init(KEY, search), search, print))()
    np.testing.assert_allclose(np.std(np.asarray(children) / widths, axis=0), 0.25, rtol=0.15)
