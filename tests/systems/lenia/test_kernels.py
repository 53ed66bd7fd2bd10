import dataclasses

import chex
import jax
import numpy as np
import pytest
from scipy import ndimage

import jaxplore as jx
from jaxplore.core.control import take
from jaxplore.systems.lenia import (
    ANIMAL,
    DEAD,
    NON_ANIMAL,
    Creature,
    Kernel,
    classify,
    families,
    kernels,
    simulate,
)
from jaxplore.systems.lenia.creatures import stacked_rules
from tests.toys import run

KERNELS = (
    Kernel((1, 0.25), 0.3, 0.05, weight=0.5, source=0, target=0),
    Kernel((0.5,), 0.45, 0.1, weight=2.0, reach=0.7, source=1, target=0),
    Kernel((0.2, 1, 0.4), 0.5, 0.08, weight=0.3, reach=0.9, source=0, target=1),
)


def plain_update(world, creature):
    """In float64, with a direct convolution."""
    distance = np.hypot(*np.mgrid[-8:9, -8:9]) / creature.radius
    growth, total = np.zeros_like(world), np.zeros(world.shape[2])
    for rings, centre, width, weight, reach, _, source, target in creature.kernels:
        ring, within = np.divmod(len(rings) * distance / reach, 1)
        heights = np.take(rings, ring.astype(int), mode="clip")
        cells = (distance < reach) * heights * (4 * within * (1 - within)) ** 4
        potential = ndimage.convolve(world[..., source], cells / cells.sum(), mode="wrap")
        growth[..., target] += weight * (2 * np.exp(-(((potential - centre) / width) ** 2) / 2) - 1)
        total[target] += weight
    return np.clip(world + growth / np.where(total > 0, total, 1) / creature.time_scale, 0, 1)


@pytest.fixture
def creature(random):
    return Creature(random.random((24, 24, 3)), 7, 5, KERNELS, "gaussian")


@pytest.mark.parametrize("method", ["fft", "matrix"])
def test_updates_match_a_plain_twin_and_a_channel_without_kernels_stays(creature, method):
    world = start = creature.cells / 255
    for _ in range(3):
        world = plain_update(world, creature)
    rule = take(jax.device_put(stacked_rules([creature])), 0)
    planes = jax.device_put(start.astype(np.float32).transpose(2, 0, 1))
    final = jax.jit(kernels.from_cells(3, method).rollout)(jax.random.key(0), (rule, planes))[0]
    np.testing.assert_allclose(final, world, atol=2e-5)
    np.testing.assert_allclose(simulate(creature, steps=3, size=24), world, atol=2e-5)
    np.testing.assert_array_equal(final[..., 2], planes[2])


def test_a_kernel_without_weight_is_left_out_and_with_none_left_the_world_dies(creature):
    hollow = [kernel._replace(rings=(0.0,)) for kernel in KERNELS]
    one = dataclasses.replace(creature, kernels=(hollow[0], *KERNELS[1:]))
    rest = dataclasses.replace(creature, kernels=KERNELS[1:])
    np.testing.assert_allclose(
        simulate(one, 1, 24), plain_update(rest.cells / 255, rest), atol=1e-5
    )
    assert not simulate(dataclasses.replace(creature, kernels=hollow), 1, 24).any()


def test_a_world_is_dead_if_each_channel_is_and_an_animal_by_all_of_them():
    worlds = np.zeros((4, 32, 32, 2), np.float32)
    worlds[0, ..., 0] = 1
    worlds[1:, 4:8, 4:8, 0] = 1
    worlds[2, 6:10, 6:10, 1] = worlds[3, 20:24, 20:24, 1] = 1
    labels = jax.jit(jax.vmap(lambda world: classify(world, world, 4)))(worlds)
    assert labels.tolist() == [DEAD, ANIMAL, ANIMAL, NON_ANIMAL]


