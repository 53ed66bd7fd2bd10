"""The maze of TAXONS (Paolo et al. 2020, arXiv 1909.05508): a two-wheeled robot among walls.

y points down. Angles rise from +x towards +y, and "left" is the side of rising angle. The mechanics
work with any trailing axes: see `Dynamics`.
"""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxplore.core import draws
from jaxplore.core.dynamics import SNAPSHOTS, Dynamics
from jaxplore.core.outcome import Outcome
from jaxplore.core.settings import JaxploreError, Validated, finite_numbers, setting
from jaxplore.core.system import System
from jaxplore.systems import planar

SIDE = 600
RADIUS = 10.0
LASER_RANGE = 100.0
_BORDER, _WALL = 9.0, 7.0  # half-widths
_TOP_SPEED = 4.0
_LASERS = np.deg2rad([45, 0, -45])
_SQUARE = (0, SIDE)

WALLS = (
    (175.5, 147, 175.5, 453),
    (175, 147, 0, 134),
    (175, 147, 392, 81),
    (0, 212, 104, 344),
    (175, 305, 459, 464),
    (264, 261, 600, 435),
    (320, 477, 216, 600),
)
_EDGES = ((0, 0, SIDE, 0), (SIDE, 0, SIDE, SIDE), (SIDE, SIDE, 0, SIDE), (0, SIDE, 0, 0))


class Walls(NamedTuple):
    """Segments with round ends, one along each array's first axis."""

    x: Array
    y: Array
    cos: Array
    sin: Array
    length: Array
    half_width: Array

    @staticmethod
    def of(segments: tuple, trailing_axes: int = 0) -> "Walls":
        """The walls of the border and of these segments."""
        x, y, far_x, far_y = np.array([*_EDGES, *segments], np.float64).T
        angle = np.arctan2(far_y - y, far_x - x)
        half_width = [_BORDER] * len(_EDGES) + [_WALL] * len(segments)
        columns = x, y, np.cos(angle), np.sin(angle), np.hypot(far_x - x, far_y - y), half_width
        return Walls(
            *jnp.array(np.array(columns), jnp.float32).reshape(6, -1, *[1] * trailing_axes)
        )

    def turned(self, x: Array, y: Array) -> tuple[Array, Array]:
        """A vector's parts along and across each wall."""
        return x * self.cos + y * self.sin, y * self.cos - x * self.sin

    def offset(self, x: Array, y: Array) -> tuple[Array, Array]:
        """A point, seen from the nearest point on the centre line of each wall, in its frame."""
        along, across = self.turned(x[None] - self.x, y[None] - self.y)
        return along - jnp.clip(along, 0, self.length), across

    def clearance(self, x: Array, y: Array) -> Array:
        """A point's distance to the nearest wall; negative inside one."""
        return jnp.min(jnp.hypot(*self.offset(x, y)) - self.half_width, axis=0)


class Robot(NamedTuple):
    x: Array
    y: Array
    cos: Array
    sin: Array
    """The heading's sine.

    With `cos` it is a unit vector, as on a CPU computing sines would cost more than the rest of a
    step.
    """
    bumpers: Array
    """The left and the right bumper: 1 if that side met a wall in the last step."""


class Episode(NamedTuple):
    """The state after some steps."""

    steps: Array
    energy: Array
    robot: Robot


class Policy(NamedTuple):
    """A 5-5-2 network from lasers and bumpers to wheels. Each row ends in its bias."""

    hidden: Array
    output: Array
    stop: Array
    """The share of the episode after which the wheels stop."""


def laser(walls: Walls, x: Array, y: Array, cos: Array, sin: Array) -> Array:
    """The distance from a point outside the walls to the first one ahead, up to `LASER_RANGE`."""
    along, across = walls.turned(x[None] - walls.x, y[None] - walls.y)
    d_along, d_across = walls.turned(cos[None], sin[None])
    # Where the ray enters the endless strip that holds the wall; here, if it starts within it.
    gap, closing = jnp.abs(across) - walls.half_width, jnp.where(across > 0, -d_across, d_across)
    to_strip = jnp.maximum(gap, 0) / jnp.maximum(closing, 1e-6)
    entry = along + to_strip * d_along
    nearest = jnp.clip(entry, 0, walls.length)
    # If that is past an end of the wall, the ray can only meet the round cap of that end.
    ahead = (nearest - along) * d_along - across * d_across
    half_chord_squared = (
        walls.half_width**2 - ((nearest - along) * d_across + across * d_along) ** 2
    )
    to_cap = ahead - jnp.sqrt(jnp.maximum(half_chord_squared, 0))
    to_cap = jnp.where((half_chord_squared >= 0) & (ahead > 0), to_cap, LASER_RANGE)
    return jnp.minimum(_least(jnp.where(entry == nearest, to_strip, to_cap)), LASER_RANGE)


