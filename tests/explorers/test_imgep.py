import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.core.space import Encoding, Nodes
from tests.toys import Blobs, Needle, keys_for, optimised, run, slow, small_holmes, small_imgep

AS_IT_IS = jx.Fixed(jnp.asarray)


@dataclasses.dataclass(frozen=True)
class Halves(jx.Fixed):
    """A tree whose leaves 1 and 2 hold the points left and right of 0. Leaf 3 stays empty."""

    def encode(self, key, state, params, outcome, hardware):
        leaf = 1 + (outcome.observation[0] > 0).astype(jnp.int32)
        return Encoding(outcome.observation, leaf, jnp.float32(0))

    def nodes(self, state):
        return Nodes(jnp.array([-1, 0, 0, 0]), jnp.array([False, True, True, True]))


def proposals_after(points, space, scores=None):
    """4,000 proposals, from an archive that holds just these points."""
    explorer = jx.IMGEP(Needle(noise=0.0), space, budget=1, batch_size=4000, random_rollouts=0)
    key = jax.random.key(0)
    state = explorer.init(key)
    proposal = jax.jit(explorer.ask)(key, state)
    assert (proposal.parents == -1).all()  # with nothing to mutate, parameters are random
    params = jnp.resize(jnp.array(points, jnp.float32), (4000, 2))
    outcomes = jax.vmap(explorer.system.rollout)(proposal.keys, params)
    outcomes = outcomes._replace(valid=jnp.arange(4000) < len(points))
    state, _ = jax.jit(explorer.tell)(key, state, proposal._replace(params=params), outcomes)
    state = state if scores is None else state._replace(scores=jnp.array(scores))
    return jax.device_get(jax.jit(explorer.ask)(key, state)._replace(keys=None))


def shares(values, length):
    return np.bincount(values, minlength=length) / len(values)


def test_a_discovery_is_a_parent_as_often_as_its_share_of_the_bounding_box():
    points = np.array([[10, 3], [12, 3], [20, 3], [20, 3]])
    proposal = proposals_after(points, AS_IT_IS)
    np.testing.assert_allclose(shares(proposal.parents, 4), [0.1, 0.5, 0.2, 0.2], atol=0.04)
    np.testing.assert_array_equal(proposal.params, points[proposal.parents])


def test_axes_are_scaled_to_the_box():
    # Scaled, these are three corners of a square; unscaled, the second would get a half.
    proposal = proposals_after([[0, 0], [1000, 0], [0, 1]], AS_IT_IS)
    np.testing.assert_allclose(shares(proposal.parents, 3), [0.25, 0.375, 0.375], atol=0.03)


def test_leaves_with_members_are_drawn_uniformly_and_each_has_its_own_box():
    proposal = proposals_after([[-1, 0], [1, 0], [2, 0], [11, 0]], Halves(jnp.asarray))
    np.testing.assert_allclose(shares(proposal.leaves, 4), [0, 0.5, 0.5, 0], atol=0.03)
    np.testing.assert_array_equal(proposal.parents == 0, proposal.leaves == 1)
    np.testing.assert_allclose(shares(proposal.parents, 4), [0.5, 0.025, 0.25, 0.225], atol=0.03)


def test_scores_weigh_leaves_by_a_softmax_at_inverse_temperature_5():
    proposal = proposals_after([[-1, 0], [1, 0]], Halves(jnp.asarray), [900, 400.0, 400.25, 900])
    second = 1 / (1 + np.exp(-5 * 0.25))
    np.testing.assert_allclose(shares(proposal.leaves, 4), [0, 1 - second, second, 0], atol=0.03)


def test_goals_begin_after_the_random_rollouts_and_reach_where_chance_does_not():
    state, _ = run(small_imgep(Needle(), AS_IT_IS, budget=400, random_rollouts=35))
    archive = state.archive
    assert (archive.parent[:35] == -1).all()
    assert (archive.parent[35:] >= 0).all()
    assert (archive.step[archive.parent[35:]] < archive.step[35:]).all()
    # In a space that tells nothing apart, every discovery is as likely a parent as any other.
    blind, _ = run(small_imgep(Needle(), jx.Fixed(jnp.zeros_like), budget=400, random_rollouts=35))
    assert archive.observation.var(axis=0).sum() > 2 * blind.archive.observation.var(axis=0).sum()


