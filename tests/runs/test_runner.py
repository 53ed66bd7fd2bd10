import csv
import json
import signal
import time

import chex
import jax
import numpy as np
import pytest

from jaxplore.core.space import Nodes
from jaxplore.runs.running import checkpoints, results, runner, time_limit
from jaxplore.runs.storage import saves
from tests.commands import NEEDLE, load, refusal, succeed


def signal_at_step(monkeypatch, step, kind):
    def metrics(explorer, number, *rest, real=runner._metrics):
        if number == step:
            signal.raise_signal(kind)
        return real(explorer, number, *rest)

    monkeypatch.setattr(runner, "_metrics", metrics)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    succeed(*NEEDLE, "--out", folder)
    return folder


def test_a_run_is_the_scan_of_its_explorer_over_the_documented_keys(unbroken, mesh):
    explorer, state, found = load(unbroken, mesh=mesh)
    init_key, steps_key = jax.random.split(jax.random.key(0))
    expected, _ = jax.lax.scan(
        lambda state, number: explorer.step(jax.random.fold_in(steps_key, number), state),
        explorer.init(init_key),
        np.arange(explorer.steps),
    )
    chex.assert_trees_all_equal(state, expected)
    np.testing.assert_array_equal(found["luck"], expected.archive.measures["luck"])
    np.testing.assert_array_equal(found["code"], expected.encodings.code)


def test_progress_shows_time_left_and_changes_no_result(unbroken, tmp_path, capsys):
    succeed(*(word for word in NEEDLE if word != "--quiet"), "--out", tmp_path)
    assert "200/200 [00:0" in capsys.readouterr().err
    chex.assert_trees_all_equal(load(tmp_path).state, load(unbroken).state)


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_step_in_hand_and_the_run_resumes(kind, unbroken, tmp_path, monkeypatch):
    handler = signal.getsignal(kind)
    signal_at_step(monkeypatch, 3, kind)
    succeed(*NEEDLE, "--out", tmp_path, status=128 + kind)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["rollouts"], summary["finished"]) == (80, False)
    assert signal.getsignal(kind) is handler

    succeed("resume", tmp_path)
    chex.assert_trees_all_equal(load(tmp_path).state, load(unbroken).state)
    with (tmp_path / "metrics.csv").open() as file:
        assert [int(row["rollouts"]) for row in csv.DictReader(file)] == list(range(20, 201, 20))


def test_a_time_limit_stops_with_a_report_and_a_command_that_ends_as_an_unbroken_run(
    unbroken, tmp_path, monkeypatch, capsys
):
    now = [0.0]

    def slow(*arguments, real=runner._metrics):
        now[0] += 25
        return real(*arguments)

    monkeypatch.setattr(runner, "_metrics", slow)
    monkeypatch.setattr(time_limit, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    succeed(*NEEDLE[:-1], "--minutes", 1, "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["rollouts"], summary["finished"]) == (60, False)
    assert (tmp_path / "report.html").exists()
    assert "minutes" not in (tmp_path / "settings.toml").read_text()
    last_line = capsys.readouterr().out.splitlines()[-1]
    assert last_line.startswith("stopped when the time was up; to go on: ")
    assert last_line.endswith(f"resume {tmp_path} --system tests.toys:Needle")

    succeed("resume", tmp_path, "--minutes", 0.5, "--no-report")
    assert load(tmp_path).state.step == 5
    succeed(*NEEDLE, "--minutes", 2, "--out", tmp_path, "--resume")  # which its last step overruns
    assert capsys.readouterr().out.count("stopped") == 1
    chex.assert_trees_all_equal(load(tmp_path).state, load(unbroken).state)


@pytest.mark.parametrize("minutes", ["0", "-1", "nan", "inf", "soon"])
def test_a_bad_time_limit_is_refused_before_a_folder_is_made(minutes, tmp_path, capsys):
    for words in NEEDLE, ["hunt"], ["compare", *NEEDLE[1:3]]:
        line = refusal(capsys, *words, f"--minutes={minutes}", "--out", tmp_path / "a")
        assert "minutes must be a number above 0, not " in line
    assert not list(tmp_path.iterdir())


def test_ctrl_c_after_the_last_step_loses_nothing(tmp_path, monkeypatch):
    def interrupted(*arguments, summarise=results.summarise):
        signal.raise_signal(signal.SIGINT)
        return summarise(*arguments)

    monkeypatch.setattr(results, "summarise", interrupted)
    succeed(*NEEDLE, "--out", tmp_path)
    assert (tmp_path / "gallery.png").exists()


def test_a_save_comes_at_the_first_step_after_each_minute_of_work(tmp_path, monkeypatch):
    now = [0.0]

    def slow(*arguments, real=runner._metrics):
        now[0] += 25
        return real(*arguments)

    monkeypatch.setattr(runner, "_metrics", slow)
    monkeypatch.setattr(checkpoints, "time", type("Clock", (), {"perf_counter": lambda: now[0]}))
    succeed(*NEEDLE, "--out", tmp_path)
    assert sorted(int(save.name) for save in (tmp_path / "saves").iterdir()) == [3, 6, 9, 10]


def test_a_larger_budget_goes_on_as_if_it_had_been_asked_for(unbroken, tmp_path, capsys):
    succeed(*NEEDLE, "--budget", 80, "--random-rollouts", 60, "--out", tmp_path, "--resume")
    assert "at least the 80 rollouts" in refusal(capsys, "resume", tmp_path, "--budget", 20)
    assert "seed 0, not 1" in refusal(capsys, *NEEDLE, "--out", tmp_path, "--resume", "--seed", 1)
    succeed(*NEEDLE, "--budget", 120, "--out", tmp_path, "--resume")
    succeed("resume", tmp_path, "--budget", 200)
    succeed(*NEEDLE, "--budget", 120, "--out", tmp_path, "--resume")
    chex.assert_trees_all_equal(load(tmp_path).state, load(unbroken).state)
    assert "budget = 200" in (tmp_path / "settings.toml").read_text()


def test_resuming_a_finished_run_only_makes_its_reports_again(unbroken):
    before = (unbroken / "summary.json").read_text()
    (unbroken / "summary.json").unlink()
    succeed("resume", unbroken)
    assert (unbroken / "summary.json").read_text() == before


def test_a_run_in_which_nothing_is_finite_says_so_and_gives_its_folder_back(tmp_path, capsys):
    line = refusal(capsys, "run", "tests.toys:BROKEN", "random", "--quiet", "--out", tmp_path / "a")
    assert "all 500 rollouts so far were invalid" in line
    assert not list(tmp_path.iterdir())


def test_nodes_get_the_papers_names():
    names = Nodes(np.array([-1, 0, 0, 2, 2, 1, 1, -1, -1]), None).names()
    assert " ".join(names) == "0 00 01 010 011 000 001"


def test_a_runs_time_includes_its_last_save(tmp_path, monkeypatch):
    def write_slowly(*arguments, real=saves._write_state):
        time.sleep(1)
        real(*arguments)

    monkeypatch.setattr(saves, "_write_state", write_slowly)
    succeed(*NEEDLE, "--budget=20", "--out", tmp_path)
    (note,) = saves.Saves.open(tmp_path).notes
    assert note["seconds"] - note["compile_seconds"] >= note["save_seconds"] >= 1