def sense(walls: Walls, robot: Robot) -> Float[Array, "5 ..."]:
    """Lasers from the centre at +45°, 0° and −45°, then the left and the right bumper."""

    def ray(turn_cos: Array, turn_sin: Array) -> Array:
        cos = robot.cos * turn_cos - robot.sin * turn_sin
        return laser(walls, robot.x, robot.y, cos, robot.sin * turn_cos + robot.cos * turn_sin)

    # One batch: with more than eight kernels ready at once, XLA hands some to other threads, and
    # waking those costs twice as much as the whole step.
    lasers = jax.vmap(ray)(*jnp.array([np.cos(_LASERS), np.sin(_LASERS)], jnp.float32))
    return jnp.concatenate([lasers, robot.bumpers])


def act(policy: Policy, inputs: Float[Array, "5 ..."]) -> Float[Array, "2 ..."]:
    """The speeds of the left and the right wheel."""

    def layer(weights: Array, values: Array) -> Array:
        return sum((weights[:, i] * value[None] for i, value in enumerate(values)), weights[:, -1])

    hidden = jax.nn.sigmoid(layer(policy.hidden, inputs))
    return jnp.clip(5 * jnp.tanh(layer(policy.output, hidden)), -_TOP_SPEED, _TOP_SPEED)


def drive(walls: Walls, robot: Robot, left: Array, right: Array) -> Robot:
    """Follow the arc of the wheels. Against a wall, the robot keeps its place and still turns.

    A step is shorter than the robot's radius, so it cannot pass through a wall.
    """
    half_turn = (right - left) / (4 * RADIUS)
    square = half_turn**2  # at most 0.04, where these series are exact in float32
    sinc = 1 - square / 6 * (1 - square / 20 * (1 - square / 42))
    turn_cos, turn_sin = 1 - square / 2 * (1 - square / 12 * (1 - square / 30)), sinc * half_turn

    def turned(cos: Array, sin: Array) -> tuple[Array, Array]:
        return cos * turn_cos - sin * turn_sin, sin * turn_cos + cos * turn_sin

    chord_cos, chord_sin = turned(robot.cos, robot.sin)
    chord = (left + right) / 2 * sinc
    x, y = robot.x + chord * chord_cos, robot.y + chord * chord_sin
    cos, sin = turned(chord_cos, chord_sin)
    unit = (3 - cos**2 - sin**2) / 2  # a Newton step, against the drift of rounding

    along, across = walls.offset(x, y)
    touches = along**2 + across**2 < (RADIUS + walls.half_width) ** 2
    heading_along, heading_across = walls.turned(cos[None], sin[None])
    leftness = heading_across * along - heading_along * across
    bumpers = jnp.stack(
        [_least(jnp.where(touches, side, 1)) <= 0 for side in (-leftness, leftness)]
    )
    blocked = bumpers[0] | bumpers[1]
    x, y = jnp.where(blocked, robot.x, x), jnp.where(blocked, robot.y, y)
    return Robot(x, y, unit * cos, unit * sin, bumpers.astype(jnp.float32))


