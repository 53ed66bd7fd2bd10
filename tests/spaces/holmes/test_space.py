"""One small HOLMES run, looked at from every side."""

import dataclasses
import itertools
import re
from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import jaxplore as jx
from jaxplore.analysis import coarse_to_fine, goal_spaces
from jaxplore.analysis.reconstruction import on_discoveries
from jaxplore.core.control import take
from jaxplore.core.hardware import Hardware
from jaxplore.spaces.holmes import node
from jaxplore.spaces.inputs import as_input
from jaxplore.spaces.network import Network
from tests.toys import Blobs, history, keys_for, optimised, scan, small_holmes, small_imgep

EXPLORER = small_imgep(Blobs(), small_holmes(), score=jx.Count("left", 1), inverse_temperature=0.1)
NETWORK = Network(32, 4, 16, 3)


@pytest.fixture(scope="module")
def stepped():
    states, info = history(EXPLORER, jit=optimised)
    assert info.leaves[-1] == 4
    return states, info


@jax.jit
def through_node(params, parents, stored):
    def one(parent, stored):
        image = as_input(stored, 32)
        result = node.run(NETWORK, params, parent or node.no_parent(NETWORK, image), image)
        return result, result.features.error(image)

    return jax.vmap(one)(parents, stored)


def plain_pass(tree, at, stored):
    """Every observation's pass and error at a node, by recursion from the root."""
    parent = None if at == 0 else plain_pass(tree, tree.parent[at], stored)[0].features
    return jax.device_get(through_node(take(tree.learners.params, at), parent, stored))


@partial(jax.jit, static_argnums=2)
def _encode_all(tree, stored, hardware):
    def one(stored):
        return EXPLORER.space.encode(
            jax.random.key(0), tree, None, jx.Outcome(stored, {}, True, True), hardware
        )

    return hardware.map(one, stored)


def encode_all(tree, stored, hardware=EXPLORER.hardware):
    return jax.device_get(_encode_all(tree, stored, hardware))


@partial(jax.jit, static_argnums=(0, 2))
def _learn(space, state, hardware):
    arguments = state.space, Blobs.spec, state.archive.examples(), state.encodings, hardware
    return space.learn(jax.random.key(0), *arguments)[0].learners.params


def splits(states):
    """The state before each split, and the node that it froze."""
    for before, after in itertools.pairwise(states):
        for frozen in np.flatnonzero(before.space.first_child != after.space.first_child):
            yield before, frozen


@pytest.mark.whole
def test_a_whole_run_is_one_scan_traced_once_that_equals_stepping_by_hand(stepped):
    states, info = stepped
    init_key, keys = keys_for(EXPLORER)
    chex.clear_trace_counter()
    step = chex.assert_max_traces(lambda state, key: EXPLORER.step(key, state), n=1)
    scanned = optimised(lambda state: jax.lax.scan(step, state, keys))(EXPLORER.init(init_key))
    chex.assert_trees_all_equal(jax.device_get(scanned), (states[-1], info))


@pytest.mark.whole
def test_under_vmap_over_seeds_it_trains_only_when_due_and_each_seed_splits(stepped):
    stages = []

    @dataclasses.dataclass(frozen=True)
    class Watched(jx.Holmes):
        def learn(self, key, state, spec, examples, *rest):
            jax.debug.callback(lambda count: stages.append(int(count)), examples.archived)
            return super().learn(key, state, spec, examples, *rest)

    explorer = dataclasses.replace(EXPLORER, space=Watched(**vars(small_holmes())))
    run_seed = jax.vmap(lambda seed: scan(explorer, *keys_for(explorer, seed)))
    state, info = jax.device_get(jax.jit(run_seed)(jnp.arange(2)))
    jax.effects_barrier()
    assert sorted(stages) == sorted(2 * [20, 40, 60, 80, 100, 120])
    # Rounding differs under `vmap`, and a search magnifies it: compare the first stage only.
    np.testing.assert_allclose(info.training.loss[0, 1], stepped[1].training.loss[1], rtol=1e-3)
    assert (info.leaves[:, -1] >= 2).all()
    assert not np.array_equal(*state.space.boundaries.weights[:, 0])


