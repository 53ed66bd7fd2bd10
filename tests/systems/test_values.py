"""A value is kept as given, or refused, or counted as invalid; and no setting idles in silence."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.analysis.placements import as_stored
from tests.toys import Needle

KEY, TOY = jax.random.key(0), Needle()


def told(spec, outcomes, params=None, sample=TOY.sample):
    """Which of four rollouts are stored, as an archive."""
    system = jx.Custom(None, sample, lambda key, params: params, spec=spec)
    explorer = jx.RandomSearch(system, budget=4, batch_size=4)
    state = explorer.init(KEY)
    proposal = explorer.ask(KEY, state)
    proposal = proposal if params is None else proposal._replace(params=params)
    return explorer.tell(KEY, state, proposal, outcomes)[0].archive


@pytest.mark.parametrize(
    ("values", "stored"),
    [([0.2, 200, -3, 1.03], [51, 255]), ([1, 255, -1, 0], [255, 0])],
    ids=["floats", "whole numbers"],
)
def test_an_image_outside_the_unit_range_is_invalid_but_for_a_slight_overshoot(values, stored):
    archive = told(jx.Spec((1, 1, 1)), np.reshape(values, (4, 1, 1, 1)))
    assert archive.observation[: archive.count].ravel().tolist() == stored


def test_a_batch_that_is_all_invalid_outside_jit_says_why_it_may_be():
    with pytest.warns(UserWarning, match=r"all 4 rollouts .* images that leave \[0, 1\]"):
        assert told(jx.Spec((1, 1, 1)), np.full((4, 1, 1, 1), 40.0)).count == 0


def test_a_value_that_a_column_of_whole_numbers_would_change_is_invalid():
    values, zeros = jnp.array([1.0, 2.5, 3.0, 0.1]), np.zeros((4, 1))
    with pytest.warns(UserWarning, match="measures.peak comes as float32, but is stored as int32"):
        archive = told(jx.Spec((1,), measures={"peak": 0}), jx.Outcome(zeros, {"peak": values}))
    assert archive.measures["peak"][: archive.count].tolist() == [1, 3]
    with pytest.warns(UserWarning, match="params comes as float32"):
        archive = told(jx.Spec((1,)), zeros, values, lambda key: jax.random.randint(key, (), 0, 9))
    assert archive.params[: archive.count].tolist() == [1, 3]


def test_a_large_whole_number_does_not_wrap_round_and_a_flag_of_nan_is_false():
    large, flags = np.full(4, 2**40), np.array([1, np.nan, 0.5, 0])
    spec = jx.Spec((1,), measures={"count": 0.0})
    archive = told(spec, jx.Outcome(large[:, None], {"count": large}, flags))
    assert archive.count == 2
    assert archive.measures["count"][0] == archive.observation[0, 0] == 2.0**40


def test_a_simulators_measure_is_kept_as_it_is_or_refused():
    def found(example, value):
        system = jx.Custom(low=0, high=1, spec=jx.Spec((1,), measures={"count": example}))
        explorer = jx.RandomSearch(system, budget=2, batch_size=2)
        outcome = jx.Outcome(np.zeros(1), {"count": value})
        return jx.run(explorer, simulate=lambda *_: outcome, progress=False).discoveries["count"]

    assert found(0.0, 2**40).tolist() == [2**40] * 2
    for value in 2.5, 2**40:
        with pytest.raises(jx.JaxploreError, match="makes it int32: give a float there"):
            found(0, value)


def ranged(one):
    return custom(low=None, high=None, ranges={"a": one})


def custom(**changes):
    return jx.Custom(**{"rollout": lambda key, params: params, "low": 0, "high": 1} | changes)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: jx.Spec((3, 32, 32)), "3 rows with 32 channels: if its channels come first"),
    ],
)
def test_what_is_taken_but_may_not_be_meant_gets_a_warning(make, words):
    with pytest.warns(UserWarning, match=words):
        make()


@pytest.mark.usefixtures("unchecked")
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: custom(mutation={"a": 0.1}), "mutation must be one number"),
        (lambda: custom(low=-3e38, high=3e38), "must be finite .* in float32"),
        (lambda: custom(high=np.array([1j])), "of the same form"),
        (lambda: custom(low=2**24, high=2**24 + 1), "would have under 100 values"),
        (lambda: custom(low=1, high=1 + 1e-8), "would have under 100 values"),
        (lambda: ranged(jx.LogUniform(1e-50, 1)), "in float32, from 1.2e-38 on"),
        (lambda: ranged((False, True)), r"use Choice\(\[False, True\]\)"),
        (lambda: custom(mutate=TOY.mutate, low=[0, 0], mutation=0.2), "either mutate or mutation"),
        (lambda: custom(sample=TOY.sample, mutate=TOY.mutate), "low and high would not bound"),
        (lambda: custom(rollout=lambda key, x: jnp.zeros((3, 8, 8))), "its channels first"),
        (lambda: jx.IMGEP(TOY, jx.Noise(), score=jx.Count("luck", 1)), "space has only one"),
        (
            lambda: jx.IMGEP(TOY, jx.Noise(), budget=50, starts=np.ones((50, 2))),
            "use up the budget",
        ),
        (lambda: as_stored(jx.Spec((2, 2, 1)), np.full((1, 2, 2), 9.0)), r"outside \[0, 1\]"),
        (lambda: custom(rollout=3), "rollout must be a function"),
        (lambda: custom(spec=(3,)), "spec must be a Spec"),
        (lambda: custom(rollout=lambda key, x: jx.Outcome(x, [x])), "measures must be a dict"),
        (lambda: jx.RandomSearch(custom(rollout=lambda key, x: 1j * x)).init(KEY), "must be real"),
        (lambda: jx.Spec((2.5,)), "shape must be"),
        (lambda: jx.Measured(["a", 2]), "that of a measure, or a list"),
        (lambda: jx.Count(["a"], 1), "named by one string"),
        (lambda: jx.IMGEP(Needle(), jx.Fixed("mean")), "describe must be a function"),
        (lambda: jx.IMGEP(Needle(), jx.Fixed(lambda x: [x])), "must return a vector"),
        (lambda: jx.IMGEP(Needle(), jx.Fixed(np.sin)), "describe fails .* use jax.numpy"),
    ],
)
def test_what_cannot_be_taken_is_refused_with_the_cause(make, words):
    with pytest.raises(jx.JaxploreError, match=words):
        make()
