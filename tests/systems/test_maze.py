import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.systems.maze import WALLS, Policy, Robot, Walls, act, drive, laser, sense

POST = Walls.of(((300, 200, 300, 400),))  # its faces are at x = 293 and 307


def robot_at(x, y, degrees):
    angle = np.radians(degrees)
    return Robot(*jnp.array([x, y, np.cos(angle), np.sin(angle)], jnp.float32), jnp.zeros(2))


def driven(robot, left, right, walls=POST):
    return drive(walls, robot, jnp.float32(left), jnp.float32(right))


def clearance(points, walls):
    """Each point's distance to the nearest wall or border, in float64."""
    gaps = [np.minimum(points, 600 - points).min(axis=-1) - 9]
    for wall in np.reshape(walls, (-1, 2, 2)).astype(float):
        span = wall[1] - wall[0]
        share = np.clip((points - wall[0]) @ span / (span @ span), 0, 1)
        gaps.append(np.linalg.norm(points - wall[0] - share[..., None] * span, axis=-1) - 7)
    return np.min(gaps, axis=0)


@pytest.mark.parametrize(
    ("x", "y", "degrees", "distance"),
    [
        (250, 300, 0, 43),  # square on
        (350, 300, 180, 43),  # the other face
        (250, 300, 45, 43 * np.sqrt(2)),
        (250, 300, 180, 100),  # nothing in range
        (300, 150, 90, 43),  # end on, to the cap
        (304.2, 150, 90, 50 - 5.6),  # the cap, off centre: a 3-4-5 triangle
        (308, 150, 90, 100),  # alongside
        (250, 192, 0, 100),  # just past the cap
        (300, 450, 90, 100),  # away from the cap
        (50, 300, 180, 41),  # the border
    ],
)
def test_a_laser_measures_the_distance_worked_out_by_hand(x, y, degrees, distance):
    assert laser(POST, *robot_at(x, y, degrees)[:4]) == pytest.approx(distance, abs=1e-3)


def test_lasers_match_marching_along_the_ray(random):
    points = random.uniform(0, 600, (3000, 2))
    points = points[clearance(points, WALLS) > 10]
    angles = random.uniform(0, 2 * np.pi, len(points))
    rays, marched = np.stack([np.cos(angles), np.sin(angles)], axis=1), np.zeros(len(points))
    for _ in range(600):
        marched = np.minimum(marched + clearance(points + marched[:, None] * rays, WALLS), 100)
    found = laser(Walls.of(WALLS, 1), *jnp.array([*points.T, *rays.T], jnp.float32))
    assert 0.3 < np.mean(marched < 100) < 0.8
    np.testing.assert_allclose(found, marched, atol=0.02)


def test_the_inputs_are_the_left_middle_and_right_laser_and_the_bumpers():
    robot = robot_at(250, 300, -45)._replace(bumpers=jnp.array([0.0, 1.0]))
    np.testing.assert_allclose(sense(POST, robot), [43, 43 * np.sqrt(2), 100, 0, 1], atol=1e-3)


def test_the_policy_is_a_sigmoid_layer_then_five_times_tanh_clipped(random):
    hidden, output = 0.02 * random.normal(size=(5, 6)), random.normal(size=(2, 6)) * [[0.2], [9]]
    inputs = np.array([40, 100, 13, 0, 1.0])
    values = 1 / (1 + np.exp(-hidden @ np.append(inputs, 1)))
    expected = np.clip(5 * np.tanh(output @ np.append(values, 1)), -4, 4)
    found = act(Policy(jnp.array(hidden), jnp.array(output), jnp.array(1.0)), jnp.array(inputs))
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert abs(expected[0]) < abs(expected[1]) == 4


def test_unequal_wheels_follow_a_circle():
    # 0.1 rad and 3 units a step: a circle of radius 30, here about (100, 130).
    robot = jax.lax.fori_loop(0, 500, lambda _, robot: driven(robot, 2, 4), robot_at(100, 100, 0))
    expected = [100 + 30 * np.sin(50), 130 - 30 * np.cos(50), np.cos(50), np.sin(50)]
    np.testing.assert_allclose(robot[:4], expected, atol=2e-3)


def test_opposite_wheels_turn_on_the_spot():
    np.testing.assert_allclose(
        driven(robot_at(100, 100, 0), 4, -4)[:4],
        robot_at(100, 100, -np.degrees(0.4))[:4],
        atol=1e-6,
    )


@pytest.mark.parametrize(("degrees", "bumpers"), [(-40, [1, 0]), (40, [0, 1])])
def test_against_a_wall_the_robot_stays_turns_and_feels_it_on_that_side(degrees, bumpers):
    robot = driven(robot_at(282, 300, degrees), 3, 4)
    np.testing.assert_allclose(
        robot[:4], robot_at(282, 300, degrees + np.degrees(0.05))[:4], atol=1e-6
    )
    assert robot.bumpers.tolist() == bumpers
    assert not driven(robot, -4, -4).bumpers.any()


