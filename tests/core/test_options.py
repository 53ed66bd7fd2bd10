import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.core.options import with_indices
from jaxplore.runs.storage import warm_start
from tests.commands import succeed

FLUIDS, SIZES = ["None", "-oil", "1.50"], [2, 1, 0.1]


def search(fluids, sizes, **changes):
    ranges = {"fluid": jx.Choice(fluids), "size": jx.Choice(sizes)}
    system = jx.Custom(lambda key, p: jnp.ones(2) * p["fluid"], ranges=ranges)
    return jx.RandomSearch(system, budget=8, batch_size=8, **changes)


def test_a_choice_that_is_given_out_means_the_same_when_it_is_fed_back(tmp_path):
    starts = {"fluid": FLUIDS * 2, "size": SIZES * 2}
    run = jx.run(search(FLUIDS, SIZES, starts=starts), tmp_path / "run", progress=False)
    assert run.discoveries["observation"][:3, 0].tolist() == [0, 1, 2]
    for each in run, jx.load(tmp_path / "run"):
        assert each.discoveries["params.fluid"][:3].tolist() == FLUIDS
        assert each.params([0, 1, 2])["size"].tolist() == SIZES

    reordered = search(FLUIDS[::-1], SIZES[::-1])
    for name in "all.csv", "all.npz":
        succeed("export", tmp_path / "run", "--out", tmp_path / name)
    for name in "run", "all.csv", "all.npz", "run/warm-start.npz":
        given = warm_start.applied(reordered, warm_start.parameters(tmp_path / name, False)).starts
        assert [rows[:3].tolist() for rows in given.arrays.values()] == [[2, 1, 0]] * 2

    assert jx.run(search(FLUIDS, SIZES), tmp_path / "run", resume=True).summary["finished"]
    with pytest.raises(jx.JaxploreError, match="was saved with the options"):
        jx.run(reordered, tmp_path / "run", resume=True)
    with pytest.raises(jx.JaxploreError, match="was saved with the options"):
        jx.load(tmp_path / "run", reordered)


def test_an_option_is_known_in_the_form_that_a_table_gives_it_but_an_index_is_refused():
    options = {"a": ["1.50", 0.1, True, "air"]}
    for given, index in (1.5, 0), (np.float32(0.1), 1), ("0.1", 1), ("True", 2), (True, 2):
        assert with_indices({"a": [given]}, options)["a"].tolist() == [index]
    with pytest.raises(jx.JaxploreError, match=r"a must be one of its options, .* not 3"):
        with_indices({"a": [3]}, options)
