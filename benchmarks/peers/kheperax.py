"""Our walls, robot and policies in Kheperax, with no transitions kept."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array
from kheperax.simu.geoms import Pos, Segment
from kheperax.simu.maze import Maze
from kheperax.simu.posture import Posture
from kheperax.simu.robot import Robot
from kheperax.tasks.config import KheperaxConfig
from kheperax.tasks.main import KheperaxTask

from benchmarks.layout import over_population, timed
from benchmarks.maze import FREE_STEPS
from benchmarks.trial import Trial, Work
from jaxplore.systems.maze import LASER_RANGE, RADIUS, SIDE

jax.tree_leaves = jax.tree.leaves  # Kheperax 0.2.0 calls it by a name that JAX has dropped


def maze(work: Work, cores: bool) -> Trial:
    def robot_at(x: float, y: float, heading: float) -> Robot:
        lasers = jnp.array([math.pi / 4, 0, -math.pi / 4])
        return Robot(Posture(x, y, heading * math.pi / 180), RADIUS, LASER_RANGE, lasers)

    segments = [Segment(Pos(*wall[:2]), Pos(*wall[2:])) for wall in work["walls"].tolist()]
    walls = Maze.create(segments, ((0.0, 0.0), (SIDE, SIDE)))
    start, key = robot_at(*work["start"].tolist()), jax.random.PRNGKey(0)
    config = KheperaxConfig.get_default()
    task = KheperaxTask(dataclasses.replace(config, maze=walls, robot=start, action_scale=4.0))

    def final_position(hidden: Array, output: Array) -> Array:
        def step(_: Array, state: object) -> object:
            inner = jax.nn.sigmoid(hidden[:, :-1] @ state.obs + hidden[:, -1])
            return task.step(state, 1.25 * jnp.tanh(output[:, :-1] @ inner + output[:, -1]))

        state = lax.fori_loop(0, int(work["steps"]), step, task.reset(key))
        return task.get_xy_pos(state.robot)

    def witness(pose: Array, wheels: Array) -> Array:
        robot = lax.fori_loop(0, FREE_STEPS, lambda _, robot: robot.move(*wheels, walls)[0], start)
        return jnp.concatenate([robot_at(*pose).laser_measures(walls, key), task.get_xy_pos(robot)])

    return Trial(
        timed(over_population(final_position, cores, 0), work["hidden"], work["output"]),
        lambda _: np.asarray(jax.jit(jax.vmap(witness))(work["poses"], work["wheels"])),
    )
