import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from jaxplore.spaces.holmes.boundary import BOUNDARIES, fit

jit_fit = jax.jit(fit, static_argnums=0)
USED = np.arange(300) < 250


@pytest.fixture
def sample(random):
    codes = (random.normal(size=(300, 6)) * [1, 5, 0.1, 2, 2, 0] + 3).astype("f4")
    errors = np.hypot(codes[:, 0] - 3, (codes[:, 1] - 2) / 5) + 0.3 * random.normal(size=300)
    codes[~USED], errors[~USED] = 1e3, 1e3
    unseen = (random.normal(size=(2000, 6)) * [2, 6, 0.1, 2, 3, 0.1] + 3).astype("f4")
    return codes, errors.astype("f4"), unseen


def test_the_svm_routes_as_scikit_learn_predicts(sample):
    codes, errors, unseen = sample
    boundary, ok = jit_fit("svm", True, codes, errors, USED)
    scaler = MinMaxScaler().fit(codes[USED])
    svm = SVC().fit(scaler.transform(codes[USED]), errors[USED] > np.median(errors[USED]))
    expected = svm.predict(scaler.transform(unseen))
    assert ok
    assert 0.1 < expected.mean() < 0.9
    np.testing.assert_array_equal(jax.vmap(boundary.side)(jnp.array(unseen)), expected)


def test_two_means_routes_as_scikit_learn_predicts(sample):
    codes, errors, unseen = sample
    boundary, ok = jit_fit("2-means", True, codes, errors, USED)
    scaler, high = MinMaxScaler().fit(codes[USED]), errors[USED] > np.median(errors[USED])
    points = scaler.transform(codes[USED])
    means = KMeans(2, init=[points[~high].mean(axis=0), points[high].mean(axis=0)], tol=0).fit(
        points
    )
    assert ok
    expected = means.predict(scaler.transform(unseen))
    np.testing.assert_array_equal(jax.vmap(boundary.side)(jnp.array(unseen)), expected)


@pytest.mark.parametrize("kind", BOUNDARIES)
def test_a_fit_that_cannot_or_need_not_be_made_says_so_without_raising(sample, kind):
    codes, errors, _ = sample
    for arguments in [
        (False, codes, errors, USED),
        (True, codes, 0 * errors, USED),
        (True, 0 * codes, errors, USED),
        (True, np.nan * codes, errors, USED),
        (True, codes, errors, USED & False),
    ]:
        assert not jit_fit(kind, *arguments)[1]
