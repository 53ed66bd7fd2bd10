"""The C kernel, and the JAX that stands in for it, against a direct convolution in float64."""

import csv
import dataclasses
import functools
import json
import shutil
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.core.control import take
from jaxplore.core.settings import JaxploreWarning
from jaxplore.systems.lenia import Creature, Kernel, cpu_kernel, creatures, fused, read_creatures
from jaxplore.systems.lenia.creatures import stacked_rules
from tests.chan import chans
from tests.commands import succeed
from tests.systems.lenia.plain import CORES, GROWTHS, example, plain_update

needs_a_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@functools.partial(jax.jit, static_argnums=3)
def updated(world, rule, count, method):
    return fused.updated(world, rule, fused.stencils(rule, 8), count, method)


stencils = jax.jit(fused.stencils, static_argnums=1)
by_the_kernel = jax.jit(cpu_kernel.updated, static_argnames="lanes")


def check(random, method, *form):
    world, rule, creature = example(random, *form)
    expected = functools.reduce(plain_update, [creature] * 3, world.astype(np.float64))
    assert np.abs(expected - world).mean() > 0.05
    np.testing.assert_allclose(updated(world, rule, 3, method), expected, atol=2e-5)


@needs_a_compiler
@pytest.mark.parametrize("growth", GROWTHS)
@pytest.mark.parametrize("core", CORES)
def test_the_kernel_has_every_core_and_growth_and_several_channels(random, core, growth):
    check(random, "fused", (3, 16, 48), core, growth)


@needs_a_compiler
@pytest.mark.parametrize("sides", list(zip(fused.SIDES, fused.SIDES[::-1], strict=True)), ids=str)
def test_the_kernel_takes_every_side_down_and_across(random, sides):
    check(random, "fused", (1, *sides))


@pytest.mark.parametrize("method", ["auto", "fft", "matrix"])
def test_plain_jax_takes_any_side(random, method):
    check(random, method, (3, 17, 20))


@needs_a_compiler
@pytest.mark.parametrize("growth", GROWTHS)
def test_a_nan_stays_and_no_update_changes_nothing(random, growth):
    world, rule, _ = example(random, (3, 16, 48), growth=growth)
    np.testing.assert_array_equal(updated(world, rule, 0, "fused"), world)
    world[0, 3, 5] = np.nan
    by_c, by_jax = (np.isnan(updated(world, rule, 2, method)) for method in ("fused", "fft"))
    assert by_c[0, 3, 5]
    np.testing.assert_array_equal(by_c, by_jax)


def test_a_population_gets_what_each_would_alone(random, hardware):
    worlds, rule, _ = example(random, (1, 16, 16 * 5))
    worlds, counts = np.stack(np.split(worlds, 5, axis=2)), np.arange(5, dtype=np.int32)

    def one(world, count):
        return updated(world, rule, count, "auto")

    together = jax.jit(functools.partial(hardware.map, one))(worlds, counts)
    np.testing.assert_allclose(together, list(map(one, worlds, counts)), atol=1e-6)


def test_without_the_kernel_jax_does_the_work_and_says_why(random, monkeypatch, tmp_path):
    monkeypatch.setattr(cpu_kernel, "_LIBRARY", tmp_path / "absent")
    monkeypatch.setattr(cpu_kernel, "fault", cpu_kernel.fault.__wrapped__)
    with pytest.warns(JaxploreWarning, match="slower .* its C kernel was not built"):
        check(random, "auto", (1, 32, 16))
    with pytest.raises(jx.JaxploreError, match="cannot be fused, as its C kernel was not built"):
        check(random, "fused", (1, 32, 16))


def test_a_side_that_cannot_be_fused_is_refused(random):
    with pytest.raises(jx.JaxploreError, match="a side must be one of 16, 32, 48, 64, 96"):
        check(random, "fused", (1, 20, 20))


@needs_a_compiler
@pytest.mark.parametrize("lanes", [4, 8, 16])
def test_each_width_grows_a_pattern_into_the_empty_strips_beside_it(random, lanes):
    """A CPU that lacks a width runs the next. test_cpu_kernel.py runs all widths on any CPU."""
    by_c = functools.partial(by_the_kernel, lanes=lanes)
    for growth, sign in ("polynomial", 1), ("gaussian", 1), ("step", 1), ("polynomial", -1):
        world, _, creature = example(random, (3, 32, 192), growth=growth)
        world[..., :64] = world[..., 96:] = world[0] = 0
        kernels = [kernel._replace(growth_centre=0.2) for kernel in creature.kernels]
        creature = dataclasses.replace(creature, kernels=kernels)
        rule = take(stacked_rules([creature]), 0)
        made = stencils(rule, 8)
        floats = rule.growth_centre, rule.growth_width, sign * made.steps, made.ceiling
        numbers = *floats, rule.source, rule.target, rule.growth
        found, stepped = by_c(world, made.quadrants, *numbers, np.int32(3)), world
        for _ in range(3):
            stepped = by_c(stepped, made.quadrants, *numbers, np.int32(1))
        np.testing.assert_array_equal(stepped, found)  # or a replay would stray from its rollout
        plain = SimpleNamespace(**vars(creature) | {"time_scale": sign * creature.time_scale})
        expected = functools.reduce(plain_update, [plain] * 3, world.astype(np.float64))
        assert expected[..., :64].any()
        assert expected[..., 128:].any() == (sign < 0)
        np.testing.assert_allclose(found, expected, atol=2e-5)


