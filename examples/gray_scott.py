"""A system of your own: Gray-Scott reaction-diffusion, from a rollout and the bounds of its rates.

python examples/gray_scott.py    # checks the system, and explores it with HOLMES
jaxplore run examples/gray_scott.py:system taxons
"""

import sys

import jax
import jax.numpy as jnp

import jaxplore as jx
from jaxplore.cli import main
from jaxplore.testing import check_system

SIDE, UPDATES = 64, 2000


def laplacian(field: jax.Array) -> jax.Array:
    return sum(jnp.roll(field, shift, axis) for shift in (-1, 1) for axis in (0, 1)) - 4 * field


def rollout(key: jax.Array, rates: dict[str, jax.Array]) -> jx.Outcome:
    """A catalyst `v` feeds on `u`, from a noisy square in the middle of a torus."""

    def update(_: int, fields: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        u, v = fields
        eaten = u * v**2
        return (
            u + 0.16 * laplacian(u) - eaten + rates["feed"] * (1 - u),
            v + rates["spread"] * laplacian(v) + eaten - (rates["feed"] + rates["kill"]) * v,
        )

    v = jnp.pad(0.5 * jax.random.uniform(key, (16, 16)), (SIDE - 16) // 2)
    _, v = jax.lax.fori_loop(0, UPDATES, update, (1 - 2 * v, v))
    return jx.Outcome(jnp.clip(2 * v, 0, 1), {"mass": v.mean()}, trainable=v.std() > 0.01)


system = jx.Custom(
    rollout,
    low={"feed": 0.01, "kill": 0.04, "spread": 0.04},
    high={"feed": 0.08, "kill": 0.07, "spread": 0.1},
    spec=jx.Spec((SIDE, SIDE, 1), periodic=True, symmetric=True),  # for the method frontier
)

if __name__ == "__main__":
    jx.use_all_cores()  # before the check starts JAX's devices
    check_system(system)
    sys.exit(main(["run", f"{__file__}:system", "holmes", *sys.argv[1:]]))