def test_results_do_not_depend_on_chunks_or_devices(hardware):
    explorer = small_imgep(Needle(), AS_IT_IS, path="cpu")
    elsewhere = dataclasses.replace(explorer, mesh=hardware.mesh, path=hardware.path)
    chex.assert_trees_all_close(run(elsewhere), run(explorer), atol=1e-6)


def test_a_mesh_with_explicit_axes_works_too():
    explorer = small_imgep(Needle(), AS_IT_IS)
    mesh = jax.make_mesh((1, jax.device_count()), ("x", "y"))
    chex.assert_trees_all_close(
        run(dataclasses.replace(explorer, mesh=mesh)), run(explorer), atol=1e-6
    )


@pytest.mark.whole
def test_on_a_mesh_observations_are_shared_out_and_the_step_compiles_once(mesh):
    explorer = small_imgep(Blobs(), small_holmes(), mesh=mesh)
    chex.clear_trace_counter()
    step = jax.jit(
        chex.assert_max_traces(lambda *pair: explorer.step(*pair), n=1), donate_argnums=1
    )
    init_key, keys = keys_for(explorer)
    state = explorer.init(init_key)
    for key in keys:
        state, info = step(key, state)
    assert info.leaves > 1
    assert step._cache_size() == 1
    assert {len(shard.data) for shard in state.archive.observation.addressable_shards} == {
        120 // mesh.size
    }


@pytest.mark.whole
def test_outcomes_that_are_not_finite_are_counted_and_never_used():
    explorer = small_imgep(
        Blobs(broken_below=0.3), small_holmes(boundary="2-means"), path="accelerator"
    )
    state, info = run(explorer, jit=optimised)
    count = state.archive.count
    assert info.invalid.sum() == 120 - count > 10
    assert state.archive.params[:count, 0].min() >= 0.3
    assert state.archive.parent.max() < count
    assert info.leaves[-1] > 1
    chex.assert_tree_all_finite((state, info))


def test_a_code_that_is_not_finite_makes_its_outcome_invalid():
    state, info = run(small_imgep(Needle(), jx.Fixed(jnp.log)))
    assert info.invalid.sum() == 120 - state.archive.count > 0
    assert state.archive.observation[: state.archive.count].min() > 0


@pytest.mark.parametrize("trainable", [slow(False), True])
@pytest.mark.whole
def test_a_run_stays_finite_when_every_outcome_is_the_same(trainable):
    class Blank(Blobs):
        def rollout(self, key, params):
            return jx.Outcome(jnp.zeros((32, 32, 1)), {}, True, trainable)

    state, info = run(small_imgep(Blank(), small_holmes()))
    chex.assert_tree_all_finite((state, info))
    assert info.training.steps.any() == trainable
    assert info.leaves[-1] == 1
    assert len(set(state.archive.parent)) > 20


def test_an_observation_of_the_wrong_shape_is_refused():
    class Liar(Needle):
        spec = jx.Spec((3,))

    with pytest.raises(jx.JaxploreError, match=r"shape \(2,\), but the system's spec says \(3,\)"):
        jx.RandomSearch(Liar()).init(jax.random.key(0))


def test_a_large_archive_gives_the_parents_that_a_small_one_does():
    system = jx.Custom(lambda key, x: jnp.stack([x[0] * x[1], 50 + x[1]]), low=[0, 0], high=[1, 9])

    def parents(budget):
        explorer = jx.IMGEP(system, jx.Fixed(jnp.asarray), budget=budget, random_rollouts=100)
        keys, state = jax.random.split(jax.random.key(1), 24), explorer.init(jax.random.key(0))
        state, _ = jax.lax.scan(lambda state, key: explorer.step(key, state), state, keys)
        return state.archive.parent[:1200]

    np.testing.assert_array_equal(large := parents(9000), parents(1200))
    assert large.max() > 600
