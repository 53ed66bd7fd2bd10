"""Whatever squares a user's values gives the same answer in any units."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxplore as jx
from jaxplore.core.hardware import Hardware
from jaxplore.core.magnitudes import deviation
from jaxplore.explorers.novelty import novelty
from jaxplore.explorers.quality.containers import dominated_novelty
from jaxplore.spaces.projected import principal_axes
from tests.toys import small_frontier

UNITS = np.array([1, 2.0**70, 2.0**-80], "f4")


def test_deviations_distances_and_axes_do_not_depend_on_the_units(random):
    values, every = random.random((12, 2), "f4") * np.float32([3, 1]), jnp.ones(12, bool)
    voronoi = jx.Voronoi([0, 0], [3, 1], 4)
    cells = voronoi.init(2)

    @jax.jit
    def found(unit):
        rows = unit * values
        return (
            deviation(rows) / unit,
            novelty(rows, every, rows, jnp.int32(0), 3, Hardware()) / unit,
            dominated_novelty(rows, jnp.arange(12.0), 3) / unit,
            principal_axes(rows, every, jnp.ones((2, 1)))[1],
            voronoi.cell_of(jax.tree.map(lambda each: unit * each, cells), rows),
        )

    plain, *others = jax.device_get([found(unit) for unit in UNITS])
    np.testing.assert_allclose(plain[0], values.std(axis=0), 1e-5)
    for other in others:
        jax.tree.map(np.testing.assert_allclose, other, plain)


def test_a_sketch_gives_the_same_codes_in_any_units(random):
    system, key = jx.Custom(low=0, high=1, spec=jx.Spec((2,))), jax.random.key(0)
    explorer = small_frontier(system, jx.Sketch(), budget=20, batch_size=20)
    state, tell, values = (
        explorer.init(key),
        jax.jit(explorer.tell),
        1 + random.random((20, 2), "f4"),
    )
    proposal = jax.jit(explorer.ask)(key, state)
    plain, *others = (tell(key, state, proposal, unit * values)[0] for unit in UNITS)
    assert len(np.unique(plain.encodings.code, axis=0)) == 20
    for other in others:
        np.testing.assert_allclose(other.encodings.code, plain.encodings.code, atol=1e-5)
