import collections
import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.testing import check_system
from tests.toys import Needle, keys_for, scan, small_imgep, small_search

BOUNDS = {"low": {"a": -1, "b": [0, 10, 5]}, "high": {"a": 1, "b": [1, 30, 5]}}


def test_samples_fill_the_bounds_and_mutants_stay_in_them():
    system = jx.Custom(lambda key, params: params["b"], **BOUNDS, mutation=0.1)
    keys = jax.random.split(jax.random.key(0), (2, 5000))
    samples = jax.vmap(system.sample)(keys[0])
    for values in (samples, jax.vmap(system.mutate)(keys[1], samples)):
        flat = np.column_stack([values["a"], values["b"]])
        assert ((flat >= [-1, 0, 10, 5]) & (flat <= [1, 1, 30, 5])).all()
        np.testing.assert_allclose(np.ptp(flat, axis=0), [2, 1, 20, 0], rtol=0.01)
    middle = {"a": 0.0, "b": jnp.array([0.5, 20, 5])}
    mutants = jax.vmap(system.mutate, (0, None))(keys[1], middle)
    np.testing.assert_allclose(mutants["b"].std(axis=0), [0.1, 2, 0], rtol=0.05)


def test_bounds_may_hold_tuples_of_layers_and_of_arrays():
    Layer = collections.namedtuple("Layer", "weight")

    def network(value):
        layers = Layer(jnp.full(3, value)), Layer(jnp.full(3, value))
        return {"layers": layers, "head": (np.full((2, 3), value), [value] * 2), "unused": (None,)}

    system = jx.Custom(lambda key, net: net["head"][1], low=network(-1.0), high=network(1.0))
    sample = jax.eval_shape(system.sample, jax.random.key(0))
    assert [layer.weight.shape for layer in sample["layers"]] == [(3,), (3,)]
    assert [leaf.shape for leaf in sample["head"]] == [(2, 3), (2,)]


def test_a_solver_that_raises_for_one_draw_is_answered_with_the_remedy():
    def stiff(x):
        raise type("_EquinoxRuntimeError", (RuntimeError,), {})("too many steps")

    def rollout(key, x):
        return jax.pure_callback(stiff, x, x, vmap_method="sequential")

    explorer = jx.RandomSearch(jx.Custom(rollout, low=0, high=1), budget=2, batch_size=2)
    with pytest.raises(jx.JaxploreError, match=r"throw=False .* too many steps"):
        jx.run(explorer, progress=False)


@pytest.mark.parametrize(("given", "shape"), [((), (1,)), ((5,), (5,)), ((4, 6), (4, 6, 1))])
def test_three_functions_make_a_system_whose_spec_is_inferred(given, shape):
    toy = Needle()
    system = jx.Custom(lambda key, params: jnp.full(given, params[0]), toy.sample, toy.mutate)
    assert system.spec.shape == shape
    check_system(system)


@pytest.mark.usefixtures("unchecked")
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"high": None}, "needs the bounds low and high"),
        ({"low": [0, 0], "high": [1, 1, 1]}, "of the same form"),
        ({"low": {"a": 2}, "high": {"a": 1}}, r"bounds\['a'\] must be finite with low <= high"),
        ({"high": np.inf}, "must be finite"),
        ({"rollout": lambda key, x: np.sin(x)}, "rollout fails .* use jax.numpy"),
        ({"rollout": lambda key, x: (x, x)}, "an array or an Outcome"),
        ({"rollout": lambda key, x: jnp.ones((2,) * 5)}, "shape must be"),
    ],
)
def test_what_is_not_a_system_is_refused(arguments, words):
    with pytest.raises(jx.JaxploreError, match=words):
        jx.Custom(**{"rollout": lambda key, params: params, "low": 0, "high": 1} | arguments)


def outside():
    toy = Needle()
    return jx.Custom(None, toy.sample, toy.mutate, spec=jx.Spec((2,), measures={"sum": 0.0}))


@pytest.mark.parametrize("build", [small_imgep, small_search])
def test_ask_and_tell_with_numpy_find_what_the_same_system_in_jax_does(build):
    toy = Needle()
    inside = jx.Custom(lambda key, x: jx.Outcome(x, {"sum": x.sum()}), toy.sample, toy.mutate)
    twin, explorer = build(inside, jx.Fixed(jnp.sin)), build(outside(), jx.Fixed(jnp.sin))
    ask, tell, (init_key, keys) = jax.jit(explorer.ask), jax.jit(explorer.tell), keys_for(explorer)
    state = explorer.init(init_key)
    for ask_key, tell_key in map(jax.random.split, keys):
        proposal = ask(ask_key, state)
        x = np.asarray(proposal.params, np.float64)
        state, _ = tell(tell_key, state, proposal, jx.Outcome(x, {"sum": x.sum(axis=1)}))
    chex.assert_trees_all_close(state, scan(twin, init_key, keys)[0], atol=1e-6)


def test_outcomes_that_do_not_fit_the_proposal_are_refused():
    explorer, key = jx.RandomSearch(outside(), budget=4, batch_size=4), jax.random.key(0)
    state = explorer.init(key)
    for outcomes, words in [
        (np.zeros((4, 2)), r"measures must be the system's, \['sum'\], not \[\]"),
        (jx.Outcome(np.zeros((3, 2)), {"sum": np.zeros(4)}), r"observation .* \(4, 2\), not \(3"),
        (jx.Outcome(np.zeros((4, 2)), {"sum": 0.0}), r"\['sum'\] must have a row for each"),
    ]:
        with pytest.raises(jx.JaxploreError, match=words):
            explorer.tell(key, state, explorer.ask(key, state), outcomes)
    with pytest.raises(jx.JaxploreError, match=r"no rollout.*: call ask"):
        explorer.step(key, state)


@pytest.mark.parametrize("build", [small_imgep, small_search])
def test_an_enlarged_state_goes_on_as_if_the_budget_had_been_larger(build, mesh):
    large = build(Needle(), jx.Fixed(jnp.sin), mesh=mesh)
    small, (init_key, keys) = dataclasses.replace(large, budget=50), keys_for(large)
    state = large.enlarge(scan(small, init_key, keys[:5])[0])
    state, _ = jax.lax.scan(lambda state, key: large.step(key, state), state, keys[5:])
    chex.assert_trees_all_equal(state, scan(large, init_key, keys)[0])
    with pytest.raises(jx.JaxploreError, match="budget must not shrink"):
        small.enlarge(state)
