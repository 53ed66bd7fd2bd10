import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.cli import main
from jaxplore.explorers.frontier import SIZES
from tests.toys import Blobs, Needle, history, run, small_frontier, small_holmes

KEY = jax.random.key(0)


def test_a_new_rows_novelty_is_its_mean_distance_to_the_nearest():
    states, _ = history(small_frontier(Needle(), jx.Fixed(jnp.asarray), budget=40, neighbours=3))
    codes = states[-1].encodings.code.astype("f8")
    wanted = np.sort(np.linalg.norm(codes[:, None] - codes[None], axis=2))[:, :4].mean(axis=1)
    np.testing.assert_allclose(states[-1].novelty[30:, 0], wanted[30:], 1e-4)
    used = [row for row in states[-1].archive.parent[30:] if row >= 0]
    np.testing.assert_allclose(states[-1].novelty[used, 0], wanted[used], 1e-4)
    assert np.all(states[-1].novelty[:, 0] >= wanted * 0.9999)
    assert (states[-1].novelty[:, 0] > wanted * 1.01).any()


def test_it_leaves_the_corner_that_chance_keeps_to_and_learns_that_long_steps_pay():
    state, _ = run(small_frontier(Needle(), jx.Sketch(), budget=600))
    assert np.ptp(state.archive.observation, axis=0).min() > 10 * 0.1  # the side of that corner
    rates = state.payoff[:, 1] / state.payoff[:, 0]
    assert rates[SIZES.index(8)] > 2 * rates[SIZES.index(0)]


def test_parents_are_the_most_novel_of_each_view():
    explorer = small_frontier(Blobs(), jx.Sketch(), batch_size=400, budget=400, random_rollouts=0)
    explorer = dataclasses.replace(explorer, adaptive=False, frontier_size=2)
    rising = jnp.arange(400.0).at[399].set(-1).at[0].set(-1)
    state = explorer.init(KEY)._replace(novelty=jnp.stack([rising, rising[::-1]], axis=1))
    parents = np.asarray(jax.jit(explorer.ask)(KEY, state).parents)
    for places in 398 - parents[::2], parents[1::2] - 1:
        assert 0 == places.min() < places.max() < 10
        assert np.mean(places == 0) == pytest.approx(1 - np.exp(-0.5), abs=0.1)


def test_what_is_not_trainable_is_never_a_parent():
    system = jx.Custom(lambda key, x: jx.Outcome(x, trainable=x < 0.5), low=0, high=1)
    archive = run(small_frontier(system, jx.Fixed(jnp.asarray)))[0].archive
    assert 0.1 < archive.trainable.mean() < 1
    assert archive.trainable[archive.parent[archive.parent >= 0]].all()


def test_a_child_goes_a_share_of_the_way_in_some_parts():
    system = jx.Custom(
        lambda key, p: p["a"],
        lambda key: {"a": jnp.zeros(2), "n": jnp.int32(0)},
        lambda key, p: jax.tree.map(lambda x: x + 1, p),
    )
    child = jax.jit(jax.vmap(small_frontier(system, jx.Sketch())._child, (0, None, None)))
    keys, parent = jax.random.split(KEY, 2000), system.sample(KEY)
    small, large = (jax.device_get(child(keys, jnp.float32(size), parent)) for size in (0.25, 8))
    assert set(zip(small["a"][:, 0], small["n"], strict=True)) == {
        (0.25, 0),
        (0.25, 1),
        (0, 1),
        (1, 1),
    }
    assert set(zip(large["a"][:, 0], large["n"], strict=True)) == {(8, 0), (0, 8), (8, 8)}


def test_a_tree_is_refused():
    with pytest.raises(jx.JaxploreError, match="one leaf"):
        jx.Frontier(Blobs(), small_holmes())


@pytest.mark.whole
@pytest.mark.parametrize("system", ["tests.toys:Blobs", "particle-lenia"])
def test_it_resumes_exactly_and_has_a_report(system, tmp_path, tab):
    words = "run", system, "frontier", "--preset", "smoke", "--quiet"
    assert main([*words, "--out", str(tmp_path / "whole")]) == 0
    whole = jx.load(tmp_path / "whole", mesh=jx.use_all_cores())
    jx.run(whole.explorer, tmp_path / "broken", callback=lambda step, *_: step == 4)
    broken = jx.run(whole.explorer, tmp_path / "broken", resume=True)
    assert broken.table(everything=True).equals(whole.table(everything=True))
    parents = whole.discoveries["parent"]
    assert whole.discoveries["trainable"][parents[parents >= 0]].all()
    tab.goto((tmp_path / "whole/report.html").as_uri())
    assert "frontier" in tab.inner_text("h1")