def test_a_frozen_nodes_parameters_boundary_and_codes_never_change(stepped):
    states, _ = stepped
    last, stored = states[-1].space, states[-1].archive.observation
    for before, frozen in splits(states):
        chex.assert_trees_all_equal(
            take(last.learners, frozen), take(before.space.learners, frozen)
        )
        # With the frozen node made a leaf again, today's tree gives the codes of that day.
        then = encode_all(before.space, stored)
        now = encode_all(last._replace(first_child=before.space.first_child), stored)
        rows = then.leaf == frozen
        assert rows.sum() > 20
        chex.assert_trees_all_equal(take(now, rows), take(then, rows))
        boundaries = [
            take(s.space.boundaries, frozen) for s in states if s.space.first_child[frozen] >= 0
        ]
        chex.assert_trees_all_equal(boundaries[-1], *boundaries)
        assert last.steps_taken[last.first_child[frozen] + np.arange(2)].sum() > 0


def test_routing_equals_scikit_learns_own_predictions(stepped):
    states, _ = stepped
    last = states[-1]
    at = np.zeros(120, int)
    for before, frozen in sorted(splits(states), key=lambda split: split[1]):
        result, errors = plain_pass(last.space, frozen, last.archive.observation)
        members = (at == frozen) & (np.arange(120) < before.archive.count + EXPLORER.batch_size)
        scaled = MinMaxScaler().fit(result.mean[members]).transform(result.mean)
        svm = SVC().fit(scaled[members], errors[members] > np.median(errors[members]))
        at = np.where(at == frozen, last.space.first_child[frozen] + svm.predict(scaled), at)
    np.testing.assert_array_equal(last.encodings.leaf, at)


@pytest.mark.parametrize("together", [1, 3])
@pytest.mark.whole
def test_the_wide_path_routes_and_trains_as_the_cpu_path_does(stepped, together):
    state, training = jax.device_put(stepped[0][-1]), jx.Training(stage_steps=4, minibatch=8)
    space = small_holmes(boundary="2-means", training=training, leaves_together=together)

    paths = Hardware(path="cpu"), Hardware(path="accelerator")
    routed = [encode_all(state.space, state.archive.observation, path) for path in paths]
    chex.assert_trees_all_close(*routed, rtol=1e-4, atol=1e-4)
    expected = _learn(dataclasses.replace(space, leaves_together=0), state, paths[0])
    chex.assert_trees_all_close(_learn(space, state, paths[1]), expected, atol=1e-4)
    lowered = _encode_all.lower(state.space, state.archive.observation, paths[1]).as_text()
    assert set(re.findall(r"feature_group_count = (\d+)", lowered)) == {"1"}  # shared weights


def test_stored_codes_are_always_those_of_the_present_leaves(stepped):
    for state in stepped[0]:
        leaves = state.encodings.leaf[: state.archive.count]
        assert sorted(set(leaves)) == np.flatnonzero(state.space.is_leaf).tolist()
        for leaf in set(leaves):
            rows = np.flatnonzero(leaves == leaf)
            result, errors = plain_pass(state.space, leaf, state.archive.observation)
            np.testing.assert_allclose(state.encodings.code[rows], result.mean[rows], atol=1e-4)
            np.testing.assert_allclose(state.encodings.error[rows], errors[rows], rtol=1e-4)


def test_only_a_trained_leaf_above_the_population_splits(stepped):
    states, _ = stepped
    for before, frozen in splits(states):
        after = states[before.step]
        children = after.space.first_child[frozen] + np.arange(2)
        assert np.sum(np.isin(after.encodings.leaf, children) & after.archive.trainable) > 20
        assert before.space.steps_taken[frozen] > 0


