import jax
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.analysis import coarse_to_fine, goal_spaces, independent_set
from tests.toys import BROKEN, Blobs, Needle


def test_the_set_is_the_first_usable_outcomes_whatever_its_size_and_the_devices(mesh):
    few, many = independent_set(Blobs(0.3), 7), independent_set(Blobs(0.3), 90, mesh=mesh)
    assert (many["observation"].shape, many["left"].shape) == ((90, 32, 32, 1), (90,))
    np.testing.assert_array_equal(few["observation"], many["observation"][:7])
    assert many["observation"].sum(axis=(1, 2, 3)).min() > 255 * 7  # no narrow blob, and no NaN


def test_the_search_for_it_gives_up():
    assert independent_set(BROKEN, 5)["observation"].shape == (0, 32, 32, 1)


def test_any_number_of_observations_is_placed_in_a_flat_space(random):
    explorer = jx.IMGEP(Needle(), jx.Fixed(lambda point: 2 * point[::-1]), budget=10)
    state, points = explorer.init(jax.random.key(0)), random.random((300, 2), "f")
    for count in 0, 1, 300:
        ((name, (reached, codes, _)),) = goal_spaces(explorer, state, points[:count]).items()
        assert (name, reached.sum()) == ("0", count)
        np.testing.assert_array_equal(codes, 2 * points[:count, ::-1])
    with pytest.raises(
        jx.JaxploreError, match=r"rows of shape \(2,\), not an array of shape \(2,\)"
    ):
        goal_spaces(explorer, state, points[0])
    with pytest.raises(jx.JaxploreError, match="a Holmes or a VAE"):
        coarse_to_fine(explorer, state, points)
    with pytest.raises(jx.JaxploreError, match="a space of observations"):
        goal_spaces(jx.RandomSearch(Needle()), state, points)
