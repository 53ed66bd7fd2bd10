"""Quality diversity on a system of your own: for each place, the smoothest arm that reaches it.

python examples/arm_elites.py [DIR]    # then: jaxplore report DIR
"""

import sys

import jax
import jax.numpy as jnp

import jaxplore as jx


def rollout(key: jax.Array, joints: jax.Array) -> jx.Outcome:
    angles = jnp.cumsum(joints)
    tip = jnp.stack([jnp.cos(angles).mean(), jnp.sin(angles).mean()])
    return jx.Outcome(joints, {"tip": tip, "smoothness": jnp.pi - joints.std()})


arm = jx.Custom(rollout, low=[-jnp.pi] * 8, high=[jnp.pi] * 8)
grid = jx.Grid(low=[-1, -1], high=[1, 1], bins=40)
explorer = jx.QualityDiversity(
    arm, jx.Measured("tip"), grid, fitness="smoothness", emitter=jx.IsoLine(0.05, 0.2)
)
run = jx.run(explorer, out=sys.argv[1] if sys.argv[1:] else None)
print(explorer.figures(run.state))
