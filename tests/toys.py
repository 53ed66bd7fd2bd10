"""Small systems and spaces that compile quickly, and ways to run them."""

import dataclasses
import importlib.util
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx


@dataclasses.dataclass(frozen=True)
class Blobs:
    """A Gaussian blob at (y, x) with some width. A narrow one is not trainable.

    A blob with y below `broken_below` gives NaN.
    """

    broken_below: float = -1.0
    spec = jx.Spec((32, 32, 1))

    def sample(self, key):
        return jax.random.uniform(key, (3,), jnp.float32)

    def mutate(self, key, params):
        return jnp.clip(params + 0.05 * jax.random.normal(key, (3,), jnp.float32), 0, 1)

    def rollout(self, key, params):
        y, x, width = params
        axis = jnp.linspace(0, 1, 32, dtype=jnp.float32)
        squared = (axis[:, None] - y) ** 2 + (axis[None, :] - x) ** 2
        image = jnp.exp(-squared / (0.005 + 0.2 * width**2))[..., None]
        image = jnp.where(y < self.broken_below, jnp.nan, image)
        measures = {"left": (x < 0.5).astype(jnp.int32)}
        return jx.Outcome(image, measures, jnp.array(True), width > 0.15)


@dataclasses.dataclass(frozen=True)
class Needle:
    """Observes its two parameters. Random ones lie in [0, 0.1]², but mutants may go anywhere."""

    noise: float = 0.05
    spec = jx.Spec((2,))

    def sample(self, key):
        return 0.1 * jax.random.uniform(key, (2,), jnp.float32)

    def mutate(self, key, params):
        return params + self.noise * jax.random.normal(key, (2,), jnp.float32)

    def rollout(self, key, params):
        return jx.Outcome(params, {"luck": jax.random.uniform(key, (), jnp.float32)}, True, True)


BROKEN = Blobs(broken_below=2.0)

TRAINING = jx.Training(stage_steps=40, minibatch=8, learning_rate=5e-3)
SIZES = {"input_size": 32, "channels": 4, "hidden": 16, "latents": 3, "training": TRAINING}


def small_holmes(**changes):
    settings = {"max_splits": 3, "split_population": 20, "boundary_sample": 128, "child_steps": 10}
    return jx.Holmes(**SIZES | settings | changes)


def small_imgep(system, space, **changes):
    settings = {"budget": 120, "batch_size": 10, "random_rollouts": 30, "learn_every": 20}
    return jx.IMGEP(system, space, **settings | changes)


def small_frontier(system, space, **changes):
    settings = {"budget": 120, "batch_size": 10, "random_rollouts": 20, "learn_every": 20}
    return jx.Frontier(system, space, **settings | {"frontier_size": 5} | changes)


def small_autoencoder(**changes):
    settings = {"input_size": 16, "channels": 2, "batch_norm": False, "subtract_mean": True}
    return jx.Autoencoder(**settings | {"minibatch": 8} | changes)


def small_search(system, space, **changes):
    settings = {"budget": 120, "batch_size": 10, "learn_every": 30, "novelty_first": 30}
    return jx.NoveltySearch(system, space, **settings | {"neighbours": 3, "elites": 2} | changes)


def small_elites(system=None, space=None, container=None, **changes):
    parts = (
        system or Needle(),
        space or jx.Fixed(jnp.asarray),
        container or jx.Grid([0, 0], [1, 1], 5),
    )
    settings = {"budget": 120, "batch_size": 10, "random_rollouts": 20, "learn_every": 30}
    return jx.QualityDiversity(*parts, **settings | {"fitness": "luck"} | changes)


def skip_without_brax():
    if importlib.util.find_spec("brax") is None:
        pytest.skip('needs the extra: pip install -e ".[brax]"')


def slow(value):
    """A test's parameter that only `pytest -m slow` runs."""
    return pytest.param(value, marks=pytest.mark.slow)


def keys_for(explorer, seed=0):
    """The key of `init`, and one for each step."""
    init_key, steps_key = jax.random.split(jax.random.key(seed))
    return init_key, jax.random.split(steps_key, explorer.steps)


def scan(explorer, init_key, keys):
    return jax.lax.scan(lambda state, key: explorer.step(key, state), explorer.init(init_key), keys)


def optimised(function, **options):
    """`jax.jit` without the tests' hurry: for heavy work, and for two programs to round alike."""
    full = {"xla_backend_optimization_level": 3}
    full |= {"xla_cpu_use_fusion_emitters": True} if jax.__version_info__ < (0, 11) else {}
    return jax.jit(function, compiler_options=full, **options)


def run(explorer, seed=0, jit=jax.jit):
    """The last state and every step's info, as NumPy arrays."""
    return jax.device_get(jit(scan, static_argnums=0)(explorer, *keys_for(explorer, seed)))


def history(explorer, seed=0, jit=jax.jit):
    """The state and the info after each step, stepping by hand."""
    init_key, keys = keys_for(explorer, seed)
    step, state, steps = jit(explorer.step), explorer.init(init_key), []
    for key in keys:
        state, info = step(key, state)
        steps.append(jax.device_get((state, info)))
    return [state for state, _ in steps], jax.tree.map(
        lambda *x: np.stack(x), *(i for _, i in steps)
    )


def float_scatter_adds(text):
    """How many scatters of a lowered program add floats at indices that may be equal."""
    scatter = r'"stablehlo.scatter".*unique_indices = false.*\n.*\n.*stablehlo.add.*<b?f\d+>'
    return len(re.findall(scatter, text))