@needs_a_compiler
@pytest.mark.parametrize("growth", range(len(GROWTHS)))
def test_no_strip_is_skipped_whose_potential_barely_lets_it_grow(growth):
    """A speck in every column keeps strips from being skipped, and is too faint to matter."""
    world, distance = np.zeros((1, 32, 128), "f4"), np.hypot(*np.mgrid[:8, :8])
    world[0, 0, 48] = 1  # in the first column of a strip, at every width
    quadrant, zero = np.exp(-(distance[None] ** 2) / 8, dtype="f4"), np.zeros(1, "i4")
    grew = []
    for centre in np.linspace(0.9, 1.5, 25):  # the strip beside it has a potential of up to 0.88
        floats = (np.float32(value) for value in ([centre], [0.3], [0.1], 1))
        numbers = quadrant, *floats, zero, zero, np.int32(growth), np.int32(1)
        found = by_the_kernel(world, *numbers)
        np.testing.assert_allclose(found, by_the_kernel(world + 1e-20, *numbers), atol=1e-6)
        grew.append(np.asarray(found)[..., :48].any())
    assert grew[0]
    assert not grew[-1]


@needs_a_compiler
def test_lenia_by_the_kernel_is_lenia_by_xla_and_stops_early_in_the_right_phase():
    keys = jax.random.split(jax.random.key(0), 24)
    params = jax.jit(jax.vmap(jx.Lenia().sample))(keys)

    def outcomes(**settings):
        system = jx.Lenia(size=32, **settings)
        return jax.jit(lambda *all: jax.lax.map(lambda one: system.rollout(*one), all))(
            keys, params
        )

    by_c, by_xla = (outcomes(frames=4, convolution=name) for name in ("fused", "fft"))
    assert params.rule.radius.max() > 16  # so that the torus cuts some kernels off
    np.testing.assert_allclose(by_c.observation, by_xla.observation, atol=1e-3)
    np.testing.assert_array_equal(by_c.measures["label"], by_xla.measures["label"])

    # With T = 1, an empty world fills at once, and a full one empties.
    blinker = Creature(np.zeros((1, 1)), 5, 1, [Kernel((1,), 0.0, 0.1)], "step")
    rule, empty = take(stacked_rules([blinker]), 0), np.zeros((1, 16, 16), np.float32)
    for count in *range(16), 10**9, 10**9 + 1:
        np.testing.assert_array_equal(updated(empty, rule, count, "fused"), empty + count % 2)


@needs_a_compiler
def test_jax_stands_in_for_derivatives_exports_and_x64(random):
    world, rule, _ = example(random, (1, 16, 16))

    def later(method):
        return jax.jit(lambda world: updated(world, rule, 2, method))

    by_c, by_xla = (jax.jvp(later(name), [world], [world]) for name in ("fused", "fft"))
    assert np.abs(by_xla[1] - world).mean() > 0.1
    np.testing.assert_allclose(by_c, by_xla, atol=1e-4)

    exported = jax.export.export(later("fused"))(world)
    assert "lenia_updates" in later("auto").lower(world).as_text()
    assert "custom_call @jaxplore" not in exported.mlir_module()
    np.testing.assert_allclose(exported.call(world), by_xla[0], atol=1e-6)
    with jax.enable_x64():
        assert jx.Lenia().arithmetic() == "fft"
    assert (jx.Lenia().arithmetic(), jx.Lenia(size=100).arithmetic()) == ("fused", "fft")


@pytest.mark.whole
@needs_a_compiler
def test_a_run_records_its_arithmetic_and_says_when_a_resume_has_another(tmp_path, capsys):
    def arithmetic():
        return json.loads((tmp_path / "run.json").read_text())["conditions"]["arithmetic"]

    search = "run", "lenia", "random", "--preset=smoke", "--quiet", "--no-report", "--resume"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fused, "resolved", lambda method, *sides: method)
        succeed(*search, "--budget=20", "--out", tmp_path)
    assert arithmetic() == "fft"
    succeed(*search, "--budget=40", "--out", tmp_path)
    assert arithmetic() == "fused"
    assert "changed since the last save: arithmetic;" in capsys.readouterr().err


@pytest.mark.whole
def test_chans_creatures_reach_the_masses_of_his_own_program():
    rows = list(csv.DictReader(chans("creature-masses.csv").read_text("utf-8").splitlines()))
    files = {name: read_creatures(chans(f"chan/{name}")) for name in {row["file"] for row in rows}}

    @jax.jit
    def mass(rule, world):
        made = fused.stencils(rule, world.shape[-1] // 2 + 1, world.shape[-1])
        return fused.updated(world, rule, made, 20, "fused").sum()

    rows = [row for row in rows if int(row["world"]) in fused.SIDES]
    assert len(rows) > 300
    for row in rows:
        creature = files[row["file"]][int(row["index"])]
        rule = jax.tree.map(lambda rows: rows[0], creatures.stacked_rules([creature]))
        world = creatures.placed(creature, int(row["world"]), creature.channels) / np.float32(255)
        assert mass(rule, world.transpose(2, 0, 1)) == pytest.approx(float(row["mass_20"]), 1e-3)
