"""No work is lost or mixed when something goes wrong around a run."""

import contextlib
import csv
import itertools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.cli import Experiment
from jaxplore.runs.running import by_name, runner
from jaxplore.runs.running.failures import InvalidStreak
from jaxplore.runs.storage import folder
from jaxplore.runs.storage.steering import Steering
from tests.commands import NEEDLE, contents, load, refusal, succeed
from tests.toys import Needle

SIMULATOR = """
import itertools, os, jax, numpy as np, jaxplore as jx

calls = itertools.count(1)

def simulate(params):
    call = next(calls)
    if call == int(os.environ.get("RAISE_AT", 0)):
        raise ValueError("the solver diverged")
    return np.float32(params) * (np.nan if call > int(os.environ.get("NAN_AFTER", 10**9)) else 1)

def rollout(key, params):
    return jax.pure_callback(simulate, params, params, vmap_method="sequential")

system = jx.Custom(rollout, low=[0, 0], high=[1, 1])
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Five steps, with a save after each."""
    path = tmp_path_factory.mktemp("original")
    succeed(*NEEDLE, "--budget", 100, "--random-rollouts", 20, "--save-every", 0, "--out", path)
    return path


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


@pytest.fixture
def simulated(tmp_path, monkeypatch):
    """The words that run the simulator. The devices share its batch evenly."""
    (tmp_path / "simulator.py").write_text(SIMULATOR)
    monkeypatch.chdir(tmp_path)
    quietly = "--batch-size=60", "--quiet", "--no-report"
    return "run", "simulator.py:system", "random", *quietly, "--out", "a run"


def test_a_run_whose_folder_is_moved_stops_and_leaves_both_folders_whole(
    original, tmp_path, monkeypatch, capsys
):
    out, old = tmp_path / "exp", tmp_path / "exp-old"

    def metrics(explorer, number, *rest, real=runner._metrics):
        if number == 2:
            out.rename(old)
            shutil.copytree(original, out)
        return real(explorer, number, *rest)

    monkeypatch.setattr(runner, "_metrics", metrics)
    assert "was moved" in refusal(capsys, *NEEDLE, "--save-every", 0, "--out", out)
    assert contents(out) == contents(original)
    assert load(old).state.step == 2


@pytest.mark.whole
def test_a_users_error_is_shown_and_the_printed_command_goes_on(
    simulated, monkeypatch, capfd, caplog
):
    """The run keeps to one device, as any other would wait for the failed one for ever."""
    monkeypatch.setenv("RAISE_AT", "1801")
    succeed(*simulated, "--budget", 1980, status=2)
    said = capfd.readouterr().err.splitlines()
    assert "rollouts 1,801 to 1,860" in said[-2]
    assert said[-2].endswith("are saved: ValueError: the solver diverged")
    assert 'simulator.py", line 9, in simulate' in caplog.text  # which JAX logs
    before = load("a run").discoveries["observation"]
    assert 0 < len(before) <= 1800

    monkeypatch.delenv("RAISE_AT")
    pasted = said[-1].removeprefix("to go on: ") + " --quiet --no-report"
    subprocess.run(pasted, shell=True, cwd=tempfile.gettempdir(), check=True)
    after = load("a run").discoveries
    assert len(after["step"]) == 1980
    np.testing.assert_array_equal(after["observation"][: len(before)], before)


@pytest.mark.parametrize("place", ["rollout", "encoder"])
@pytest.mark.parametrize("kind", ["pure", "debug"])
def test_a_callback_that_fails_on_one_individual_leaves_no_device_waiting(kind, place, mesh):
    calls = itertools.count()

    def broken(x):
        if next(calls) == 4:
            raise ValueError("no simulator")
        return x

    def calling(x):
        if kind == "pure":
            return jax.pure_callback(broken, x, x, vmap_method="sequential")
        jax.debug.callback(broken, x)
        return x

    in_rollout, in_encoder = (calling, jnp.sin) if place == "rollout" else (jnp.sin, calling)
    system = jx.Custom(lambda key, x: in_rollout(x), low=[0, 0], high=[1, 1])
    explorer = jx.IMGEP(system, jx.Fixed(in_encoder), budget=12, batch_size=6, mesh=mesh)
    with pytest.raises(jax.errors.JaxRuntimeError, match="no simulator"):
        jx.run(explorer, progress=False)


