import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from tests.toys import Needle

pytestmark = pytest.mark.usefixtures("unchecked")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: jx.RandomSearch(jx.Lenia(), budget=0), "budget must be .* at least 1, not 0"),
        (lambda: jx.RandomSearch(jx.Lenia(), budget=2**31), "budget must be at most 2147483647"),
        (lambda: jx.RandomSearch(jx.Lenia), r"system must be an object, such as Lenia\(\)"),
        (lambda: jx.RandomSearch("lenia"), "system must be an object with spec"),
        (lambda: jx.RandomSearch(Needle(), mesh=2), "mesh must be a jax.sharding.Mesh"),
        (lambda: jx.IMGEP(jx.Lenia(), jx.VAE(), score="animals"), "score must be a function"),
        (lambda: jx.VAE(training={"epochs": 1}), "training must be a Training"),
        (lambda: jx.Lenia(size=64.0), "size must be a whole number from 8 to 2048, not 64.0"),
        (lambda: jx.Lenia(frames=True), "frames must be a whole number"),
        (lambda: jx.Lenia(core=1), "core must be one of polynomial, exponential, step, staircase"),
        (lambda: jx.Training(learning_rate=float("nan")), "learning_rate must be a number from"),
        (lambda: jx.Training(augment="no"), "augment must be true or false, not 'no'"),
        (lambda: jx.VAE(input_size=48), "input_size must be one of 32, 64, "),
        (lambda: jx.IMGEP(jx.Lenia(size=100), jx.Holmes(input_size=64)), "size .*64, 128.*100×100"),
        (lambda: jx.IMGEP(jx.Lenia(), jx.Holmes), "space must be an object"),
        (lambda: jx.IMGEP(Needle(), jx.Fixed(jnp.sum)), r"describe must return a vector"),
    ],
)
def test_a_bad_setting_is_named_with_what_is_allowed(build, message):
    with pytest.raises(jx.JaxploreError, match=message):
        build()


def test_numpy_numbers_and_whole_numbers_for_reals_are_accepted():
    assert jx.RandomSearch(Needle(), budget=np.int64(101)).steps == 3
    assert jx.Training(recent_share=1).recent_share == 1


def test_equal_settings_are_equal_and_hash_alike():
    first, second = (jx.IMGEP(jx.Lenia(), jx.Holmes(), score=jx.Count("label", 1)) for _ in "ab")
    assert first == second
    assert hash(first) == hash(second)
