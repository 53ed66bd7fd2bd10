"""The billiard of TAXONS (Paolo et al. 2020, arXiv 1909.05508): a two-link arm and a ball.

Lengths are in metres, y points up, and joint angles rise anticlockwise from straight up. A vector
has x and y on its first axis. The mechanics work with any trailing axes: see `Dynamics`.
"""

import dataclasses
import functools
import math
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxplore.core import draws
from jaxplore.core.dynamics import SNAPSHOTS, Dynamics
from jaxplore.core.outcome import Outcome
from jaxplore.core.settings import Validated, setting
from jaxplore.core.system import System
from jaxplore.systems import planar

Vector = Float[Array, "2 ..."]

TIME_STEP = 1 / 60
HALF_TABLE, WALL_FACE = 1.5, 1.45
HOLE_RADIUS, BALL_RADIUS = 0.4, 0.2
RESTITUTION, FRICTION, DAMPING = 0.7, 0.9, 1.0
LINK_LENGTHS, LINK_HALF_WIDTH = (1.0, 0.9), 0.05
JOINT_LIMITS = (0.4 * math.pi, 0.9 * math.pi)

_TABLE = (-HALF_TABLE, HALF_TABLE)
_REACH = WALL_FACE - BALL_RADIUS  # the furthest that the ball's centre can go
_LEAST_SCALE = 0.05


class Ball(NamedTuple):
    position: Array
    velocity: Array
    spin: Array
    """The spin in radians a second, anticlockwise."""


class Table(NamedTuple):
    """The state of an episode after some steps."""

    steps: Array
    energy: Array
    angles: Array
    ball: Ball


class Policy(NamedTuple):
    """A joint's speed is a polynomial of degree 5 in `cos(u / scale)`; `u` runs from 0 to 1."""

    weights: Array
    """The polynomials' coefficients, by joint and then by power from 0."""
    scale: Array


def joint_speeds(policy: Policy, progress: Array) -> Vector:
    """The speed of each joint, in radians a second."""
    base = jnp.cos(progress / policy.scale)
    speeds = policy.weights[:, -1]
    for power in reversed(range(policy.weights.shape[1] - 1)):
        speeds = speeds * base + policy.weights[:, power]
    return jnp.clip(speeds, -1, 1)


def arm_points(angles: Vector) -> tuple[Vector, Vector, Vector]:
    """The base, the elbow and the tip."""

    def link(length: float, angle: Array) -> Array:
        return length * jnp.stack([-jnp.sin(angle), jnp.cos(angle)])

    base = jnp.zeros_like(angles).at[1].set(-HALF_TABLE)
    elbow = base + link(LINK_LENGTHS[0], angles[0])
    return base, elbow, elbow + link(LINK_LENGTHS[1], angles[0] + angles[1])


def move_arm(angles: Vector, speeds: Vector) -> Vector:
    """Turn each joint within its limits, unless that would push the tip into a wall."""
    for joint, limit in enumerate(JOINT_LIMITS):
        turned = angles.at[joint].set(
            jnp.clip(angles[joint] + TIME_STEP * speeds[joint], -limit, limit)
        )
        free = jnp.abs(arm_points(turned)[2]).max(axis=0) <= WALL_FACE - LINK_HALF_WIDTH
        angles = jnp.where(free[None], turned, angles)
    return angles


def coast(ball: Ball) -> Ball:
    """One step of damped motion."""
    kept = 1 / (1 + TIME_STEP * DAMPING)
    return Ball(
        ball.position + TIME_STEP * kept * ball.velocity, kept * ball.velocity, kept * ball.spin
    )


def collide(ball: Ball, normal: Vector, depth: Array, surface_velocity: Vector) -> Ball:
    """Bounce a ball that is `depth` deep in a surface, which the ball cannot move."""
    tangent, relative = jnp.stack([-normal[1], normal[0]]), ball.velocity - surface_velocity
    approach = jnp.where(depth > 0, jnp.maximum(-_dot(relative, normal), 0), 0)
    push = (1 + RESTITUTION) * approach
    # For a uniform disc, an impulse along the rim changes slip three times as much as speed.
    slip = _dot(relative, tangent) - BALL_RADIUS * ball.spin
    rub = jnp.clip(-slip / 3, -FRICTION * push, FRICTION * push)
    return Ball(
        position=ball.position + jnp.maximum(depth, 0)[None] * normal,
        velocity=ball.velocity + push[None] * normal + rub[None] * tangent,
        spin=ball.spin - 2 * rub / BALL_RADIUS,
    )


def meet_arm(ball: Ball, before: tuple[Array, ...], after: tuple[Array, ...]) -> Ball:
    """Let each link strike or push the ball, as the arm's points go from `before` to `after`."""
    velocities = [(new - old) / TIME_STEP for old, new in zip(before, after, strict=True)]
    for link in range(len(LINK_LENGTHS)):
        share, away = _from_link(after, link, ball.position)
        distance = jnp.sqrt(_dot(away, away))
        velocity = velocities[link] + share * (velocities[link + 1] - velocities[link])
        normal = away / jnp.maximum(distance, 1e-9)[None]
        ball = collide(ball, normal, BALL_RADIUS + LINK_HALF_WIDTH - distance, velocity)
    return ball


def meet_walls(ball: Ball) -> Ball:
    """Bounce the ball off the walls.

    Walls come after the arm, so a ball that is squeezed between the two stays on the table.
    """
    still = jnp.zeros_like(ball.position)
    for axis in range(2):
        normal = still.at[axis].set(-jnp.sign(ball.position[axis]))
        ball = collide(ball, normal, jnp.abs(ball.position[axis]) - _REACH, still)
    return ball


