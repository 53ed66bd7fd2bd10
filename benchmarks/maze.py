"""Episodes in the maze.

Kheperax's walls have no width, and it stops a robot by another rule, so whole episodes cannot
agree. The evidence is what does: the lasers among thin walls, and where ten steps lead in the open.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from benchmarks.layout import operations, timed
from benchmarks.trial import Trial, Work
from jaxplore import Maze, use_all_cores
from jaxplore.cli import Experiment
from jaxplore.core.hardware import Hardware
from jaxplore.systems import maze

MAZE = Maze()
POLICIES, POSES, FREE_STEPS = 100, 200, 10


def work() -> Work:
    def step(policy: maze.Policy, robot: maze.Robot) -> maze.Robot:
        return maze.drive(walls, robot, *maze.act(policy, maze.sense(walls, robot)))

    random, walls = np.random.default_rng(0), maze.Walls.of(MAZE.walls)
    a_step = operations(step, MAZE.sample(jax.random.key(0)), _robot(jnp.array(MAZE.start)))
    policies = jax.vmap(MAZE.sample)(jax.random.split(jax.random.key(0), POLICIES))
    return jax.device_get(policies._asdict()) | {
        "walls": np.array(MAZE.walls),
        "start": np.array(MAZE.start),
        "steps": np.array(MAZE.episode_steps),
        "poses": random.uniform((30, 30, 0), (570, 570, 360), (POSES, 3)).astype(np.float32),
        "wheels": random.uniform(-2, 2, (POSES, 2)).astype(np.float32),
        "items": np.array(POLICIES),
        "operations": np.array(POLICIES * MAZE.episode_steps * a_step),
        "bytes": np.array(sum(genes.nbytes for genes in policies)),
    }


def ours(work: Work) -> Trial:
    """The whole rollout, with its picture. No policy stops early."""
    hardware = Hardware(use_all_cores(), cpu_chunk=MAZE.spec.chunk)
    policies = maze.Policy(work["hidden"], work["output"], np.ones(POLICIES, np.float32))
    keys = jax.random.split(jax.random.key(0), POLICIES)
    walls = maze.Walls.of(MAZE.walls)

    def witness(pose: Array, wheels: Array) -> Array:
        lasers = maze.sense(walls._replace(half_width=0 * walls.half_width), _robot(pose))[:3]
        robot = _robot(jnp.array(MAZE.start))
        for _ in range(FREE_STEPS):
            robot = maze.drive(walls, robot, *wheels)
        return jnp.array([*lasers, robot.x, robot.y])

    return Trial(
        timed(lambda *population: hardware.map(MAZE.rollout, *population), keys, policies),
        lambda _: np.asarray(jax.jit(jax.vmap(witness))(work["poses"], work["wheels"])),
    )


def generation(work: Work) -> Trial:
    """A whole step of novelty search: the same episodes, with their sampling and selection."""
    explorer, key = Experiment("maze", "ns", "paper").explorer(use_all_cores()), jax.random.key(0)
    return ours(work)._replace(call=timed(explorer.step, key, jax.jit(explorer.init)(key)))


def _robot(pose: Array) -> maze.Robot:
    heading = jnp.deg2rad(pose[2])
    return maze.Robot(pose[0], pose[1], jnp.cos(heading), jnp.sin(heading), jnp.zeros(2))
