import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import jaxplore as jx
from jaxplore.systems.brax import kuka, library
from jaxplore.systems.brax.policies import Sines


@library.tracing_physics()
def tip(angles):
    system = jx.Kuka().env.sys
    mjx = library.need("mujoco.mjx")
    data = mjx.make_data(system).replace(qpos=system.init_q.at[:7].set(jnp.array(angles)))
    return mjx.kinematics(system, data).site_xpos[0]


def pixel_of(camera, point):
    forward = np.subtract(camera.target, camera.eye)
    right = np.cross(forward, camera.up)
    axes = [axis / np.linalg.norm(axis) for axis in (np.cross(forward, right), right, forward)]
    down, across, depth = np.array(axes) @ np.subtract(point, camera.eye)
    return 32 + 32 * np.array([down, across]) / depth / np.tan(np.radians(camera.field / 2))


def middle(mask):
    return np.argwhere(mask).mean(axis=0) + 0.5


@pytest.mark.whole
def test_the_arms_tip_is_where_kinematics_by_hand_puts_it(random):
    quarter = np.pi / 2
    np.testing.assert_allclose(tip([0.0] * 7), [0, 0, 1.496], atol=1e-5)
    # Turned to +y, the upper arm level, the forearm up again, and the hand level.
    bent = tip([quarter, quarter, 0, quarter, 0, quarter, 0])
    np.testing.assert_allclose(bent, [0, 0.42 + 0.316, 0.36 + 0.4], atol=1e-5)

    heights = np.diff([0, 0.1575, 0.36, 0.5645, 0.78, 0.9645, 1.18, 1.261])
    axes = np.array([[0, 0, 1], [0, 1, 0], [0, 0, 1], [0, -1, 0], [0, 0, 1], [0, 1, 0], [0, 0, 1]])
    angles, point = random.uniform(-2, 2, 7), np.array([0, 0, 0.235])
    for height, axis, angle in list(zip(heights, axes, angles, strict=True))[::-1]:
        point = Rotation.from_rotvec(angle * axis).apply(point) + np.array([0, 0, height])
    np.testing.assert_allclose(tip(angles), point, atol=1e-5)


@pytest.mark.slow
def test_an_untouched_cube_stays_put_and_a_pushed_one_moves_and_is_drawn_where_it_is():
    system = jx.Kuka()
    weights = np.zeros((3, 7, 4), np.float32)
    weights[1, 0, 0] = -1  # swings past the cube
    weights[2, [1, 3, 5], 0] = 0.22, 0.55, 0.33  # reaches out, level with the table
    outcomes = jax.vmap(system.rollout)(jax.random.split(jax.random.key(0), 3), weights)
    positions = np.asarray(outcomes.measures["position"])
    np.testing.assert_allclose(positions[:2], [[0.7, 0], [0.7, 0]], atol=1e-4)
    assert 0.75 < positions[2, 0] < 0.9
    assert abs(positions[2, 1]) < 0.05
    # The arm has left its own pose for that of the picture.
    np.testing.assert_allclose(outcomes.observation[0], outcomes.observation[1], atol=0.01)
    for image, (x, y) in zip(outcomes.observation, positions, strict=True):
        red = image[..., 0] > image[..., 2] + 0.2
        np.testing.assert_allclose(middle(red), pixel_of(system.observer, (x, y, 0.075)), atol=0.7)


@pytest.mark.slow
def test_the_arm_follows_its_aim_at_one_radian_a_second():
    env = jx.Kuka().env

    @jax.jit
    @library.tracing_physics()
    def angles():
        def step(state, _):
            return env.step(state, jnp.eye(7)[0]), state.obs[0]

        return jax.lax.scan(step, env.reset(jax.random.key(0)), length=100)[1]

    turned = angles() - kuka.START[0]
    assert np.diff(turned).max() / 0.02 == pytest.approx(1, abs=0.05)
    assert turned[-1] == pytest.approx(1, abs=0.01)


@pytest.mark.whole
def test_ants_stop_at_the_edge_stay_above_the_ground_and_are_drawn_where_they_are():
    def picture_and_height(env, state):
        return jx.Ant().observer(env, state).at[0, 0, 2].set(state.pipeline_state.qpos[2] / 10)

    system, keys = (
        jx.Ant(observer=picture_and_height, torque=150.0),
        jax.random.split(jax.random.key(0), 40),
    )
    waves = jax.vmap(system.sample)(keys)
    waves = Sines(waves.amplitude.at[0].set(0), *waves[1:])
    outcomes = jax.device_get(jax.vmap(system.rollout)(keys, waves))
    positions, heights = outcomes.measures["position"], 10 * outcomes.observation[:, 0, 0, 2]
    assert outcomes.valid.all()
    assert np.abs(positions[0]).max() < 0.01
    assert 3 <= np.abs(positions).max() < 3.2
    assert heights.min() > 0.1
    for image, place, height in zip(outcomes.observation, positions, heights, strict=True):
        expected = pixel_of(jx.Ant().observer, (*place, height))
        assert image[*expected.astype(int), 0] > 0.7
        np.testing.assert_allclose(middle(image[..., 0] > 0.2), expected, atol=2.5)