def hole_distance(x: Array, y: Array) -> Array:
    """The distance to the edge of the nearer hole; negative within it."""
    return jnp.sqrt((jnp.abs(x) - HALF_TABLE) ** 2 + (y - HALF_TABLE) ** 2) - HOLE_RADIUS


def advance(angles: Vector, ball: Ball, speeds: Vector) -> tuple[Vector, Ball]:
    """Advance one step. A ball whose centre is over a hole stays there, which ends the episode."""
    moved = move_arm(angles, speeds)
    rolled = meet_walls(meet_arm(coast(ball), arm_points(angles), arm_points(moved)))
    sunk: Bool[Array, "..."] = hole_distance(*ball.position) < 0
    return moved, rolled._replace(position=jnp.where(sunk[None], ball.position, rolled.position))


def _from_link(points: tuple[Array, ...], link: int, place: Vector) -> tuple[Array, Array]:
    """A link's nearest point to a place, as a share of its length, and the offset from there."""
    span, offset = points[link + 1] - points[link], place - points[link]
    share = jnp.clip(_dot(offset, span) / LINK_LENGTHS[link] ** 2, 0, 1)[None]
    return share, offset - share * span


def _dot(a: Array, b: Array) -> Array:
    return a[0] * b[0] + a[1] * b[1]


@dataclasses.dataclass(frozen=True)
class Billiard(Validated, System):
    """A 3×3 table with two holes, on which an arm moves a ball.

    The observation is a 64×64 picture of the end, without the arm, and the measure `position` is
    the ball's (x, y). The measure `reward` is minus the sum of the joints' squared speeds.

    Examples:
        >>> jx.Billiard(episode_steps=100).spec.shape
        (64, 64, 3)
    """

    episode_steps: int = setting(300, "steps of 1/60 s in an episode", low=1)
    snapshots: int = setting(0, SNAPSHOTS)

    spec = planar.SpecOverTime()
    position_bounds = ((-1.35, 1.35), (-1.35, 1.35))
    """The bounds of x and of y, within which coverage is counted."""
    view = (*_TABLE, *_TABLE)
    """The left, right, bottom and top of a picture."""

    def sample(self, key: PRNGKeyArray) -> Policy:
        weights = jnp.clip(draws.normal(key, 2, 6), -planar.MAX_WEIGHT, planar.MAX_WEIGHT)
        return Policy(weights, jnp.ones(2, jnp.float32))

    def mutate(self, key: PRNGKeyArray, params: Policy) -> Policy:
        """Add Gaussian noise to every gene."""
        noise = planar.MUTATION_NOISE * draws.normal(key, 2, 7)
        return self.clipped(Policy(params.weights + noise[:, :-1], params.scale + noise[:, -1]))

    def clipped(self, params: Policy) -> Policy:
        weights = jnp.clip(params.weights, -planar.MAX_WEIGHT, planar.MAX_WEIGHT)
        return Policy(weights, jnp.maximum(params.scale, _LEAST_SCALE))

    @property
    def fitnesses(self) -> dict[str, float]:
        return {"reward": -2.0 * self.episode_steps}

    @functools.cached_property
    def dynamics(self) -> Dynamics:
        functions = self._first_state, self._advance, self._observe
        return Dynamics(
            *functions,
            self.episode_steps,
            picture=self._picture,
            population_last=True,
            snapshots=self.snapshots,
        )

    def scenery(self, side: int) -> Float[Array, "side side 3"]:
        """The empty table: black, with red holes and grey walls."""
        x, down = planar.pixel_centres(_TABLE, side)
        image = jnp.zeros((side, side, 3), jnp.float32)
        image = planar.paint(image, hole_distance(x, -down), (1, 0, 0), _TABLE)
        walls = WALL_FACE - jnp.maximum(jnp.abs(x), jnp.abs(down))
        return planar.paint(image, walls, (0.5, 0.5, 0.5), _TABLE)

    def _first_state(self, key: Array, policy: Policy) -> Table:
        still = jnp.zeros_like(policy.scale)
        return Table(
            still[0], still[0], still, Ball(still.at[0].set(-0.5).at[1].set(0.2), still, still[0])
        )

    def _advance(self, policy: Policy, table: Table) -> Table:
        speeds = joint_speeds(policy, table.steps[None] / self.episode_steps)
        energy = table.energy + _dot(speeds, speeds)
        return Table(table.steps + 1, energy, *advance(table.angles, table.ball, speeds))

    def _observe(self, policy: Policy, table: Table) -> Outcome:
        (x, down), position = planar.pixel_centres(_TABLE, planar.IMAGE_SIDE), table.ball.position
        ball = jnp.hypot(x - position[0], -down - position[1]) - BALL_RADIUS
        image = planar.paint(self.scenery(planar.IMAGE_SIDE), ball, (0, 0, 1), _TABLE)
        return Outcome(image, {"position": position, "reward": -table.energy})

    def _picture(self, policy: Policy, table: Table) -> Float[Array, "side side 3"]:
        """The observation, with the arm in it until the episode ends."""
        x, down = planar.pixel_centres(_TABLE, planar.IMAGE_SIDE)
        pixels = jnp.stack(jnp.broadcast_arrays(x, -down))
        plain = image = self._observe(policy, table).observation
        points = arm_points(table.angles[:, None, None])
        for link in range(len(LINK_LENGTHS)):
            gap = jnp.hypot(*_from_link(points, link, pixels)[1]) - LINK_HALF_WIDTH
            image = planar.paint(image, gap, (1, 1, 1), _TABLE)
        return jnp.where(table.steps == self.episode_steps, plain, image)
