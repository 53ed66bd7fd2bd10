import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.systems.brax import MLP, library

PUCK = """<mujoco><option timestep="0.1"/><worldbody><body name="puck">
<joint name="x" type="slide" axis="1 0 0"/><geom size="0.1" mass="1"/>
</body></worldbody><actuator><motor joint="x"/></actuator></mujoco>"""


@dataclasses.dataclass(frozen=True)
class Push:
    """A constant force."""

    def sample(self, key, senses, actions):
        return jax.random.normal(key, (actions,), jnp.float32)

    def mutate(self, key, params):
        return params

    def act(self, params, sensed, seconds, progress):
        return params


@pytest.fixture(scope="module")
def env():
    """A puck of 1 kg on a rail, whose episode ends past x = 1."""
    envs = library.need("brax.envs")

    class Puck(envs.PipelineEnv):
        def reset(self, rng):
            physics = self.pipeline_init(jnp.zeros(1), jnp.zeros(1))
            return envs.State(physics, physics.qpos, *jnp.zeros(2))

        def step(self, state, action):
            physics = self.pipeline_step(state.pipeline_state, action)
            done = (physics.qpos[0] > 1).astype(jnp.float32)
            return state.replace(pipeline_state=physics, obs=physics.qpos, done=done)

    with library.quietly():
        return Puck(library.need("brax.io.mjcf").loads(PUCK))


def speed(env, state):
    return state.pipeline_state.qvel


def pushed(env, *forces):
    system = jx.Brax(env, Push(), speed, episode_steps=10)
    keys = jax.random.split(jax.random.key(0), len(forces))
    return jax.vmap(system.rollout)(keys, jnp.array(forces)[:, None])


def test_an_ended_episode_keeps_its_last_state_while_others_go_on(env):
    # After n steps of 0.1 s, v = 0.1 n F and x = 0.005 n (n + 1) F. At F = 12, x passes 1 at n = 4.
    outcomes = pushed(env, 12.0, 1.0)
    np.testing.assert_allclose(outcomes.measures["position"], [[1.2, 0], [0.55, 0]], atol=1e-5)
    np.testing.assert_allclose(outcomes.observation, [[4.8], [1.0]], atol=1e-5)
    assert outcomes.valid.all()


def test_a_diverged_simulation_is_invalid(env):
    assert pushed(env, 1.0, 1e6, -1e6, np.nan).valid.tolist() == [True, False, False, False]


def test_a_network_explores_and_the_default_camera_sees_the_body(env):
    explorer = jx.RandomSearch(jx.Brax(env, MLP(), episode_steps=3), budget=4, batch_size=4)
    state, info = jax.jit(explorer.step)(jax.random.key(0), explorer.init(jax.random.key(1)))
    assert info.stored == 4
    assert state.archive.observation[0, 32, 32].min() > 100 > state.archive.observation[0, 0].max()


@pytest.mark.usefixtures("unchecked")
def test_what_cannot_be_a_system_is_refused_with_the_reason(env):
    wrappers = library.need("brax.envs").training
    for arguments, words in [
        ({"environment": "cheetah"}, "environment must be one of ant, .*halfcheetah"),
        ({"environment": "swimmer"}, "Brax cannot run swimmer on MJX"),
        ({"environment": "fast"}, "must have physics"),
        ({"environment": 3}, "a name or a brax.envs.Env"),
        ({"environment": wrappers.AutoResetWrapper(env)}, "auto_reset=False"),
        ({"environment": wrappers.VmapWrapper(env, 4)}, "without batch_size"),
        ({"policy": MLP}, "policy must be"),
        ({"body": "torso"}, "body must be one of puck"),
        ({"position_bounds": (0, 1)}, r"must be \(\(x_low"),
        ({"episode_steps": 0}, "episode_steps must be"),
    ]:
        with pytest.raises(jx.JaxploreError, match=words):
            jx.Brax(**{"environment": env} | arguments)


def test_mujocos_warning_about_an_old_model_leaves_no_trace(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    library.environment.__wrapped__("halfcheetah")
    assert (*capfd.readouterr(), *tmp_path.iterdir()) == ("", "")


@pytest.mark.whole
def test_the_example_runs_another_environment_and_brax_says_nothing(tmp_path):
    script = (Path(__file__).parents[3] / "examples" / "brax_taxons.py").read_text()
    (tmp_path / "mine.py").write_text(script.replace('= "halfcheetah"', '= "reacher"'))
    done = subprocess.run(
        [sys.executable, "mine.py", "--preset", "smoke", "--quiet", "--no-report", "--out", "run"],
        cwd=tmp_path,
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("200 rollouts")
    assert "reacher" in next((tmp_path / "run").glob("settings.*")).read_text()
    assert (tmp_path / "run" / "gallery.png").exists()


def test_an_observers_dict_becomes_a_vector_in_the_order_of_its_keys(env):
    def both(env, state):
        return {"speed": state.pipeline_state.qvel, "place": state.obs}

    system = jx.Brax(env, Push(), both, episode_steps=10)
    outcome = system.rollout(jax.random.key(0), jnp.ones(1))
    np.testing.assert_allclose(outcome.observation, [0.55, 1], atol=1e-5)


def test_the_policys_clock_counts_repeated_actions_and_a_path_follows_the_body(env):
    class Clock(Push):
        def act(self, params, sensed, seconds, progress):
            return params * seconds

    repeated = library.need("brax.envs").training.EpisodeWrapper(env, 100, action_repeat=3)
    system, key = jx.Brax(repeated, Clock(), speed, episode_steps=2), jax.random.key(0)
    # No force for 0.3 s, and then 0.3 N for as long.
    np.testing.assert_allclose(system.rollout(key, jnp.ones(1)).observation, [0.09], rtol=1e-5)
    path = jx.Brax(env, Push(), speed, episode_steps=10).path(key, jnp.ones(1), 3)
    np.testing.assert_allclose(path, [[0, 0], [0.15, 0], [0.55, 0]], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "body"), [("reacher", "body1"), ("pusher", "r_wrist_roll_link"), ("hopper", "torso")]
)
def test_the_measured_body_is_one_that_can_move(name, body):
    system = jx.Brax(name)
    assert system.env.sys.link_names[system._measured_body] == body
