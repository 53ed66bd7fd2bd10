import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.explorers.guidance import score_leaves
from tests.toys import Needle, small_holmes, small_imgep

MEASURES = {"label": jnp.array([1, 1, 2, 1]), "mass": jnp.array([1.0, 2.0, 6.0, 9.0])}
MEMBERS = jnp.array([[0, 0, 0, 0], [1, 1, 1, 0], [0, 0, 0, 1]], bool)


def test_count_scores_a_leaf_by_its_members_of_one_kind():
    assert score_leaves(jx.Count("label", 1), MEASURES, MEMBERS).tolist() == [0, 2, 1]


def test_any_function_of_the_measures_is_a_score():
    def mean_mass(measures, members):
        return measures["mass"].mean(where=members)

    assert score_leaves(mean_mass, MEASURES, MEMBERS)[1:].tolist() == [3, 9]


def test_scores_that_are_not_finite_keep_their_order_with_nan_lowest():
    def score(measures, members):
        return jnp.array([jnp.nan, -jnp.inf, -7, jnp.inf])[members.sum()]

    nan, least, finite, most = score_leaves(score, MEASURES, jnp.tri(4, k=-1, dtype=bool))
    assert nan == least < finite < most < jnp.inf


def test_an_unknown_measure_is_named_with_those_that_there_are():
    with pytest.raises(jx.JaxploreError, match=r"\(label, mass\), not 'lable'"):
        score_leaves(jx.Count("lable", 1), MEASURES, MEMBERS)


def test_scores_set_by_hand_draw_goals_from_the_next_batch_and_compile_nothing():
    explorer = small_imgep(Needle(), small_holmes(), batch_size=500, budget=1000, random_rollouts=0)
    state = jax.jit(explorer.init)(jax.random.key(0))
    tree = state.space._replace(
        parent=state.space.parent.at[1:3].set(0),
        first_child=state.space.first_child.at[0].set(1),
        size=state.space.size + 2,
    )
    state = state._replace(
        space=tree,
        archive=state.archive._replace(count=state.archive.count + 2),
        encodings=state.encodings._replace(leaf=state.encodings.leaf.at[:2].set(jnp.array([1, 2]))),
    )
    assert explorer.leaves(state) == ["00", "01"]
    ask = jax.jit(lambda state: explorer.ask(jax.random.key(1), state).leaves)
    assert np.mean(ask(state) == 2) == pytest.approx(0.5, abs=0.07)
    steered = explorer.with_scores(state, {"01": 0.4})
    assert np.mean(ask(steered) == 2) == pytest.approx(1 / (1 + np.exp(-2)), abs=0.05)
    assert ask._cache_size() == 1
    with pytest.raises(jx.JaxploreError, match="'0' is frozen"):
        explorer.with_scores(state, {"0": 1})