def test_samples_and_mutants_keep_their_wiring_and_their_ranges():
    system = jx.Lenia(world_channels=2, kernels=2, growth="step")

    def pair(key):
        return system.sample(key).rule, system.mutate(key, system.sample(key)).rule

    new, mutant = jax.device_get(jax.jit(jax.vmap(pair))(jax.random.split(jax.random.key(0), 200)))
    for rule in new, mutant:
        assert (rule.source == [0, 0, 1, 1, 0, 1]).all()
        assert (rule.target == [0, 0, 1, 1, 1, 0]).all()
        assert (rule.growth == 2).all()
        for name, gene in families.GENES.items():
            low, high = gene.low, gene.high
            values, margin = getattr(rule, name), 0.05 * (high - low)
            assert low <= values.min() <= low + margin
            assert high - margin <= values.max() <= high
    assert np.mean(new.growth_width != mutant.growth_width) > 0.9
    assert (new.ring_count == mutant.ring_count).all()


@pytest.mark.parametrize("explorer", [jx.RandomSearch, jx.IMGEP, jx.NoveltySearch])
def test_a_search_tries_its_starts_first_and_as_they_are(explorer):
    system = jx.Custom(lambda key, params: params, low=[0, 0], high=[1, 1])
    system.starts = np.arange(24, dtype=np.float32).reshape(12, 2) + 5
    space = [] if explorer is jx.RandomSearch else [jx.Parameters()]
    explorer = explorer(system, *space, budget=20, batch_size=10)
    state, ask = explorer.init(jax.random.key(0)), jax.jit(explorer.ask)
    first, second = (ask(jax.random.key(1), state._replace(step=state.step + n)) for n in (0, 1))
    params = np.concatenate([first.params, second.params])
    np.testing.assert_array_equal(params[:12], system.starts)
    assert params[12:].max() <= 1


def test_mutants_of_creatures_stay_near_them_at_their_own_scales(creature):
    tiny = Creature(np.eye(5), 30, 500, (Kernel((1, 0, 0.5, 1, 1), 0.01, 0.0004, core="step"),))
    system = jx.Lenia(size=24, frames=4, start_from=[creature, tiny])
    archive = run(jx.RandomSearch(system, budget=40, batch_size=20))[0].archive
    for row, start in enumerate((creature, tiny)):
        alone = np.asarray(simulate(start, steps=3, size=24))
        np.testing.assert_allclose(
            archive.observation[row, ..., : start.channels] / 255, alone, atol=0.003
        )
    chex.assert_trees_all_equal(take(archive.params, slice(2)), system.starts)

    rows = np.flatnonzero(archive.params.rule.radius > 20)[1:]
    rule, cells = take(archive.params, rows)
    assert 5 < len(rows) < 33
    assert np.abs(np.log(rule.growth_width[:, 0] / 0.0004)).min() > 0
    assert np.abs(np.log(rule.growth_width[:, 0] / 0.0004)).max() < 0.25
    assert (rule.weight[:, 1:] == 0).all()
    assert ((cells > 0) == (system.starts.cells[1:] > 0)).all()
    assert (cells != system.starts.cells[1:]).any()
    (kernel,) = system.creature(take(archive.params, rows[0]), archive.observation[rows[0]]).kernels
    assert (kernel.core, len(kernel.rings), kernel.rings[1]) == ("step", 5, 0)


@pytest.mark.usefixtures("unchecked")
def test_what_a_search_cannot_start_from_is_refused(creature):
    with pytest.raises(
        jx.JaxploreError, match=r"has 24×24 cells.*size must be at least 24, not 16"
    ):
        jx.Lenia(size=16, start_from=[creature])
    with pytest.raises(jx.JaxploreError, match="kernels cannot be set with start_from"):
        jx.Lenia(kernels=2, start_from=[creature])
    with pytest.raises(jx.JaxploreError, match="a list of creatures"):
        jx.Lenia(start_from="animals.json")
