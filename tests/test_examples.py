"""The examples of embedding, as a user runs them. The others are in test_cli.py and beside Brax."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def output(name, home, *arguments):
    command = [sys.executable, EXAMPLES / name, *arguments]
    done = subprocess.run(
        command, cwd=home, env=os.environ | {"XLA_FLAGS": ""}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_gray_scott_grows_a_tree(tmp_path):
    output("gray_scott.py", tmp_path, "--preset", "smoke", "--no-report")
    summary = json.loads((tmp_path / "runs/gray_scott-holmes-smoke/summary.json").read_text())
    assert (summary["rollouts"], summary["invalid"]) == (200, 0)
    assert summary["leaves"] > 1


@pytest.mark.slow
def test_the_numpy_simulator_is_explored_and_its_space_learns(tmp_path):
    stages = re.findall(r"(\d+) discoveries.* (\d+)", output("numpy_simulator.py", tmp_path))
    assert [int(count) for count, _ in stages] == [200, 400, 600, 800, 1000]
    assert int(stages[-1][1]) < int(stages[0][1])


def test_inside_a_scan_each_seed_reaches_further(tmp_path):
    reaches = re.findall(r"(\S+) at first, and (\S+)", output("inside_a_scan.py", tmp_path))
    assert len(reaches) == 4
    assert len(set(reaches)) > 1
    assert all(float(first) < float(last) <= 1 for first, last in reaches)


def test_the_arms_elites_cover_most_of_the_disc_that_it_can_reach(tmp_path):
    (coverage,) = re.findall(r"'coverage': ([\d.]+)", output("arm_elites.py", tmp_path))
    assert 0.75 < float(coverage) < 0.84  # π/4, and the cells that the rim cuts
