import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

import jaxplore as jx
from jaxplore.core.control import take
from jaxplore.systems.lenia import Creature, Kernel
from jaxplore.systems.lenia.creature_files import as_json
from jaxplore.systems.lenia.hunt import bodies
from tests.systems.lenia.hunt.found import FOUND

KEYS = jax.random.split(jax.random.key(0), 300)


def each(function, *population):
    return jax.device_get(
        jax.jit(lambda *all: jax.lax.map(lambda one: function(*one), all))(*population)
    )


def test_random_rules_and_bodies_fill_their_ranges():
    rule, cells, _ = each(jx.LeniaCreatures(size=72).sample, KEYS)
    share = rule.growth_width / rule.growth_centre
    np.testing.assert_allclose(
        [rule.growth_centre.min(), rule.growth_centre.max()], [0.1, 0.45], atol=0.01
    )
    np.testing.assert_allclose(np.percentile(share, [0, 50, 100]), [0.06, 0.122, 0.25], rtol=0.1)
    assert np.unique(rule.ring_count).tolist() == [1, 2, 3, 4]
    assert (rule.rings.max(axis=2) == 1).all()
    np.testing.assert_array_equal((rule.rings > 0).sum(axis=2), rule.ring_count)
    widths = cells.any(axis=(1, 2)).sum(axis=1) / 12
    np.testing.assert_allclose([widths.min(), widths.max()], [1, 3.2], atol=0.25)
    assert np.mean((cells == cells[..., ::-1]).all(axis=(1, 2, 3))) == pytest.approx(0.4, abs=0.08)


def test_cuts_lengthen_join_and_make_rings():
    offsets = jnp.arange(64.0) - 31.5
    along, across = jnp.meshgrid(offsets, offsets)

    def cut(function, *numbers):
        """Of a bar of 20 by 6, with the given numbers: its pieces, length and breadth."""
        x, y = function(along, across, jnp.float32(10), jnp.float32(numbers))
        cells = np.asarray((abs(x) < 10) & (abs(y) < 3))
        return ndimage.label(cells)[1], cells.any(axis=0).sum(), cells.any(axis=1).sum()

    stretch, splice, mirror, twin, rosette = bodies.CUTS
    assert cut(stretch, 1, 0, 0) == (1, 32, 6)
    assert cut(splice, 0.8, 0.5, 0) == (1, 28, 6)
    assert cut(splice, 0, 0.5, 0) == (1, 16, 6)
    assert cut(mirror, 1, 0, 0) == (1, 40, 6)
    assert cut(twin, 1, 1, 0.9) == (2, 40, 12)
    assert cut(rosette, 0.3, 1, 0)[0] == 4


def test_a_cut_is_most_often_across_the_heading():
    """So a stretch lengthens a blob that heads down more to the sides than downwards."""
    offsets = np.arange(64, dtype=np.float32) - 31.5
    blob = jnp.asarray(np.exp(-(offsets[:, None] ** 2 + offsets[None] ** 2) / 50)[None])

    def stretched(key):
        chance = bodies.Chance.drawn(*jax.random.split(key), 1)
        return bodies.reshaped(chance, blob, jnp.float32(np.pi / 2), jnp.int32(0))[0]

    made = each(stretched, KEYS)
    down, across = (made.sum(axis=axis) @ offsets**2 / made.sum(axis=(1, 2)) for axis in (2, 1))
    assert across.std() > 1.1 * down.std()


def test_starts_are_the_creatures_and_mutants_keep_their_form():
    founders = [FOUND["glider"], FOUND["colour"]]
    system = jx.LeniaCreatures(size=72, start_from=founders)
    for row, founder in enumerate(founders):
        again = system.creature(take(system.starts, (row, ...)))
        assert again.kernels == founder.kernels
        np.testing.assert_array_equal(again.cells[..., : founder.channels], founder.cells)

    mutants = each(system.sample, KEYS[:60])
    made = [system.creature(take(mutants, (row, ...))) for row in range(60)]
    assert {len(creature.kernels) for creature in made} == {1, 9}
    assert {(creature.radius, creature.time_scale) for creature in made} == {(12, 10)}
    assert max(kernel.reach for creature in made for kernel in creature.kernels) <= 1
    assert len({str(as_json(creature)) for creature in made}) == 60


def test_the_world_suits_the_creatures_or_is_refused():
    large = dataclasses.replace(FOUND["glider"], radius=20)
    assert jx.LeniaCreatures().starts is None
    assert jx.LeniaCreatures(start_from=[large]).starts.cells.shape == (1, 1, 256, 256)
    long = Creature(np.ones((3, 70)), 5, 10, [Kernel((1,), 0.2, 0.02)])
    for settings, message in [
        ({"size": 40}, "size must be at least 65 for these kernels and cells, not 40"),
        ({"size": 96, "start_from": [long]}, "size must be at least 106"),
        ({"start_from": [long, dataclasses.replace(long, time_scale=1)]}, "with T 1 and 10, but"),
        ({"radius": 13, "start_from": [long]}, "radius cannot be set with start_from"),
    ]:
        with pytest.raises(jx.JaxploreError, match=message):
            jx.LeniaCreatures(**settings)
    with pytest.warns(UserWarning, match="T 10 and 320: the mutants"):
        jx.LeniaCreatures(start_from=[long, dataclasses.replace(long, time_scale=320)])


def test_a_census_leaves_out_what_failed_and_labyrinths():
    measures = {"label": [0, 0, 0, 0, 1], "intricacy": [1, 1, 1, 3, 0], "travels": [0, 1, 0, 1, 1]}
    measures = {name: np.array(rows) for name, rows in measures.items()}
    counts = jx.LeniaCreatures().summary(measures | {"kind": np.array([[1], [1], [2], [3], [4]])})
    assert counts == {"creatures": 3, "kinds": 2, "travelling_kinds": 1}
