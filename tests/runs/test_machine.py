import os
import subprocess
import sys
from pathlib import Path

import pytest

import jaxplore as jx
from jaxplore.runs import machine
from tests.commands import NEEDLE


def test_a_jobs_memory_limit_refuses_a_budget_with_the_size_needed(tmp_path, monkeypatch):
    (tmp_path / "job" / "task").mkdir(parents=True)
    (tmp_path / "job" / "memory.max").write_text("2000000000\n")
    (tmp_path / "job" / "task" / "memory.max").write_text("max\n")
    (tmp_path / "own").write_text("0::/job/task\n")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_GROUP", tmp_path / "own")
    machine.check_memory(jx.RandomSearch(jx.Lenia(), budget=5000))
    with pytest.raises(jx.JaxploreError, match=r"needs 2.2 GB for 10,000 .* 2.0 GB: lower budget"):
        machine.check_memory(jx.RandomSearch(jx.Lenia(), budget=10_000))


def test_the_cache_drops_old_programs_and_a_damaged_one_is_compiled_again_in_silence(tmp_path):
    def run(out):
        command = sys.executable, "-m", "jaxplore", *NEEDLE, "--out", tmp_path / out
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
        done = subprocess.run(
            command, cwd=Path(__file__).parents[2], env=environment, capture_output=True
        )
        assert (done.returncode, done.stderr) == (0, b"")

    run("first")
    (step,) = tmp_path.glob("jaxplore/jit_step-*")
    os.truncate(step, 100)
    old = step.with_name("old-cache")
    old.touch()
    os.utime(old, (0, 0))
    run("second")
    assert step.exists()
    assert not old.exists()
