"""The staged benchmark's rules. Nothing here depends on a speed."""

import json
import shutil
from pathlib import Path

import numpy as np
import psutil
import pytest

import benchmarks
import jaxplore as jx
from benchmarks import trial
from benchmarks.accelerator import results, runs
from benchmarks.accelerator.__main__ import main, run_stage
from benchmarks.accelerator.stages import JOBS, STAGES, Stage
from tests.toys import Blobs, small_holmes

TOYS = """
import os, signal, subprocess, sys, time

def figure(name):
    facts = {"hardware": "a card", "platform": "gpu", "rate": 7.0, "unit": "things"}
    return {"name": name, "compile_seconds": 1, "peak_bytes": 1e9, "pid": os.getpid()} | facts

def works(report, **_):
    report(figure("works"))

def crashes(report, **_):
    report(figure("before the crash"))
    print("out of luck")
    os.abort()

def hangs(report, done, **_):
    if done:
        return report(figure("after " + done[0]))
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    print("waiting for ever")
    report(figure("before the hang") | {"helper": helper.pid})
    time.sleep(600)
"""
TOY_STAGES = {
    "hangs": Stage("toys:hangs", {}, seconds=6, grace=1),
    "crashes": Stage("toys:crashes", {}),
    "works": Stage("toys:works", {}),
}


@pytest.fixture
def out(tmp_path, monkeypatch):
    """A stage's process imports from the folder that it starts in, where the toys are added."""
    ignored = shutil.ignore_patterns("results")
    shutil.copytree(Path(benchmarks.__file__).parent, tmp_path / "benchmarks", ignore=ignored)
    (tmp_path / "benchmarks" / "toys.py").write_text(TOYS)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "out"


def written(out):
    return json.loads((out / "stages.json").read_text())


def is_running(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


@pytest.mark.whole
def test_a_stage_that_hangs_or_crashes_costs_only_itself(out, capsys):
    assert main(["--out", str(out)], TOY_STAGES) == 1
    stages = written(out)
    assert [stage["status"] for stage in stages.values()] == ["overran", "failed", "done"]
    assert [list(stage["results"]) for stage in stages.values()] == [
        ["before the hang"],
        ["before the crash"],
        ["works"],
    ]
    assert "waiting for ever" in stages["hangs"]["last_lines"]
    assert "out of luck" in stages["crashes"]["last_lines"]
    hung = stages["hangs"]["results"]["before the hang"]
    assert not is_running(hung["pid"])
    assert not is_running(hung["helper"])
    assert "| works | 7.0 things a second | 1.0 s | 1.00 GB |" in (out / "stages.md").read_text()
    assert "before the hang: 7.0 things a second" in capsys.readouterr().out

    main(["--out", str(out)], TOY_STAGES)
    assert written(out) == stages


@pytest.mark.whole
def test_a_second_call_goes_on_where_the_time_ran_out(out, capsys):
    stages = TOY_STAGES | {"hangs": Stage("toys:hangs", {}, seconds=600)}
    command = ["--out", str(out), "--only", "hangs", "works"]
    assert main([*command, "--minutes", "0.17"], stages) == 0
    assert {name: stage["status"] for name, stage in written(out).items()} == {"hangs": "paused"}
    assert "The same command goes on with: hangs works" in capsys.readouterr().out

    assert main(command, stages) == 0
    assert list(written(out)["hangs"]["results"]) == ["before the hang", "after before the hang"]
    assert [stage["status"] for stage in written(out).values()] == ["done", "done"]


@pytest.mark.whole
def test_a_real_stage_checks_each_case_against_the_cpu_and_outlives_a_bad_one(out, tmp_path):
    """The work is a small one, which the stage takes for an earlier stage's."""
    (folder := tmp_path / "updates").mkdir()
    rule = {"radius": [13], "time_scale": [10], "rings": [[1.0]], "ring_count": [1]}
    rule |= {"growth_centre": [0.5], "growth_width": [0.05]}
    world = np.random.default_rng(0).random((1, 256, 256), np.float32)
    np.savez(folder / trial.WORK, worlds=world, items=1, **rule)
    cases = [
        {"name": "bad", "settings": {"no_such_setting": 1}},
        {"name": "the same work", "settings": {"method": "matrix"}},
        {"name": "other work", "trial": "lenia:plain"},
        {"name": "too many", "count": 2},
    ]
    stage, log = STAGES["updates"], results.Log(out)
    stage = stage._replace(arguments={"job": "updates", "cases": cases}, seconds=600)
    run_stage("updates", stage, float("inf"), log, str(tmp_path))
    bad, same, other = log.results
    assert "no_such_setting" in bad["failed"]
    assert same["agrees"]
    assert same["gap"] > 0
    assert not other["agrees"]
    assert "**differs**" in log.markdown()


def test_every_stage_names_functions_that_exist():
    cases = [case for stage in STAGES.values() for case in stage.arguments.get("cases", ())]
    names = {stage.function for stage in STAGES.values()}
    names |= {name for job in JOBS.values() for name in (job.work, job.reference)}
    names |= {case["trial"] for case in cases if "peers" not in case.get("trial", "peers")}
    assert all(callable(trial.find(name)) for name in names)
    assert len({case["name"] for case in cases}) == len(cases)


@pytest.mark.parametrize(("cap", "gradient_steps"), [(0, 200 + 300 + 400), (250, 200 + 250 + 250)])
def test_the_estimate_of_a_run_counts_its_steps_and_its_growing_stages(cap, gradient_steps):
    """Compiling takes 30 s, a step 2 s, and each of the first stage's 100 gradient steps 0.1 s."""
    space = small_holmes(training=jx.Training(stage_steps=cap))
    explorer = jx.IMGEP(Blobs(), space, budget=160, batch_size=10, learn_every=40)
    rows = [{"rollouts": 10 * n, "seconds": 30 + 2 * n, "gradient_steps": 0} for n in (1, 2, 3)]
    assert runs.progress(explorer, rows)["estimate"] is None
    found = runs.progress(explorer, [*rows, {"rollouts": 40, "seconds": 48, "gradient_steps": 100}])
    assert found["compile_seconds"] == 30
    assert found["estimate"] == pytest.approx(48 + 12 * 2 + 0.1 * gradient_steps)


def test_a_target_takes_each_sides_best_case_that_agrees_on_the_same_card(tmp_path):
    log = results.Log(tmp_path)
    for hardware, name, rate, agrees in [
        ("one card", "rollouts by the kernel, 50 at once", 300, True),
        ("one card", "rollouts by the kernel, 500 at once", 900, False),
        ("one card", "rollouts in CAX, 50 at once", 200, True),
        ("another", "rollouts in CAX, 500 at once", 1000, True),
    ]:
        figures = {"rate": rate, "unit": "rollouts", "compile_seconds": 1, "peak_bytes": 1}
        place = {"hardware": hardware, "platform": "gpu"}
        log.add("stage", {"name": name, "agrees": agrees, "gap": 0} | figures | place)
    assert log.markdown().count("| Lenia rollouts, over CAX |") == 1
    assert "| Lenia rollouts, over CAX | 1.5× | 2×, **missed** |" in log.markdown()


def test_a_gap_allows_one_row_in_ten_and_takes_nan_for_the_widest():
    ours = np.arange(1.0, 21)[:, None]
    theirs = ours + np.array([np.nan, 5, 1, *17 * [0]])[:, None]
    assert trial.gap(theirs, ours) == 1 / 20
    assert trial.gap(theirs[:5], ours) == np.inf
    assert trial.gap(theirs[:5], ours, np.arange(20) >= 3) == 0
