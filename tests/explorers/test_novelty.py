import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.core.space import Encoding, TrainingStats
from jaxplore.explorers.novelty import novelty
from jaxplore.runs.experiments.experiment import Experiment
from tests.toys import (
    Blobs,
    Needle,
    history,
    keys_for,
    optimised,
    run,
    slow,
    small_autoencoder,
    small_holmes,
    small_search,
)

AS_IT_IS = jx.Fixed(jnp.asarray)
STAGES = []


def plain_novelty(codes, valid, repertoire, neighbours):
    scores = []
    for index, code in enumerate(codes.astype(float)):
        others = np.concatenate([codes[valid & (np.arange(len(codes)) != index)], repertoire])
        scores.append(np.sort(np.linalg.norm(others - code, axis=1))[:neighbours].mean())
    return np.array(scores)


@pytest.mark.parametrize(("population", "count"), [(100, 2500), (100, 2990), (100, 0), (6, 3)])
def test_novelty_matches_a_float64_brute_force_search(hardware, random, population, count):
    codes, repertoire = (50 + random.random((n, 10), np.float32) for n in (population, 2990))
    codes[1], repertoire[0] = codes[0], codes[0]
    valid = np.arange(population) % 5 != 4
    found = jax.jit(novelty, static_argnums=(4, 5))(codes, valid, repertoire, count, 15, hardware)
    np.testing.assert_allclose(
        np.asarray(found)[valid],
        plain_novelty(codes, valid, repertoire[:count], 15)[valid],
        rtol=1e-5,
    )


def generation(explorer, state, seed):
    """The proposal of one step, and the state after it."""
    key = jax.random.key(seed)
    proposal = jax.jit(explorer.ask)(jax.random.split(key)[0], state)
    return jax.device_get((proposal._replace(keys=None), jax.jit(explorer.step)(key, state)[0]))


def test_the_most_novel_enter_the_repertoire_and_replace_the_least():
    explorer = small_search(Needle(), AS_IT_IS, mutation_rate=1.0)
    state = explorer.init(jax.random.key(0))
    for seed in range(3):
        count = int(state.archive.count)
        proposal, state = generation(explorer, state, seed)
        scores = plain_novelty(proposal.params, np.ones(10, bool), state.archive.params[:count], 3)
        ranking = np.argsort(-scores)
        np.testing.assert_array_equal(
            state.archive.params[count : state.archive.count], proposal.params[ranking[:2]]
        )
        np.testing.assert_array_equal(
            state.archive.parent[count : count + 2], proposal.parents[ranking[:2]]
        )
        ancestors = proposal.parents.copy()
        ancestors[ranking[:2]] = count, count + 1
        source = np.arange(10)
        source[ranking[-2:]] = ranking[:2]
        np.testing.assert_array_equal(state.population.params, proposal.params[source])
        np.testing.assert_array_equal(state.population.ancestors, ancestors[source])


def test_an_unchanged_individual_is_not_archived_twice():
    state, info = run(small_search(Needle(), jx.Noise(), mutation_rate=0.0))
    kept = state.archive.params[: state.archive.count]
    assert 2 < len(kept) == len(np.unique(kept, axis=0)) <= 10
    assert not info.dropped.any()


def test_nine_in_ten_individuals_are_mutated():
    explorer = small_search(Needle(), jx.Noise(), batch_size=2000)
    _, state = generation(explorer, explorer.init(jax.random.key(0)), 0)
    proposal, _ = generation(explorer, state, 1)
    assert np.any(proposal.params != state.population.params, axis=1).mean() == pytest.approx(
        0.9, abs=0.02
    )


def test_without_a_criterion_every_individual_is_new():
    archive = run(small_search(Needle(), jx.Noise(), criterion="none"))[0].archive
    assert archive.count == 24
    assert (archive.parent == -1).all()
    assert 0 <= archive.params.min() <= archive.params.max() <= 0.1


@dataclasses.dataclass(frozen=True)
class Watched(jx.Autoencoder):
    """Its code is the first parameter and its error the second. It shows what it is trained on."""

    def init(self, key, spec):
        return jnp.int32(0)

    def encode(self, key, state, params, outcome, hardware):
        return Encoding(params[:1] + state.astype("f4"), jnp.int32(0), params[1])

    def learn(self, key, state, spec, examples, encodings, hardware):
        rows = jnp.arange(len(examples.trainable), dtype=jnp.int32)
        seen = examples.read(rows, lambda image: image.astype(jnp.int32).sum(), hardware)
        jax.debug.callback(STAGES.append, jnp.where(examples.trainable, seen, -1))
        return state + 1, TrainingStats.none()


