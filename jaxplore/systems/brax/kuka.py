"""The Kuka of TAXONS (Paolo et al. 2020, arXiv 1909.05508): an arm that pushes a cube."""

import dataclasses
import functools
from collections.abc import Callable
from importlib import resources
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jaxplore.core.settings import setting
from jaxplore.systems.brax import library
from jaxplore.systems.brax.adapter import Brax
from jaxplore.systems.brax.camera import Camera
from jaxplore.systems.brax.policies import Policy, Trajectories

JOINTS = 7
START = (0.005, 0.696, -0.009, -1.729, 0.009, 0.717, -0.009)
PICTURE_POSE = (1.006, 0, -0.011, -1.589, 0.005, 1.138, -0.007)
BOX = ((0.1, 1.1), (-0.45, 0.45))
"""The bounds of the cube's x and y. The episode ends when the cube leaves them."""
TOP_SPEED = 1.0
SWING = 1.0
"""How many radians from its start an action of 1 aims a joint."""


@functools.cache
def _environment() -> Any:
    envs, mjcf = library.need("brax.envs"), library.need("brax.io.mjcf")
    with library.quietly():
        sys = mjcf.loads(resources.files(__package__).joinpath("kuka.xml").read_text("utf-8"))
    sys = sys.replace(init_q=sys.init_q.at[:JOINTS].set(np.array(START, np.float32)))
    start = sys.init_q[:JOINTS]

    class Table(envs.PipelineEnv):  # type: ignore[name-defined]
        """The arm and the cube. The state has the arm's joints first, and then the cube's place."""

        def reset(self, rng: PRNGKeyArray) -> Any:
            joints = sys.init_q.astype(float)
            physics = self.pipeline_init(joints, jnp.zeros(sys.qd_size()), ctrl=joints[:JOINTS])
            return envs.State(physics, physics.qpos, *jnp.zeros(2))

        def step(self, state: PyTree, action: Float[Array, " joints"]) -> Any:
            aim = jnp.clip(start + SWING * action, *sys.actuator_ctrlrange.T)
            servo, most = state.pipeline_state.ctrl, TOP_SPEED * self.dt
            physics = self.pipeline_step(
                state.pipeline_state, servo + jnp.clip(aim - servo, -most, most)
            )
            cube, (low, high) = physics.qpos[JOINTS : JOINTS + 2], np.array(BOX, np.float32).T
            done = jnp.any((cube < low) | (cube > high)).astype(state.done.dtype)
            return state.replace(pipeline_state=physics, obs=physics.qpos, done=done)

    return Table(sys, backend="mjx")


@dataclasses.dataclass(frozen=True)
class Kuka(Brax):
    """A 7-joint arm and a red cube on a table, seen from the side. It needs the extra `brax`.

    Actions aim the joints within 1 rad of their start, and they follow at up to 1 rad/s. An episode
    ends early when the cube leaves `position_bounds`. The arm steps aside for the picture.

    Examples:
        >>> jx.Kuka(episode_steps=100).spec.shape
        (64, 64, 3)
    """

    environment: Any = dataclasses.field(default="kuka", init=False)
    policy: Policy = dataclasses.field(default_factory=Trajectories)
    observer: Callable[[Any, Any], Array] | None = Camera(
        (0.14, 0.67, 1.0), (0.65, 0.24, 0), field=90.0
    )
    _: dataclasses.KW_ONLY
    episode_steps: int = setting(400, "most steps of 0.02 s in an episode", low=1)
    body: str | None = "cube"
    position_bounds: Any = dataclasses.field(default=BOX, init=False)

    _counts_energy = True

    @functools.cached_property
    def env(self) -> Any:
        return _environment()

    def _pose_for_picture(self, joints: Float[Array, " joints"]) -> Float[Array, " joints"]:
        return joints.at[:JOINTS].set(np.array(PICTURE_POSE, np.float32))
