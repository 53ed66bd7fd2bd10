"""Real processes on loopback, under `jax.distributed`."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from jaxplore.runs import hosts
from tests.commands import NEEDLE, load, refusal, succeed


@pytest.fixture
def start_two():
    started = []

    def start(*arguments, second=()):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        meeting = "--coordinator", address, "--processes", 2, "--process-id"
        loopback = {"JAX_COORDINATOR_BIND_ADDRESS": address, "JAX_PLATFORMS": "cpu"}
        for index, own in enumerate(((), second)):
            words = map(str, (*arguments, *own, *meeting, index))
            process = subprocess.Popen(
                [sys.executable, "-m", "jaxplore", *words],
                cwd=Path(__file__).parents[2],
                env=os.environ | loopback | {"JAX_NUM_CPU_DEVICES": "1"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            started.append(process)
        return started[-2:]

    yield start
    for process in started:
        process.kill()


def finish(processes, status=0):
    said = [process.communicate(timeout=400)[0] for process in processes]
    assert [process.returncode for process in processes] == [status, status], said
    return said


@pytest.mark.slow
def test_two_processes_finish_a_run_with_a_split_and_one_resumes_it(start_two, tmp_path):
    run = "run", "tests.toys:Needle", "holmes", "--preset", "smoke", "--quiet", "--out", tmp_path
    first, second = finish(start_two(*run, "--budget", 120))
    assert "120 rollouts" in first
    assert "rollouts" not in second
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["devices"], summary["finished"]) == ("2 × cpu", True)
    assert summary["leaves"] > 1
    before = load(tmp_path).discoveries
    np.testing.assert_array_equal(before["observation"], before["params"])  # both hosts' rows

    succeed("resume", tmp_path, "--budget", 160, "--quiet", "--no-report")
    after = load(tmp_path).discoveries
    assert len(after["step"]) == 160
    np.testing.assert_array_equal(after["observation"][:120], before["observation"])


@pytest.mark.whole
def test_a_signal_or_the_time_limit_of_one_process_saves_and_stops_both(start_two, tmp_path):
    run = "run", "tests.toys:Needle", "taxons", "--preset", "smoke", "--quiet", "--out", tmp_path
    processes = start_two(*run, "--budget", 100_000, "--save-every", 0, "--no-report")
    while not list(tmp_path.glob("saves/0*")) and processes[0].poll() is None:
        time.sleep(0.05)
    processes[1].terminate()
    finish(processes, 128 + signal.SIGTERM)
    step = int(load(tmp_path).state.step)

    resume = "resume", tmp_path, "--system", run[1], "--budget", 20 * (step + 2)
    resume += "--quiet", "--no-report"
    first, _ = finish(start_two(*resume, second=("--minutes", 1e-9)))
    assert "the time was up" in first
    assert load(tmp_path).state.step == step + 1


@pytest.mark.whole
def test_when_one_process_cannot_go_on_none_is_left_waiting(start_two, tmp_path):
    (tmp_path / "file").touch()
    first, second = finish(start_two(*NEEDLE, "--out", tmp_path / "file"), 2)
    assert "out must be a folder" in first
    assert "process 0 cannot go on" in second

    said = finish(start_two(*NEEDLE, "--out", tmp_path / "run", second=("--seed", 1)), 2)
    assert all("the same settings" in words for words in said)
    assert not (tmp_path / "run").exists()


def test_a_sigterm_before_the_run_has_opened_ends_the_process():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    script = (
        f"import os, time; from jaxplore.runs import hosts; hosts.join({address!r}, 1, 0)\n"
        "os.kill(os.getpid(), 15); time.sleep(2)"
    )
    loopback = {"JAX_COORDINATOR_BIND_ADDRESS": address, "JAX_PLATFORMS": "cpu"}
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | loopback)
    assert done.returncode == -signal.SIGTERM


def test_a_coordinator_needs_a_port(capsys):
    meeting = "--coordinator", "127.0.0.1", "--processes", 2, "--process-id", 0
    assert "must be HOST:PORT, not '127.0.0.1'" in refusal(capsys, *NEEDLE, *meeting)


def test_gpus_that_slurm_gave_and_no_task_uses_are_named(recwarn):
    job = {"SLURM_GPUS_ON_NODE": "4", "SLURM_STEP_NUM_NODES": "2"}
    hosts._check_slurms_gpus(job, used=8)
    hosts._check_slurms_gpus({}, used=1)
    assert not recwarn
    with pytest.warns(UserWarning, match="uses 2 of the job's 8 GPUs.*--ntasks-per-node 4"):
        hosts._check_slurms_gpus(job, used=2)