@dataclasses.dataclass(frozen=True)
class Maze(Validated, System):
    """A robot of radius 10 in a walled square of side 600, steered by a small network.

    The observation is a 64×64 picture of the end, and the measure `position` is the robot's (x, y).
    The measure `reward` is minus the energy: the sum of the wheels' squared speeds over all steps.

    Attributes:
        walls: rows of `x1, y1, x2, y2`, each a wall 14 wide. The border is always there.
        start: the robot's x, y, and heading in degrees from +x towards +y.

    Examples:
        >>> maze = jx.Maze(walls=[(300, 0, 300, 450)], start=(60, 60, 90))
    """

    walls: Any = WALLS
    start: Any = (60, 450, 45)
    episode_steps: int = setting(2000, "steps in an episode", low=1)
    snapshots: int = setting(0, SNAPSHOTS)

    spec = planar.SpecOverTime()
    position_bounds = (_SQUARE, _SQUARE)
    """The bounds of x and of y, within which coverage is counted."""
    view = (0, SIDE, SIDE, 0)
    """The left, right, bottom and top of a picture."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not np.iterable(self.walls):
            raise JaxploreError(f"walls must be rows of x1, y1, x2, y2, not {self.walls!r}")
        # As tuples, whatever they came as, so that the maze can be hashed.
        walls = tuple(finite_numbers("a wall", "x1, y1, x2, y2", wall) for wall in self.walls)
        object.__setattr__(self, "walls", walls)
        object.__setattr__(self, "start", finite_numbers("start", "x, y, heading", self.start))
        _check_start(np.array(self.start[:2]), walls)

    def sample(self, key: PRNGKeyArray) -> Policy:
        weight_key, stop_key = jax.random.split(key)
        weights = jnp.clip(draws.normal(weight_key, 7, 6), -planar.MAX_WEIGHT, planar.MAX_WEIGHT)
        return Policy(weights[:5], weights[5:], 0.5 + draws.uniform(stop_key) / 2)

    def mutate(self, key: PRNGKeyArray, params: Policy) -> Policy:
        """Add Gaussian noise to each gene with probability 0.2."""
        noise_key, coin_key = jax.random.split(key)
        touched = draws.uniform(coin_key, 43) < 0.2
        noise = jnp.where(touched, planar.MUTATION_NOISE * draws.normal(noise_key, 43), 0)
        weights = jnp.concatenate([params.hidden, params.output]) + noise[:-1].reshape(7, 6)
        return self.clipped(Policy(weights[:5], weights[5:], params.stop + noise[-1]))

    def clipped(self, params: Policy) -> Policy:
        hidden, output = (jnp.clip(w, -planar.MAX_WEIGHT, planar.MAX_WEIGHT) for w in params[:2])
        return Policy(hidden, output, jnp.clip(params.stop, 0.5, 1))

    @property
    def fitnesses(self) -> dict[str, float]:
        return {"reward": -2 * _TOP_SPEED**2 * self.episode_steps}

    @functools.cached_property
    def dynamics(self) -> Dynamics:
        functions = self._first_state, self._advance, self._observe
        return Dynamics(
            *functions, self.episode_steps, population_last=True, snapshots=self.snapshots
        )

    def scenery(self, side: int) -> Float[Array, "side side 3"]:
        """The empty maze, white on black."""
        distance = Walls.of(self.walls, 2).clearance(*planar.pixel_centres(_SQUARE, side))
        return planar.paint(jnp.zeros((side, side, 3), jnp.float32), distance, (1, 1, 1), _SQUARE)

    def _first_state(self, key: Array, policy: Policy) -> Episode:
        x, y, heading = self.start[0], self.start[1], math.radians(self.start[2])
        zero = jnp.zeros_like(policy.stop)
        pose = (zero + value for value in (x, y, math.cos(heading), math.sin(heading)))
        return Episode(zero, zero, Robot._make([*pose, jnp.stack([zero, zero])]))

    def _advance(self, policy: Policy, state: Episode) -> Episode:
        (number, energy, robot), walls = state, Walls.of(self.walls, policy.stop.ndim)
        moving = number < policy.stop * self.episode_steps
        wheels = jnp.where(moving[None], act(policy, sense(walls, robot)), 0)
        energy += wheels[0] ** 2 + wheels[1] ** 2
        return Episode(number + 1, energy, drive(walls, robot, *wheels))

    def _observe(self, policy: Policy, state: Episode) -> Outcome:
        position = jnp.stack([state.robot.x, state.robot.y])
        x, y = planar.pixel_centres(_SQUARE, planar.IMAGE_SIDE)
        # The robot is drawn at three times its size, or it would be a single pixel.
        robot = jnp.hypot(x - position[0], y - position[1]) - 3 * RADIUS
        image = planar.paint(self.scenery(planar.IMAGE_SIDE), robot, (1, 1, 1), _SQUARE)
        return Outcome(image, {"position": position, "reward": -state.energy})


def _least(by_wall: Array) -> Array:
    """`min(axis=0)`, written out because XLA does not spread that over a CPU's vector lanes."""
    return functools.reduce(jnp.minimum, list(by_wall))


def _check_start(place: np.ndarray, walls: tuple[tuple[float, ...], ...]) -> None:
    def written(numbers: np.ndarray) -> str:
        return "(" + ", ".join(f"{number:g}" for number in numbers) + ")"

    margin = _BORDER + RADIUS
    if not margin <= place.min() <= place.max() <= SIDE - margin:
        raise JaxploreError(
            f"start must lie inside the border, from {margin:g} to {SIDE - margin:g}, "
            f"not at {written(place)}"
        )
    for wall in map(np.array, walls):
        offset, span = place - wall[:2], wall[2:] - wall[:2]
        share = np.clip(offset @ span / max(span @ span, 1e-9), 0, 1)
        if np.linalg.norm(offset - share * span) < _WALL + RADIUS:
            raise JaxploreError(
                f"start must leave the robot room, "
                f"but {written(place)} is not clear of {written(wall)}"
            )
