import dataclasses
import warnings

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn import decomposition

import jaxplore as jx
from examples.pca_space import PCA
from jaxplore import analysis, report
from tests.commands import succeed
from tests.toys import Blobs, Needle, small_imgep, small_search


class WholePCA(PCA):
    sample_size = 40


def test_a_pca_learns_from_each_discovery_once_and_is_saved_and_reported(tmp_path, mesh):
    explorer = small_imgep(Needle(), WholePCA(1), budget=40, mesh=mesh)
    _, state, found = jx.run(explorer, tmp_path, progress=False)
    twin = decomposition.PCA(1).fit(seen := found["observation"].astype(np.float64))
    np.testing.assert_allclose(np.abs(found["code"]), np.abs(twin.transform(seen)), atol=1e-5)
    errors = np.mean((twin.inverse_transform(twin.transform(seen)) - seen) ** 2, axis=1)
    np.testing.assert_allclose(found["error"], errors, atol=1e-6)
    placed = analysis.goal_spaces(explorer, state, found["observation"])["0"]
    np.testing.assert_allclose(placed.code, found["code"], atol=1e-6)
    chex.assert_trees_all_equal(jx.load(tmp_path, explorer).state, state)
    succeed("report", tmp_path)
    assert "IMGEP on Needle" in (tmp_path / "report.html").read_text()


def test_a_pca_of_images_gives_surprise_and_reconstructions():
    losses = []
    explorer = small_search(Blobs(), WholePCA(4), criterion="either", budget=60)
    _, state, found = jx.run(
        explorer, progress=False, callback=lambda *all: losses.append(float(all[2].training.loss))
    )
    assert np.flatnonzero(losses).tolist() == [2, 5]
    assert 0 < found["error"].mean() < (found["observation"] / 255).var(axis=0).mean()
    assert len(report.reconstructions(explorer, state, 3).axes[0].images) == 6


@dataclasses.dataclass(frozen=True)
class Parts:
    init: object = lambda key, spec: jnp.zeros(2)
    encode: object = lambda state, observation: observation
    learn: object = lambda key, state, observations: state


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"encode": None}, "with init and encode"),
        ({"encode": lambda state, x: x.sum()}, "encode must return a vector"),
        ({"encode": lambda x: x}, "encode fails"),
        ({"learn": lambda key, state, xs: xs}, r"init gives, float32\[2\], not float32\[256, 2\]"),
    ],
)
def test_a_faulty_space_is_refused_with_its_fault(changes, words):
    with pytest.raises(jx.JaxploreError, match=words):
        jx.IMGEP(Needle(), Parts(**changes))


def test_surprise_needs_a_decoder():
    with pytest.raises(jx.JaxploreError, match="does not reconstruct"):
        jx.NoveltySearch(Needle(), Parts(), criterion="surprise")


def test_an_encoders_weights_are_state_and_not_constants(tmp_path):
    def with_weights(weights):
        return small_imgep(Needle(), jx.Fixed(jnp.dot, weights), budget=20)

    weights = jnp.array([[0.123456, 0], [1, 2], [3, 4]])
    explorer, state, found = jx.run(with_weights(weights), tmp_path, progress=False)
    np.testing.assert_allclose(found["code"], found["observation"] @ weights.T, rtol=1e-5)
    assert "0.123456" not in jax.jit(explorer.step).lower(jax.random.key(0), state).as_text()
    assert explorer == with_weights(weights) != with_weights(weights + 1)
    with warnings.catch_warnings(action="error", category=UserWarning):
        jx.load(tmp_path, with_weights(weights + 0))
    with pytest.warns(UserWarning, match=r"saved with space\.weights"):
        assert (jx.load(tmp_path, with_weights(weights + 1)).state.space == weights).all()
