import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.testing import check_system
from tests.toys import Blobs, Needle

RANDOM = np.random.default_rng(0)


def needle(**changes):
    toy = Needle()
    parts = {name: getattr(toy, name) for name in ("spec", "sample", "mutate", "rollout")}
    return types.SimpleNamespace(**parts | changes)


@pytest.mark.parametrize("system", [Blobs(), Needle(), needle(rollout=None), jx.Billiard(20)])
def test_a_sound_system_passes(system):
    assert check_system(system) is None


@pytest.mark.parametrize(
    ("system", "words"),
    [
        (Needle, r"such as Needle\(\), not a class"),
        (needle(mutate=None, spec=(2,)), r"lacks mutate and spec \(a Spec\)"),
        (needle(sample=lambda: 1), "sample fails under jit and vmap .*positional"),
        (needle(sample=lambda key: jnp.ones(2)), "the same parameters for every key"),
        (needle(sample=lambda key: jnp.log(-jax.random.uniform(key, (2,)))), "not finite"),
        (needle(mutate=lambda key, x: x[:1]), r"form that sample gives, float32\[2\], not .*\[1\]"),
        (needle(sample=lambda key: key), "must not return a key"),
        (needle(position_bounds=np.eye(2)), "for a measure position of two numbers"),
        (needle(mutate=lambda key, x: x), "mutate changed nothing"),
        (needle(mutate=lambda key, x: x + RANDOM.normal()), "two results for the same key"),
        (needle(rollout=lambda key, x: np.sin(x)), "rollout fails .* use jax.numpy"),
        (needle(rollout=lambda key, x: x if x[0] > 0 else -x), "in place of .* Python's if"),
        (needle(rollout=lambda key, x: x[:1]), r"shape \(1,\), but the system's spec says \(2,\)"),
        (needle(rollout=lambda key, x: jx.Outcome(x, valid=x > 0)), "valid must be one flag"),
        (needle(rollout=lambda key, x: x / 0), "all 8 rollouts were invalid"),
        (
            needle(rollout=lambda key, x: 255 * x[:, None, None], spec=jx.Spec((2, 1, 1))),
            r"outside \[0, 1\] is cut off",
        ),
    ],
)
def test_a_broken_promise_is_named(system, words):
    with pytest.raises(jx.JaxploreError, match=words):
        check_system(system)
