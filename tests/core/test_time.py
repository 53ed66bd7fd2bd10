"""Videos and trajectories as observations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import jaxplore as jx
from jaxplore.report import figures, reconstructions
from jaxplore.systems.lenia.torus import centre_of_mass, wrap
from tests.systems.lenia.hunt.found import FOUND
from tests.toys import SIZES, small_autoencoder, small_holmes, small_imgep

KEY, TIME = jax.random.key(0), np.linspace(0, 6, 20, dtype="f4")


def swings(key, x):
    return 1000 * jnp.stack([jnp.sin(x[0] * TIME), -x[1] * TIME], axis=1)


def waves(key, x):
    ripples = 50 * jnp.sin(x[0] * TIME[None, :, None] + x[1] * TIME[:3, None, None])
    return jnp.broadcast_to(ripples, (3, 20, 16))


SYSTEMS = {
    kind: jx.Custom(rollout, low=[0, 0], high=[1, 1], observation=kind)
    for kind, rollout in (("trajectory", swings), ("video", waves))
}
SPACES = {"vae": jx.VAE(**SIZES), "holmes": small_holmes(), "autoencoder": small_autoencoder()}


@pytest.mark.parametrize("kind", SYSTEMS)
@pytest.mark.parametrize(
    "space",
    [
        pytest.param("vae", marks=pytest.mark.whole),
        pytest.param("holmes", marks=pytest.mark.slow),
        pytest.param("autoencoder", marks=pytest.mark.whole),
    ],
)
def test_they_are_stored_whole_learned_and_shown(kind, space, tmp_path):
    losses, system = [], SYSTEMS[kind]
    explorer = small_imgep(system, SPACES[space], random_rollouts=120)
    run = jx.run(
        explorer, tmp_path / "run", callback=lambda _, __, info: losses.append(info.training.loss)
    )
    stored = jx.load(tmp_path / "run").discoveries
    wanted = jax.vmap(lambda x: system.rollout(KEY, x).observation)(stored["params"])
    np.testing.assert_allclose(stored["observation"], wanted, atol=0.01)
    assert stored["observation"].min() < -40
    assert 0 < losses[-1] < losses[1]
    assert len(reconstructions(run.explorer, run.state, 2).axes[0].images) == 4
    page = run.report(tmp_path / "report.html").read_text("utf-8")
    assert ('"films":[]' in page) == (kind == "trajectory")
    if kind == "video":
        assert Image.open(run.animate(5, tmp_path / "one.gif")).n_frames == 3


def test_a_matrix_is_an_image_unless_it_is_declared_a_trajectory():
    shapes = [
        jx.Custom(swings, low=[0, 0], high=[1, 1], **declared).spec.shape
        for declared in ({}, {"observation": "trajectory"}, {"spec": jx.Spec((20, 2))})
    ]
    assert shapes == [(20, 2, 1), (20, 2), (20, 2)]
    assert SYSTEMS["video"].spec == jx.Spec((3, 20, 16, 1))
    of_a_pair = {"rollout": lambda key, x: x, "low": [0, 0], "high": [1, 1]}
    assert jx.Custom(**of_a_pair, observation="trajectory").spec.shape == (2, 1)
    with pytest.raises(jx.JaxploreError, match=r"of shape \(2,\) is no video"):
        jx.Custom(**of_a_pair, observation="video")


@pytest.mark.parametrize(("shape", "is_packed"), [((2,), False), ((4, 4), True)])
def test_a_stepped_system_is_observed_at_even_times_and_measured_at_the_last(shape, is_packed):
    steps = {"start": lambda key, x: jnp.zeros(shape), "advance": lambda x, state: state + x}
    steps["observe"] = lambda x, state: jx.Outcome(state, {"level": state.max()})
    system = jx.Custom(**steps, steps=6, snapshots=3, low=0, high=0.1)
    outcome = system.rollout(KEY, jnp.float32(0.1))
    np.testing.assert_allclose(outcome.observation.reshape(3, -1)[:, 0], [0.2, 0.4, 0.6], 1e-6)
    assert (outcome.measures["level"], system.spec.is_packed) == (pytest.approx(0.6), is_packed)
    with pytest.raises(jx.JaxploreError, match="snapshots must be a whole number from 0 to 6"):
        jx.Custom(**steps, steps=6, snapshots=7, low=0, high=0.1)


@pytest.mark.whole
@pytest.mark.parametrize("robot", [jx.Maze, jx.Billiard])
def test_a_robots_video_ends_in_its_picture(robot):
    params = jax.vmap(robot().sample)(keys := jax.random.split(KEY, 3))
    video, last = (
        jax.jit(jax.vmap(robot(episode_steps=40, snapshots=n).rollout))(keys, params)
        for n in (4, 0)
    )
    assert video.observation.shape == (3, *robot(episode_steps=40, snapshots=4).spec.shape)
    np.testing.assert_allclose(video.observation[:, -1], last.observation, atol=1e-3)


def test_lenias_video_ends_in_the_middle_and_still_shows_a_glider_move():
    system = jx.Lenia(size=96, frames=41, start_from=[FOUND["glider"]], snapshots=4)
    params = jax.tree.map(lambda rows: jnp.asarray(rows[0]), system.starts)
    video = jax.jit(system.rollout)(KEY, params).observation[..., 0]
    gaps = [np.linalg.norm(wrap(centre_of_mass(frame) - 48, 96)) for frame in video]
    assert gaps[-1] < 1 < gaps[2] < gaps[1] < gaps[0]


def test_a_video_is_shown_as_four_frames_and_a_trajectory_as_curves():
    video = np.arange(7.0)[None, :, None, None, None] * np.ones((1, 7, 4, 4, 1))
    assert figures.as_images(video - 3)[0, ::4, ::4, 0].tolist() == [[0, 85], [170, 255]]
    (rising,) = figures.as_images(np.linspace(-1, 1, 9)[None, :, None])
    rows = rising[:, [5, 120], 0].argmax(axis=0)
    assert rows[0] > 110 > 20 > rows[1]
