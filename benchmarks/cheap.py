"""IMGEP on a system that costs next to nothing. It uses only what every release has."""

import sys
import zlib

import jax
import jax.numpy as jnp
import numpy as np

import jaxplore as jx


def search(budget: int, length: int) -> int:
    """Explore a spring that is seen at so many times. Returns a checksum of the parents."""

    def rollout(key: jax.Array, params: dict[str, jax.Array]) -> jax.Array:
        time = jnp.linspace(0.5, 10, length)
        return jnp.exp(-params["decay"] * time) * jnp.sin(params["speed"] * time)

    system = jx.Custom(rollout, low={"decay": 0, "speed": 1}, high={"decay": 1, "speed": 5})
    explorer = jx.IMGEP(system, jx.Fixed(jnp.asarray), budget=budget)
    step, state = jax.jit(explorer.step, donate_argnums=1), explorer.init(jax.random.key(0))
    for key in jax.random.split(jax.random.key(1), explorer.steps):
        state, _ = step(key, state)
    return zlib.crc32(np.asarray(state.archive.parent).tobytes())


if __name__ == "__main__":
    print(search(*map(int, sys.argv[1:])))
