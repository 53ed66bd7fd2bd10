"""SIGKILL at random moments. JAXPLORE_KILLS=20 makes the long version."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import chex
import pytest

from tests.commands import load

KILLS = int(os.environ.get("JAXPLORE_KILLS", "2"))
SHORT = [
    "tests.toys:Blobs holmes --boundary 2-means",  # with no callback, it is compiled only once
    "tests.toys:Needle taxons",
    "tests.toys:Needle aurora --fitness luck --pool-size 16",
]
LONG = ["tests.toys:Blobs holmes", "maze taxons"]


def wait_for(process, condition):
    while not condition():
        assert process.poll() is None, "the run ended before it could be killed"
        time.sleep(0.001)


@pytest.mark.parametrize("names", LONG if KILLS > 2 else SHORT)
@pytest.mark.whole
def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one(names, tmp_path, random):
    def start(*arguments):
        caching = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.Popen(
            [sys.executable, "-m", "jaxplore", *map(str, arguments), "--quiet", "--no-report"],
            cwd=Path(__file__).parents[2],
            env=os.environ | caching | {"JAX_NUM_CPU_DEVICES": "2"},
        )

    unbroken, killed = tmp_path / "unbroken", tmp_path / "killed"
    run = ["run", *names.split(), "--preset", "smoke", "--budget", 20 * (6 + 4 * KILLS), "--out"]
    resume = ["resume", killed, "--system", names.split()[0]]
    assert start(*run, unbroken).wait() == 0

    def saves(pattern="[0-9]*"):
        return set(killed.glob(f"saves/{pattern}"))

    in_a_save = 0
    for kill in range(KILLS):
        process = start(*(resume if kill else [*run, killed]), "--save-every", 0)
        try:
            goal = len(saves()) + random.integers(1, 4)
            if kill % 5 == 4:  # as it starts
                time.sleep(random.uniform(0, 8))
                continue
            wait_for(process, lambda goal=goal: len(saves()) >= goal)
            if kill % 2:
                wait_for(process, lambda: saves(".partial-*"))
            time.sleep(random.uniform(0, 0.02 if kill % 2 else 0.1))
        finally:
            process.kill()
            process.wait()
        in_a_save += bool(saves(".partial-*"))
    assert in_a_save
    assert start(*resume).wait() == 0

    chex.assert_trees_all_equal(load(killed)[1:], load(unbroken)[1:])
    assert not saves(".partial-*")
    assert "holmes" not in names or json.loads((killed / "summary.json").read_text())["leaves"] > 1
