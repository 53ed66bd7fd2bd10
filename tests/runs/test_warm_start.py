import dataclasses
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.cli import main
from jaxplore.runs.storage.steering import Steering
from tests.commands import load, succeed
from tests.toys import SIZES, Blobs, Needle, run, small_imgep

VAE = jx.VAE(**SIZES)
WORDS = "run tests.toys:Needle imgep-vae --preset smoke --quiet --no-report --budget 40"


def command(out, *words):
    return main([*WORDS.split(), "--out", str(out), *map(str, words)])


def weights(state):
    return jax.flatten_util.ravel_pytree(state.space.learner.params)[0]


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    out = tmp_path_factory.mktemp("warm") / "earlier"
    assert command(out, "--seed", 5) == 0
    Steering(stars={3: "a", 30: "b"}).write(out)
    return out


def test_a_systems_starts_come_first():
    starts = {"a": [0.25, 0.5], "n": [1, 3]}
    ranges = {"a": (0, 1), "n": jx.Integer(1, 3)}
    system = jx.Custom(lambda key, p: p["a"] * p["n"], ranges=ranges, starts=starts)
    archive = run(jx.RandomSearch(system, budget=4, batch_size=4))[0].archive
    assert archive.observation[:2, 0].tolist() == [0.25, 1.5]
    for wrong, cause in [
        (starts | {"a": [[0.25, 0.5]]}, "have 2 rows, but a has 1"),
        (starts | {"n": [1, 1.5]}, "n in row 2 of the starts must be a whole number"),
        ({"a": [0.5]}, "no column n"),
        ({"a": [], "n": []}, "must not be empty"),
    ]:
        with pytest.raises(jx.JaxploreError, match=cause):
            jx.Custom(lambda key, p: p["a"], ranges=ranges, starts=wrong)


def test_starts_keep_to_the_ranges_and_cannot_change_at_a_resume(tmp_path):
    def search(*starts):
        explorer = jx.RandomSearch(
            system, budget=3, batch_size=3, starts={"a": starts, "n": [7] * len(starts)}
        )
        return jx.run(explorer, tmp_path, progress=False, resume=True)

    system = jx.Custom(lambda key, p: p["a"] * jnp.ones(2), ranges={"a": (0, 1), "n": 7})
    with pytest.warns(UserWarning, match="1 of the 2 starts lay outside the ranges"):
        assert search(0.5, 4).params([0, 1])["a"].tolist() == [0.5, 1]
    assert search(0.5, 1).params()["n"].dtype == np.int32
    with pytest.raises(jx.JaxploreError, match="other starts"):
        search(0.5, 1, 1)
    with pytest.raises(jx.JaxploreError, match="use up the budget"):
        search(0.5, 1, 1, 1)


@pytest.mark.whole
@pytest.mark.parametrize("source", ["", "all.npz", "all.csv", "semicolons.csv"])
def test_the_starred_of_a_folder_or_an_export_are_tried_first(source, earlier, tmp_path):
    if source:
        assert main(["export", str(earlier), "--out", str(tmp_path / source)]) == 0
    path = tmp_path / source if source else earlier
    if source == "semicolons.csv":
        path.write_text(path.read_text().replace(",", ";"), "utf-8-sig", newline="\r\n")
    assert command(tmp_path / "next", "--start-from", path, "--starred") == 0
    wanted = load(earlier).params("starred")
    np.testing.assert_array_equal(load(tmp_path / "next").params([0, 1]), wanted)


@pytest.mark.whole
def test_a_run_goes_on_with_its_starts_when_their_source_is_gone(earlier, tmp_path):
    source = shutil.copytree(earlier, tmp_path / "source")
    warm = "--start-from", source, "--space-from", source, "--frozen"
    assert command(tmp_path / "next", *warm, "--budget", 60) == 0
    shutil.rmtree(source)
    succeed("resume", tmp_path / "next", "--budget", 60, "--no-report")
    before, after = load(earlier), load(tmp_path / "next")
    np.testing.assert_array_equal(after.params()[:40], before.params())
    np.testing.assert_array_equal(weights(after.state), weights(before.state))
    np.testing.assert_allclose(after.discoveries["code"][:40], before.discoveries["code"], 1e-4)


@pytest.mark.whole
def test_a_trained_space_may_go_on_learning(earlier):
    before = load(earlier)
    explorer = dataclasses.replace(before.explorer, space_from=before, starts=before.params([7]))
    np.testing.assert_array_equal(weights(explorer.init(jax.random.key(1))), weights(before.state))
    after = jx.run(explorer, progress=False)
    assert 0 < jnp.abs(weights(after.state) - weights(before.state)).max() < 0.1
    np.testing.assert_array_equal(after.params([0]), before.params([7]))


@pytest.mark.whole
def test_what_does_not_fit_is_refused_in_one_line(earlier, tmp_path, capsys):
    with pytest.raises(jx.JaxploreError, match=r"of shape \(2,\), but this system's have \(32, "):
        small_imgep(Blobs(), VAE, space_from=load(earlier))
    with pytest.raises(jx.JaxploreError, match="another kind or size"):
        small_imgep(Needle(), VAE, space_from=load(earlier))
    (tmp_path / "text.npz").write_text("no")
    for words, cause in [
        (f"lenia imgep-vae --space-from {earlier}", "trained on observations of shape (2,)"),
        (f"tests.toys:Needle holmes --space-from {earlier}", "needs the same space and sizes"),
        (f"maze random --start-from {earlier}", "the starts have no column hidden"),
        (f"tests.toys:Blobs random --start-from {earlier}", "not an array of shape (40, 2)"),
        (f"maze random --start-from {tmp_path}/text.npz", "is not an export of a run"),
        ("maze random --starred", "--starred chooses among"),
    ]:
        assert main(["run", *words.split(), "--preset", "smoke", "--out", f"{tmp_path}/x"]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line
        assert not (tmp_path / "x").exists()
