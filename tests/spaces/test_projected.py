import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.spaces.projected import principal_axes
from tests.toys import Blobs, run, small_imgep, small_search


def test_the_axes_are_those_of_a_full_decomposition_of_the_used_rows(random):
    rows = 100 + random.normal(size=(200, 30)) * 0.7 ** np.arange(30) @ random.normal(size=(30, 30))
    is_used, start = np.arange(200) < 150, jnp.array(random.normal(size=(30, 3)), "f4")
    given = jnp.array(np.where(is_used[:, None], rows, 1e6), "f4")
    centre, axes, missed = principal_axes(given, jnp.array(is_used), start)
    _, spreads, wanted = np.linalg.svd(rows[:150] - rows[:150].mean(axis=0))
    np.testing.assert_allclose(centre, rows[:150].mean(axis=0), rtol=1e-5)
    np.testing.assert_allclose(np.abs(wanted[:3] @ axes), np.eye(3), atol=1e-2)
    assert missed == pytest.approx(np.sum(spreads[3:] ** 2) / np.sum(spreads**2), rel=1e-2)


def test_children_have_more_parents_than_in_the_long_code():
    def parents(space):
        state, _ = run(small_imgep(Blobs(), space, budget=200, random_rollouts=60))
        return state, len(set(state.archive.parent[60:].tolist()))

    (state, many), (_, few) = parents(jx.Projected(long := jx.Fixed(jnp.ravel), 3)), parents(long)
    assert many > 2 * few
    offsets = state.archive.observation.reshape(200, -1) / 255 - state.space.centre
    np.testing.assert_allclose(state.encodings.code, offsets @ state.space.axes, atol=1e-3)


@pytest.mark.whole
def test_novelty_search_refits_it_too():
    _, info = run(small_search(Blobs(), jx.Projected(jx.Fixed(jnp.ravel), 3)))
    assert info.training.steps.sum() == 4
    assert 0 < info.training.loss.max() < 1


def test_a_space_that_learns_is_refused():
    with pytest.raises(jx.JaxploreError, match="that does not learn"):
        jx.Projected(jx.VAE())
