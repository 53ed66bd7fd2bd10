import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.cli import flags
from tests.toys import Needle, run, small_elites, small_imgep, small_search

KEYS = jax.random.split(jax.random.key(0), 4000)


def drawn(system, count=4000):
    first = jax.jit(jax.vmap(system.sample))(KEYS[:count])
    return jax.device_get((first, jax.jit(jax.vmap(system.mutate))(KEYS[::-1][:count], first)))


def custom(**options):
    return jx.Custom(lambda key, params: jnp.zeros(2), **options)


def test_each_kind_of_range_is_drawn_evenly_and_mutated_by_its_own_size():
    ranges = {
        "plain": (0, 10),
        "fixed": 3,
        "rate": jx.LogUniform(1e-4, 1, mutation=0.01),
        "legs": jx.Integer(2, 5),
        "gait": jx.Choice(["walk", "trot", "hop"], mutation=0.3),
    }
    first, mutant = drawn(custom(ranges=ranges))
    assert (first["plain"].dtype, first["legs"].dtype, mutant["legs"].dtype) == ("f4", "i4", "i4")
    assert np.std(mutant["plain"] - first["plain"]) == pytest.approx(0.5, rel=0.1)
    assert set(mutant["fixed"]) == {3}
    assert np.mean(first["rate"] < 0.01) == pytest.approx(0.5, abs=0.03)
    assert np.std(np.log10(mutant["rate"] / first["rate"])) == pytest.approx(0.04, rel=0.1)
    np.testing.assert_allclose(np.bincount(first["legs"])[2:] / 4000, [0.25] * 4, atol=0.03)
    assert 0.05 < np.mean(mutant["legs"] != first["legs"]) < 0.2
    assert set(mutant["legs"]) == {2, 3, 4, 5}
    moves = np.bincount((mutant["gait"] - first["gait"]) % 3) / 4000
    np.testing.assert_allclose(moves, [0.7, 0.15, 0.15], atol=0.03)


def test_bounds_take_a_mutation_size_for_each_parameter():
    sizes = {"a": 0.02, "b": [0, 0.01]}
    first, mutant = drawn(custom(low={"a": 0, "b": [0, 0]}, high={"a": 1, "b": 9}, mutation=sizes))
    assert np.std(mutant["a"] - first["a"]) == pytest.approx(0.02, rel=0.1)
    np.testing.assert_allclose(np.std(mutant["b"] - first["b"], axis=0), [0, 0.09], rtol=0.1)


@pytest.mark.parametrize("channels", [1, pytest.param(2, marks=pytest.mark.whole)])
def test_lenia_keeps_to_its_ranges(channels):
    system = jx.Lenia(world_channels=channels, ranges={"radius": 13, "m": (0.1, 0.2)})
    first, mutant = (params.rule for params in drawn(system, 200))
    for rule in first, mutant:
        assert set(rule.radius) == {13}
        assert 0.1 <= rule.growth_centre.min() < 0.11 < 0.19 < rule.growth_centre.max() <= 0.2
    assert 0.003 < np.std(mutant.growth_centre - first.growth_centre) < 0.012


@pytest.mark.parametrize(
    "written",
    [
        'ranges = "m = 0.1:0.2, R=13"',
        "ranges = { radius = 13.0, growth-centre = [0.1, 0.2] }",
        "[ranges]\nR = [13, 13]\nm = [0.1, 0.2]",
    ],
)
def test_a_file_gives_the_ranges_that_a_flag_and_python_do(written, tmp_path):
    (tmp_path / "a.toml").write_text(written)
    wanted = jx.Lenia(ranges={"radius": 13, "growth_centre": (0.1, 0.2)})
    for words in ["--config", str(tmp_path / "a.toml")], ["--ranges", "R=13,m=0.1:0.2"]:
        assert flags.parse(["run", "lenia", "random", *words]).experiment.build_system() == wanted


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: jx.Lenia(ranges={"radios": 3}), "can name radius, time_scale.*not 'radios'"),
        (lambda: jx.Lenia(ranges={"m": (0.3, 0.2)}), "growth_centre is empty"),
        (lambda: jx.Lenia(ranges={"R": 2.5}), "radius must be of whole numbers"),
        (lambda: jx.Lenia(ranges={"s": 0}), "growth_width must lie from 1e-06"),
        (lambda: jx.Lenia(ranges={"m": float("nan")}), "growth_centre must lie from"),
        (lambda: jx.Lenia(ranges={"m": (1, 2, 3)}), "a number or .low, high."),
        (lambda: jx.Lenia(ranges="R=3,radius=4"), "names radius twice"),
        (lambda: jx.Lenia(ranges="m=0,1:0,2"), "NAME=VALUE or NAME=LOW:HIGH"),
        (lambda: custom(ranges={"a": (2, 1)}), "a is empty"),
        (lambda: custom(ranges={"a": jx.LogUniform(0, 1)}), "must lie above 0"),
        (lambda: custom(ranges={"a": jx.Integer(0, 1.5)}), "whole numbers"),
        (lambda: custom(ranges={"a": jx.Choice([])}), "a list of different values"),
        (lambda: custom(ranges={"a": 1}, low=0, high=1), "either ranges"),
        (lambda: custom(low=[0, 0], high=[1, 1], mutation=[1, 2, 3]), "in the form of low"),
        (lambda: jx.IMGEP(Needle(), jx.Noise(), mutate=lambda key, x: x[0]), "must keep the form"),
    ],
)
def test_a_wrong_range_is_refused_by_its_cause(make, cause, unchecked):
    with pytest.raises(jx.JaxploreError, match=cause):
        make()


@pytest.mark.parametrize("make", [small_imgep, small_search, small_elites])
def test_an_explorer_takes_another_mutation(make):
    explorer = make(Needle(), jx.Fixed(jnp.asarray), mutate=lambda key, x: jnp.full(2, 0.75))
    params = run(explorer)[0].archive.params
    assert set(params[params > 0.1].tolist()) == {0.75}