def test_the_wheels_stop_after_the_genes_share_of_the_episode():
    maze = jx.Maze(walls=[], start=(50, 300, 0), episode_steps=100)
    ahead = Policy(jnp.zeros((5, 6)), jnp.zeros((2, 6)).at[:, -1].set(5), jnp.array(0.75))
    outcome = maze.rollout(jax.random.key(0), ahead)
    np.testing.assert_allclose(outcome.measures["position"], [50 + 75 * 4, 300], atol=1e-3)

    inside = np.asarray(outcome.observation)[2:-2, 2:-2]
    assert inside.sum() / 3 == pytest.approx(np.pi * 3.2**2, rel=0.02)
    centre = np.average(
        np.mgrid[2:62, 2:62].reshape(2, -1) + 0.5, axis=1, weights=inside[..., 0].ravel()
    )
    np.testing.assert_allclose(centre * 600 / 64, [300, 350], atol=0.5)


def test_no_wheel_speeds_take_the_robot_into_a_wall(random):
    walls, count = Walls.of(WALLS, 1), 200
    start = jax.tree.map(lambda x: jnp.repeat(x[..., None], count, -1), robot_at(60, 450, 45))
    wheels = np.repeat(np.clip(random.normal(3, 3, (200, 2, count)), -4, 4), 10, axis=0)

    def step(robot, wheels):
        robot = drive(walls, robot, *wheels)
        return robot, jnp.stack([robot.x, robot.y], axis=-1)

    gaps = clearance(np.asarray(jax.lax.scan(step, start, jnp.array(wheels))[1], float), WALLS)
    assert 10 - 1e-3 < gaps.min() < 10.01


def test_no_policy_gets_out_of_a_users_closed_pen():
    pen = np.array([[200, 200, 400, 200], [400, 200, 300, 400], [300, 400, 200, 200]])
    maze, keys = jx.Maze(walls=pen, start=[300, 260, 0]), jax.random.split(jax.random.key(0), 300)
    assert hash(maze) == hash(jx.Maze(walls=pen.tolist(), start=(300, 260, 0)))
    ends = jax.jit(jax.vmap(lambda key: maze.rollout(key, maze.sample(key)).measures))(keys)
    x, y = np.asarray(ends["position"], float).T
    assert ((y > 200) & (y < 400 - 2 * np.abs(x - 300))).all()
    assert 10 - 1e-3 < clearance(np.stack([x, y], axis=1), pen).min() < 10.5


def test_a_mutation_touches_a_fifth_of_the_genes_and_keeps_their_bounds():
    edge = Policy(jnp.zeros((5, 6)), jnp.full((2, 6), 5.0), jnp.array(0.5))
    mutants = jax.vmap(jx.Maze().mutate, (0, None))(jax.random.split(jax.random.key(0), 1000), edge)
    assert np.mean(mutants.hidden != 0) == pytest.approx(0.2, abs=0.01)
    assert mutants.hidden[mutants.hidden != 0].std() == pytest.approx(0.05, rel=0.05)
    assert mutants.output.min() < mutants.output.max() == 5
    assert mutants.stop.max() > mutants.stop.min() == 0.5


@pytest.mark.usefixtures("unchecked")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"walls": [(1, 2, 3)]},
            r"a wall must be the finite numbers x1, y1, x2, y2, not \(1, 2, 3\)",
        ),
        ({"walls": [(1, 2, 3, np.nan)]}, "a wall must be the finite numbers"),
        ({"walls": (1, 2, 3, 4)}, "a wall must be the finite numbers"),
        ({"walls": None}, "walls must be rows of x1, y1, x2, y2"),
        ({"walls": [(0, 460, 100, 460)]}, r"\(60, 450\) is not clear of \(0, 460, 100, 460\)"),
        ({"start": (700, 50, 0)}, "start must lie inside the border"),
        ({"start": "here"}, "start must be the finite numbers x, y, heading"),
    ],
)
def test_a_bad_maze_is_refused_with_the_cause(arguments, message):
    with pytest.raises(jx.JaxploreError, match=message):
        jx.Maze(**arguments)


def test_the_reward_is_minus_the_energy_of_the_wheels_until_they_stop():
    maze, flat_out = jx.Maze(episode_steps=10), jnp.zeros((2, 6)).at[:, -1].set(5)
    outcome = maze.rollout(jax.random.key(0), Policy(jnp.zeros((5, 6)), flat_out, jnp.float32(0.5)))
    assert outcome.measures["reward"] == -5 * (4**2 + 4**2) == maze.fitnesses["reward"] / 2