def test_a_failing_step_costs_a_twentieth_of_the_work_and_the_run_ends_the_same(
    tmp_path, monkeypatch, capsys
):
    now, words = [0.0], [*NEEDLE, "--budget", 2000]

    def metrics(explorer, number, *rest, real=runner._metrics):
        now[0] += 0.1
        if number == 90:
            raise RuntimeError("out of memory")
        return real(explorer, number, *rest)

    succeed(*words, "--out", tmp_path / "whole")
    with monkeypatch.context() as patch:
        patch.setattr(runner, "_metrics", metrics)
        patch.setattr(
            "jaxplore.runs.running.checkpoints.time",
            type("Clock", (), {"perf_counter": lambda: now[0]}),
        )
        succeed(*words, "--out", tmp_path / "broken", status=2)
    assert "RuntimeError: out of memory" in capsys.readouterr().err
    assert 0.95 * 90 <= load(tmp_path / "broken").state.step <= 90
    succeed("resume", tmp_path / "broken", "--quiet", "--no-report")
    chex.assert_trees_all_equal(load(tmp_path / "broken")[1:], load(tmp_path / "whole")[1:])


def test_a_run_whose_rollouts_all_turn_invalid_saves_and_stops(simulated, monkeypatch, capsys):
    monkeypatch.setenv("NAN_AFTER", "600")
    line = refusal(capsys, *simulated, "--budget", 5000)
    assert "the last 540 rollouts were all invalid" in line
    summary = json.loads(Path("a run/summary.json").read_text())
    assert (summary["rollouts"], summary["discoveries"], summary["finished"]) == (1140, 600, False)


def test_a_system_whose_valid_rollouts_were_always_rare_is_given_longer():
    streak = InvalidStreak(rollouts=1000, valid=10)
    streak.add(1900, invalid=1900)
    assert not streak.is_hopeless(10**6)
    streak.add(100, invalid=100)
    assert streak.is_hopeless(10**6)


def test_images_that_leave_the_unit_range_later_are_counted_with_the_cause(tmp_path, capsys):
    def build(experiment):
        def rollout(key, x):
            return jnp.full((4, 4), x)

        system = jx.Custom(rollout, jax.random.uniform, lambda key, x: x + 100)
        return jx.IMGEP(system, jx.Parameters(), budget=60, batch_size=20, random_rollouts=20)

    succeed(*NEEDLE, "--out", tmp_path, build=build)
    assert (
        "40 rollouts were invalid: rollout gave an image with values from 100"
        in capsys.readouterr().err
    )


def cut(path):
    os.truncate(path, path.stat().st_size - 10)


SECOND, LAST = "saves/0000000002", "saves/0000000005"
DAMAGES = {
    "discoveries": (f"{SECOND}/discoveries-0000000020.npz", cut, "the ids 20 to 39 are lost"),
    "a save": (SECOND, shutil.rmtree, "the ids 20 to 39 are lost"),
    "a note": (f"{SECOND}/save.json", os.unlink, "no discovery is lost"),
    "the record": ("run.json", os.unlink, "run.json is missing"),
    "the last save": (LAST, shutil.rmtree, "80 discoveries, but its summary.json has 100"),
    "an empty file": (f"{LAST}/state/commit_success.txt", os.unlink, ""),
}


@pytest.mark.parametrize("flags", [[], ["--last-good"]])
@pytest.mark.parametrize("name", DAMAGES)
def test_every_intact_row_of_a_damaged_run_is_exported(name, flags, run, original, capsys):
    path, damage, words = DAMAGES[name]
    damage(run / path)
    succeed("export", run, "--out", run / "left.npz", *flags)
    said = capsys.readouterr().err
    assert words in said
    assert len(said.splitlines()) == bool(words)

    lost = range(20, 40) if "20 to 39" in words else range(80, 100) if path == LAST else []
    ids, whole = np.setdiff1d(range(100), lost), load(original).discoveries
    with np.load(run / "left.npz") as left:
        np.testing.assert_array_equal(left["id"], ids)
        for column in whole.keys() - {"founder", "depth"}:
            np.testing.assert_array_equal(left[column], whole[column][ids])
        orphans = np.isin(left["parent"], lost)
        assert orphans.any() == ("20 to 39" in words)
        assert (left["founder"][orphans] == -1).all()
        known = left["founder"] >= 0
        np.testing.assert_array_equal(left["depth"][known], whole["depth"][ids][known])


