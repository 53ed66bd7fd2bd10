import pytest

import jaxplore as jx
from jaxplore.runs import machine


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