@pytest.mark.parametrize(
    ("criterion", "low", "high"), [("surprise", 1, 1), ("either", 0.35, 0.7), ("novelty", 0, 0.2)]
)
def test_either_selects_for_novelty_at_first_and_then_by_a_fair_coin(criterion, low, high):
    explorer = small_search(
        Blobs(),
        Watched(16, epochs=0),
        criterion=criterion,
        budget=2000,
        novelty_first=500,
        mutation_rate=1.0,
    )
    step, ask = jax.jit(explorer.step), jax.jit(explorer.ask)
    state, surprised = explorer.init(jax.random.key(0)), []
    for key in keys_for(explorer)[1]:
        state = state._replace(population=state.population._replace(viable=jnp.zeros(10, bool)))
        errors = np.asarray(ask(jax.random.split(key)[0], state).params)[:, 1]
        state, _ = step(key, state)
        kept = np.asarray(state.encodings.error)[: int(state.archive.count)][-2:]
        surprised.append(np.array_equal(kept, np.sort(errors)[:-3:-1]))
    assert low <= np.mean(surprised[50:]) <= high
    assert (np.mean(surprised[:50]) > 0.2) == (criterion == "surprise")


def test_a_stage_trains_on_what_came_since_the_last_and_on_the_repertoire_then_encodes_it_again(
    mesh,
):
    explorer = small_search(Blobs(), Watched(16), budget=80, learn_every=25, mesh=mesh)
    STAGES.clear()
    states, _ = history(explorer)
    jax.effects_barrier()
    assert [int(state.space) for state in states] == [0, 0, 1, 1, 2, 2, 2, 3]

    init_key, keys = keys_for(explorer)
    sums, ask = [], jax.jit(explorer.ask)
    for key, state in zip(keys, [explorer.init(init_key), *states], strict=False):
        proposal = ask(jax.random.split(key)[0], state)
        outcomes = jax.vmap(Blobs().rollout)(proposal.keys, proposal.params)
        sums.append(
            np.asarray(Blobs.spec.pack(outcomes.observation))[np.asarray(outcomes.trainable)].sum(
                axis=(1, 2, 3)
            )
        )
    for seen, (first, last) in zip(STAGES, [(0, 2), (3, 4), (5, 7)], strict=True):
        archive = states[last].archive
        repertoire = archive.observation[:16][archive.trainable].sum(axis=(1, 2, 3))
        expected = np.concatenate([repertoire, *sums[first : last + 1]])
        np.testing.assert_allclose(np.sort(seen[seen >= 0]), np.sort(expected), atol=3)
    count = states[-1].archive.count
    np.testing.assert_allclose(
        states[-1].encodings.code[:count], states[-1].archive.params[:count, :1] + 3
    )


@pytest.mark.whole
def test_a_taxons_run_is_one_scan_that_equals_stepping_by_hand():
    explorer = small_search(Blobs(), small_autoencoder(), criterion="either")
    states, info = history(explorer, jit=optimised)
    assert np.flatnonzero(info.training.steps).tolist() == [2, 5, 8, 11]
    scanned = optimised(
        lambda state, keys: jax.lax.scan(lambda s, k: explorer.step(k, s), state, keys)
    )
    init_key, keys = keys_for(explorer)
    chex.assert_trees_all_equal(
        jax.device_get(scanned(explorer.init(init_key), keys)), (states[-1], info)
    )


def test_outcomes_that_are_not_finite_are_counted_and_are_neither_kept_nor_parents():
    explorer = small_search(Blobs(broken_below=0.85), jx.Parameters())
    states, info = history(explorer)
    assert info.invalid[0] > 4
    for state in states:
        assert (state.archive.params[: state.archive.count, 0] >= 0.85).all()
        assert (state.population.params[state.population.viable, 0] >= 0.85).all()
    assert states[-1].archive.count > 10
    chex.assert_tree_all_finite(states[-1])


def test_results_do_not_depend_on_chunks_or_devices(mesh):
    explorer = small_search(Needle(), AS_IT_IS, path="cpu")
    elsewhere = dataclasses.replace(explorer, mesh=mesh, path="accelerator")
    chex.assert_trees_all_close(run(elsewhere), run(explorer), atol=1e-6)


@dataclasses.dataclass(frozen=True)
class Placed(Blobs):
    """Blobs with a true position, which may be scrambled."""

    scrambled: bool = False

    def rollout(self, key, params):
        position = jax.random.uniform(key, (2,)) if self.scrambled else params[:2]
        return super().rollout(key, params)._replace(measures={"position": position})


@pytest.mark.parametrize(
    "method", ["taxons", slow("taxon"), slow("taxos"), slow("nt"), "ns", "pns", "rns", "rs"]
)
@pytest.mark.whole
def test_only_ns_changes_if_the_true_position_is_scrambled(method):
    explorer = Experiment("maze", method, "smoke").explorer()
    true, scrambled = (
        run(dataclasses.replace(explorer, system=Placed(scrambled=on)))[0].archive
        for on in (False, True)
    )
    assert not np.array_equal(true.measures["position"], scrambled.measures["position"])
    assert np.array_equal(true.params, scrambled.params) == (method != "ns")


@pytest.mark.parametrize(
    ("space", "changes", "message"),
    [
        (AS_IT_IS, {"elites": 6}, r"elites must be at most half of batch_size \(10\), not 6"),
        (AS_IT_IS, {"criterion": "surprise"}, "a space that does not reconstruct"),
        (small_holmes(), {}, "space must have one leaf"),
    ],
)
def test_a_search_that_makes_no_sense_is_refused(space, changes, message):
    with pytest.raises(jx.JaxploreError, match=message):
        small_search(Needle() if space is AS_IT_IS else Blobs(), space, **changes)