def test_rows_that_are_newer_than_the_last_whole_state_are_exported_without_codes(run):
    shutil.rmtree(run / LAST / "state")
    succeed("export", run, "--last-good", "--out", run / "left.npz")
    with np.load(run / "left.npz") as left:
        assert left["leaf"].tolist() == 80 * [0] + 20 * [-1]


def test_a_setting_that_was_edited_in_the_record_is_not_taken_up(run, original, capsys):
    record = json.loads((run / "run.json").read_text())
    record["settings"]["random_rollouts"] = 200
    (run / "run.json").write_text(json.dumps(record))
    assert "undo that edit" in refusal(capsys, "resume", run, "--budget", 120)
    succeed("resume", run, "--budget", 120, "--last-good", "--quiet", "--no-report")
    assert "saved with random_rollouts 20, not 200" in capsys.readouterr().err
    assert (load(run).discoveries["parent"][100:] >= 0).all()


def test_a_scripts_folder_tells_the_truth_and_another_encoder_is_refused(tmp_path, capsys):
    def building(weight, budget=40):
        space = jx.Fixed(lambda x: jnp.array([weight, 1.0]) * x)
        return lambda _: jx.IMGEP(Needle(), space, budget=budget, batch_size=20)

    line = refusal(capsys, *NEEDLE, "--batch-size", 5, "--out", tmp_path, build=building(2.0))
    assert "builds batch_size 20, not the 5" in line
    succeed(*NEEDLE, "--seed", 1, "--out", tmp_path, build=building(2.0))
    assert "\nbudget = 40 " in (tmp_path / "settings.toml").read_text()
    line = refusal(capsys, "resume", tmp_path, "--budget", 80, build=building(2.0))
    assert "builds a budget of 40 whatever it is asked for" in line

    quietly = "resume", tmp_path, "--quiet", "--no-report"
    succeed(*quietly, build=building(2.0, budget=60))
    assert capsys.readouterr().err == ""
    with pytest.warns(UserWarning, match=r"saved with other code in space.describe \(weight\)"):
        load(tmp_path, building(3.0, budget=60)(None))
    line = refusal(capsys, *quietly, build=building(3.0, budget=80))
    assert "holds a run with other code in space.describe (weight)" in line


def test_a_setting_that_a_system_spells_otherwise_is_not_taken_for_an_ignored_one(tmp_path):
    def build(experiment):
        return jx.RandomSearch(experiment.build_system(), budget=7)

    experiment = Experiment("lenia", "random", "smoke", changes={"ranges": "R=13"})
    with contextlib.ExitStack() as held:
        _, record, _ = by_name.create(experiment, tmp_path, build, held)
    assert record.settings["ranges"] == "radius=13"


def test_a_star_whose_discovery_was_lost_never_lands_on_another(run, capsys):
    Steering().starred(5, "kept").starred(90, "é lost").write(run)
    shutil.rmtree(run / LAST)
    succeed("export", run, "--only", "starred", "--out", run / "before.csv")
    assert "the starred discoveries 90 are in no save" in capsys.readouterr().err
    succeed("resume", run, "--quiet", "--no-report")
    assert "the starred discoveries 90 were not saved" in capsys.readouterr().err
    steering = Steering.read(run)
    assert (steering.stars, steering.lost_stars) == ({5: "kept"}, ((90, "é lost"),))


@pytest.mark.parametrize(("note", "start"), [("plain", b"id,"), ("café", b"\xef\xbb\xbfid,")])
def test_a_csv_has_the_mark_that_excel_needs_only_if_it_needs_it(run, note, start):
    Steering().starred(5, note).write(run)
    succeed("export", run, "--only", "starred", "--out", run / "stars.csv")
    assert (run / "stars.csv").read_bytes().startswith(start)
    (star,) = csv.DictReader((run / "stars.csv").read_text("utf-8-sig").splitlines())
    assert star["note"] == note


def test_a_run_saves_whatever_the_temporary_folder_is_called(tmp_path, monkeypatch):
    (odd := tmp_path / "[a]").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(odd))
    succeed(*NEEDLE, "--budget", 20, "--out", odd / "run")
    assert folder.read(odd / "run")[1].state["step"] == 1
