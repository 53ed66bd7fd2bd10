"""A goal space of your own: principal components, fitted again at each stage of learning.

python examples/pca_space.py [DIR]    # then: jaxplore report DIR
"""

import dataclasses
import math
import sys

import jax
import jax.numpy as jnp

import jaxplore as jx

State = tuple[jax.Array, jax.Array]


@dataclasses.dataclass(frozen=True)
class PCA:
    """Its state is the mean observation, and the main axes as rows."""

    components: int = 8

    def init(self, key: jax.Array, spec: jx.Spec) -> State:
        return jnp.zeros(spec.shape), jax.random.normal(
            key, (self.components, math.prod(spec.shape))
        )

    def encode(self, state: State, observation: jax.Array) -> jax.Array:
        mean, axes = state
        return axes @ (observation - mean).ravel()

    def decode(self, state: State, code: jax.Array) -> jax.Array:
        mean, axes = state
        return mean + (code @ axes).reshape(mean.shape)

    def learn(self, key: jax.Array, state: State, observations: jax.Array) -> State:
        mean = observations.mean(axis=0)
        centred = (observations - mean[None]).reshape(len(observations), -1)
        return mean, jnp.linalg.svd(centred, full_matrices=False)[2][: self.components]


if __name__ == "__main__":
    explorer = jx.IMGEP(jx.Lenia(size=64), PCA(), budget=2000, mesh=jx.use_all_cores())
    run = jx.run(explorer, out=sys.argv[1] if sys.argv[1:] else None)
    print(f"the mean squared error of a reconstruction is {run.discoveries['error'].mean():.4f}")