def test_leaves_are_scored_after_each_split_and_keep_their_scores_between(stepped):
    for before, after in itertools.pairwise(stepped[0]):
        left = after.encodings.leaf[after.archive.measures["left"] == 1]
        split = after.space.size > before.space.size
        np.testing.assert_array_equal(
            after.scores, np.bincount(left, minlength=7) if split else before.scores
        )


def test_coarse_to_fine_matches_the_errors_one_by_one(stepped):
    state = stepped[0][-1]
    found = on_discoveries(EXPLORER.space, jax.device_put(state), EXPLORER.hardware)
    live = state.archive.trainable
    images = state.archive.observation[live] / 255
    mean = images.mean(axis=0)
    of_mean = -np.sum(images * np.log(mean) + (1 - images) * np.log(1 - mean)) / len(images)
    at_root = plain_pass(state.space, 0, state.archive.observation)[1][live].mean()
    np.testing.assert_allclose([found["mean_image"], found["root"]], [of_mean, at_root], rtol=1e-4)
    assert found["leaves"] < found["root"]
    assert coarse_to_fine(EXPLORER, state, images) == pytest.approx(found, rel=1e-4)


@pytest.mark.parametrize("path", ["cpu", "accelerator"])
def test_an_observation_has_a_code_in_every_node_on_the_way_to_its_leaf(stepped, path):
    state = stepped[0][-1]
    placed = goal_spaces(dataclasses.replace(EXPLORER, path=path), state, state.archive.observation)
    names = list(placed)
    assert len(names) == 7
    for index, (name, (reached, code, error)) in enumerate(placed.items()):
        assert reached.tolist() == [names[leaf].startswith(name) for leaf in state.encodings.leaf]
        result, errors = plain_pass(state.space, index, state.archive.observation)
        np.testing.assert_allclose(code, result.mean * reached[:, None], rtol=1e-3, atol=1e-4)
        np.testing.assert_allclose(error, errors * reached, rtol=1e-3)


@pytest.fixture(scope="module")
def before_first_split(stepped):
    before, _ = next(splits(stepped[0]))
    state = stepped[0][before.step]
    result, errors = plain_pass(before.space, 0, state.archive.observation)
    encodings = state.encodings._replace(code=result.mean, error=errors, leaf=np.zeros(120, "i4"))
    return before.space, state.archive, encodings


def size_after_splitting(space, tree, archive, encodings):
    def split(tree, archive, encodings):
        return space._split_saturated(jax.random.key(0), tree, archive.examples(), encodings)

    return jax.jit(split)(tree, archive, encodings)[0].size


@pytest.mark.parametrize(("errors", "size"), [((100, 90), 1), ((100, 99.5), 3), ((100, 103), 3)])
def test_the_plateau_trigger_waits_for_the_error_to_stop_falling(before_first_split, errors, size):
    tree, *rest = before_first_split
    tree = tree._replace(errors=np.tile(np.float32(errors), (7, 1)))
    assert (
        size_after_splitting(small_holmes(trigger="plateau", boundary="2-means"), tree, *rest)
        == size
    )


def test_a_leaf_does_not_split_if_untrained_too_small_or_all_alike(before_first_split):
    tree, archive, encodings = before_first_split
    space = small_holmes()
    assert size_after_splitting(space, tree, archive, encodings) == 3
    assert (
        size_after_splitting(
            space, tree._replace(steps_taken=np.zeros(7, "i4")), archive, encodings
        )
        == 1
    )
    assert (
        size_after_splitting(
            space, tree, archive._replace(trainable=np.arange(120) < 20), encodings
        )
        == 1
    )
    assert (
        size_after_splitting(space, tree, archive, encodings._replace(code=0 * encodings.code)) == 1
    )


def test_a_split_that_would_leave_a_child_empty_is_skipped(before_first_split):
    tree, archive, encodings = before_first_split
    # One error above the median, amid the others: the SVM puts everything on one side.
    lone = encodings._replace(error=np.float32(np.arange(120) == 0), code=encodings.code.copy())
    lone.code[0] = lone.code[1]
    assert size_after_splitting(small_holmes(), tree, archive, lone) == 1
