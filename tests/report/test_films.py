import numpy as np
import pytest
from PIL import Image, ImageSequence

import jaxplore as jx
from jaxplore.report import figures
from tests.commands import refusal, succeed


def frames(path):
    with Image.open(path) as film:
        return np.array([frame.convert("RGB") for frame in ImageSequence.Iterator(film)], int)


def explored(system, folder):
    options = "--preset=smoke", "--budget=20", "--quiet", "--no-report"
    succeed("run", system, "random", *options, "--out", folder)
    return jx.load(folder).discoveries


def assert_ends_as_found(film, observation):
    zoom = film.shape[1] // len(observation)
    assert np.abs(film[-1, ::zoom, ::zoom] - figures.coloured(observation[None])[0]).max() <= 8


@pytest.mark.parametrize("system", ["maze", "billiard"])
def test_a_robots_replay_moves_and_ends_in_its_observation(system, tmp_path, capsys):
    found = explored(system, tmp_path)
    row = np.abs(found["position"] - np.median(found["position"], axis=0)).sum(axis=1).argmax()
    succeed("replay", tmp_path, row, "--out", tmp_path / "a.gif")
    assert not capsys.readouterr().err
    film = frames(tmp_path / "a.gif")
    assert len(film) > 10
    assert_ends_as_found(film, found["observation"][row])
    assert "such as Lenia" in refusal(capsys, "replay", tmp_path, 0, "--size=9", "--out=b.gif")


def test_lenia_replays_as_found_or_longer_and_larger(tmp_path, capsys):
    found = explored("lenia", tmp_path)
    row = found["observation"].std(axis=(1, 2, 3)).argmax()
    replay = "replay", tmp_path, row, "--out"
    succeed(*replay, tmp_path / "a.gif")
    succeed(*replay, tmp_path / "b.gif", "--frames", 60, "--size", 64)
    same, varied = frames(tmp_path / "a.gif"), frames(tmp_path / "b.gif")
    assert_ends_as_found(same, found["observation"][row])
    assert len(same) <= 30 < len(varied)
    np.testing.assert_array_equal(varied[0, 64:192:4, 64:192:4], same[0, ::8, ::8])

    out = "--out", tmp_path / "c.gif"
    assert "exists" in refusal(capsys, *replay, tmp_path / "a.gif")
    assert "end in .gif" in refusal(capsys, *replay, tmp_path / "a.png")
    assert "id must be from 0 to 19, not 20" in refusal(capsys, "replay", tmp_path, 20, *out)
    assert "at least the run's, 32" in refusal(capsys, "replay", tmp_path, 0, *out, "--size=16")
    assert "2 to 100000" in refusal(capsys, "replay", tmp_path, 0, *out, "--frames=999999")
    assert not out[1].exists()
