import jax
import numpy as np
import pytest
from scipy.stats import qmc

import jaxplore as jx


def test_without_its_shift_the_sequence_is_scipys():
    system = jx.Custom(lambda key, p: p, low=np.zeros(3), high=1)
    explorer = jx.Sobol(system, budget=32, batch_size=16)
    state = explorer.init(key := jax.random.key(0))
    asked = [
        explorer.ask(key, state._replace(shift=0 * state.shift, step=state.step + n))
        for n in (0, 1)
    ]
    points = np.concatenate([proposal.params for proposal in asked])
    np.testing.assert_allclose(points, qmc.Sobol(3, scramble=False).random(32), atol=1e-6)


def test_every_kind_of_range_is_covered_evenly():
    ranges = {
        "rate": jx.LogUniform(1, 1e4),
        "count": jx.Integer(1, 4),
        "way": jx.Choice(["a", "b"]),
    }
    system = jx.Custom(lambda key, p: p["rate"], ranges=ranges | {"fixed": 2.0})
    table = jx.run(jx.Sobol(system, budget=32, batch_size=16), seed=3, progress=False).table()
    assert np.log10(table["rate"]).astype(int).value_counts().tolist() == 4 * [8]
    assert table["count"].value_counts().tolist() == 4 * [8]
    assert table["way"].value_counts().tolist() == 2 * [16]


def test_a_system_without_ranges_is_refused():
    with pytest.raises(jx.JaxploreError, match="drawn from ranges"):
        jx.Sobol(jx.Maze())
