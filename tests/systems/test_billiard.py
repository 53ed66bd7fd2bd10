import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.systems.billiard import (
    Ball,
    Policy,
    advance,
    arm_points,
    joint_speeds,
    meet_walls,
    move_arm,
)

UPRIGHT = jnp.zeros(2)


def ball_at(position, velocity=(0, 0), spin=0):
    return Ball(*(jnp.array(value, jnp.float32) for value in (position, velocity, spin)))


def after(steps, ball, speeds=(0, 0), angles=UPRIGHT):
    speeds = jnp.array(speeds, jnp.float32)
    return jax.lax.fori_loop(0, steps, lambda _, state: advance(*state, speeds), (angles, ball))


def test_a_free_ball_slows_geometrically():
    _, ball = after(60, ball_at((1, -1), (0, 1), spin=2))
    kept = (60 / 61) ** 60
    np.testing.assert_allclose([*ball.velocity, ball.spin], [0, kept, 2 * kept], atol=1e-5)
    np.testing.assert_allclose(ball.position, [1, -1 + (1 - kept)], atol=1e-5)


@pytest.mark.parametrize(
    ("along", "along_after", "spin"),
    [
        (0, 0, 0),
        (0.9, 0.6, -3),  # it grips, and leaves rolling at two thirds of its speed
        (6, 6 - 0.9 * 1.7, -15.3),  # it slides: friction is 0.9 of the normal impulse
    ],
)
def test_a_bounce_keeps_70_percent_and_friction_spins_the_ball(along, along_after, spin):
    ball = meet_walls(ball_at((0, -1.26), (along, -1)))
    np.testing.assert_allclose(np.hstack(ball), [0, -1.25, along_after, 0.7, spin], atol=1e-5)


def test_the_arm_is_where_its_angles_say():
    points = arm_points(jnp.radians(jnp.array([30.0, -120.0])))
    height = -1.5 + np.sqrt(3) / 2
    np.testing.assert_allclose(points, [[0, -1.5], [-0.5, height], [0.4, height]], atol=1e-6)


def test_joints_stop_at_their_limits_and_the_tip_at_a_wall():
    def turned(angles, speeds):
        return jax.lax.fori_loop(
            0, 300, lambda _, a: move_arm(a, jnp.array(speeds)), jnp.array(angles)
        )

    np.testing.assert_allclose(turned([0.0, 0.0], [0.0, 1.0]), [0, 0.9 * np.pi], atol=1e-6)
    np.testing.assert_allclose(turned([0.0, -2.5], [1.0, 0.0]), [0.4 * np.pi, -2.5], atol=1e-6)
    straight = turned([0.0, 0.0], [-1.0, 0.0])
    assert 0 <= np.arcsin(1.4 / 1.9) + straight[0] < 1 / 60


@pytest.mark.parametrize("reach", [0.6, 1.5])
def test_either_link_strikes_the_ball_at_its_own_speed_there_times_1_7(reach):
    _, ball = after(1, ball_at((-0.251, reach - 1.5)), speeds=(1, 0))
    np.testing.assert_allclose(ball.velocity, [-1.7 * reach, 0], atol=0.06)


def test_a_ball_that_reaches_a_hole_stays_there():
    sunk, later = (after(steps, ball_at((0.8, 0.8), (2, 2)))[1].position for steps in (30, 300))
    np.testing.assert_array_equal(sunk, later)
    assert 0.35 < np.hypot(*(1.5 - sunk)) < 0.4
    assert after(300, ball_at((0.8, -0.8), (2, -2)))[1].position[0] < 0.8  # no hole in that corner


def test_a_joints_speed_is_its_polynomial_clipped():
    weights = jnp.array([[0.1, -0.2, 0.3, 0.1, -0.4, 0.2], [2, 0, 0, 0, 0, 1]])
    found = joint_speeds(Policy(weights, jnp.array([0.5, 1.0])), jnp.array(0.6))
    np.testing.assert_allclose(found, [np.polyval(weights[0, ::-1], np.cos(1.2)), 1], atol=1e-6)


def test_no_policy_takes_the_ball_off_the_table_or_the_tip_through_a_wall(random):
    count = 2000
    policy = Policy(
        jnp.array(random.uniform(-5, 5, (2, 6, count))),
        jnp.array(random.uniform(0.05, 0.6, (2, count))),
    )
    still = jnp.zeros((2, count))

    def step(state, progress):
        angles, ball = advance(*state, joint_speeds(policy, progress))
        return (angles, ball), (ball.position, arm_points(angles)[2])

    start = still, Ball(still + jnp.array([[-0.5], [0.2]]), still, still[0])
    _, (balls, tips) = jax.lax.scan(step, start, jnp.arange(900) / 300)
    assert np.abs(balls).max() == pytest.approx(1.25, abs=1e-5)
    assert np.abs(tips).max() == pytest.approx(1.4, abs=1e-3)


def test_the_picture_shows_the_ball_the_holes_and_the_walls_but_no_arm():
    outcome = jx.Billiard().rollout(jax.random.key(0), Policy(jnp.zeros((2, 6)), jnp.ones(2)))
    np.testing.assert_allclose(outcome.measures["position"], [-0.5, 0.2], atol=1e-6)
    expected = {
        (27, 21): (0, 0, 1),
        (3, 3): (1, 0, 0),
        (3, 60): (1, 0, 0),
        (60, 3): (0, 0, 0),
        (32, 0): (0.5, 0.5, 0.5),
        (50, 32): (0, 0, 0),
    }
    for pixel, colour in expected.items():
        np.testing.assert_allclose(outcome.observation[pixel], colour, atol=1e-6)


def test_mutants_keep_their_bounds():
    edge = Policy(jnp.full((2, 6), -5.0), jnp.full(2, 0.05))
    mutants = jax.vmap(jx.Billiard().mutate, (0, None))(
        jax.random.split(jax.random.key(0), 50), edge
    )
    assert mutants.weights.max() > mutants.weights.min() == -5
    assert mutants.scale.max() > mutants.scale.min() == np.float32(0.05)
