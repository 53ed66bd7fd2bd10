"""A simulator in plain Python, under `run`."""

import contextlib
import os
import subprocess
import sys
import threading
import time

import jax.numpy as jnp
import numpy as np
import pandas
import psutil
import pytest

import jaxplore as jx
from jaxplore.runs.simulators.calls import Task
from jaxplore.runs.simulators.workers import Workers
from tests.toys import Needle

RANGES = {"x": (0, 1), "way": jx.Choice(["fine", "raise", "hang", "die"])}
SYSTEM = jx.Custom(ranges=RANGES, spec=jx.Spec((2,), measures={"pid": 0}))


def search(simulate, ways, **options):
    starts = {"x": np.linspace(0, 1, len(ways)), "way": np.take(RANGES["way"].options, ways)}
    explorer = jx.RandomSearch(SYSTEM, budget=len(ways), batch_size=len(ways), starts=starts)
    return jx.run(explorer, simulate=simulate, progress=False, **options)


@pytest.fixture
def simulate():
    def simulate(seed, params):
        if params["way"] == "raise":
            raise ValueError("=too hot, 40°")
        if params["way"] == "hang":
            time.sleep(600)
        if params["way"] == "die":
            os._exit(3)
        return jx.Outcome([params["x"], seed % 7], {"pid": os.getpid()})

    return simulate


def test_what_raises_is_invalid_and_its_message_is_kept(simulate, tmp_path):
    run = search(simulate, [0, 1, 0], out=tmp_path)
    assert run.discoveries["observation"][:, 0].tolist() == [0, 1]
    (failure,) = run.failures
    assert (failure["rollout"], failure["message"]) == (1, "ValueError: =too hot, 40°")
    assert failure["params"] == '{"way": "raise", "x": 0.5}'
    assert jx.load(tmp_path).failures == [failure]
    assert jx.load(tmp_path).table()["way"].tolist() == ["fine", "fine"]
    assert pandas.read_csv(tmp_path / "failures.csv").to_dict("records") == [failure]
    assert pandas.read_csv(tmp_path / "metrics.csv")["invalid"].tolist() == [1]


@pytest.mark.whole
def test_a_worker_that_overruns_or_dies_is_replaced(simulate):
    run = search(simulate, [0, 2, 3, 1, 0], workers=2, timeout=2)
    messages = [failure["message"][:14] for failure in run.failures]
    assert messages == ["it overran 2 s", "its process di", "ValueError: =t"]
    assert run.discoveries["observation"][:, 0].tolist() == [0, 1]
    assert not any(map(psutil.pid_exists, run.discoveries["pid"].tolist()))


@pytest.mark.filterwarnings("ignore:A worker stopped while")
def test_a_worker_that_has_grown_is_replaced_by_one_that_has_the_simulator():
    def growing(seed, is_first, tables=[]):  # noqa: B006
        if is_first:
            tables.append(np.ones(45_000_000))
            time.sleep(1.1)  # loky looks at the memory once a second
        return os.getpid()

    with contextlib.closing(Workers(growing, 1, None)) as workers:
        first, second = (workers.call(Task(0, is_first)) for is_first in (True, False))
    assert isinstance(second, int)
    assert first != second
    unsendable = Workers(lambda lock=threading.Lock(): 0, 1, None)  # noqa: B008
    with pytest.raises(jx.JaxploreError, match=r"cannot be sent.*lock"):
        unsendable.call(Task(0, None))


def test_wrong_uses_are_refused_by_their_cause(simulate, unchecked):
    for given, ways, options, cause in [
        (simulate, [1, 1], {}, "all 2 rollouts were invalid: ValueError: =too hot"),
        (lambda seed, params: [1, 2, 3], [0], {}, r"shape \(3,\).*spec says \(2,\)"),
        (None, [0], {"workers": 2}, "are for simulate"),
        (simulate, [0], {"timeout": 0}, "timeout must be a number"),
    ]:
        with pytest.raises(jx.JaxploreError, match=cause):
            search(given, ways, **options)
    with pytest.raises(jx.JaxploreError, match="for a system without rollout"):
        jx.run(jx.IMGEP(Needle(), jx.Fixed(jnp.asarray)), simulate=simulate)


PROGRAM = """
import os, sys, jax.numpy as jnp, jaxplore as jx

def simulate(seed, x):
    if seed % 5 == 0:
        raise ValueError(seed)
    return [x, seed % 100]

def callback(step, state, info):
    if step == int(sys.argv[2]):
        os.kill(os.getpid(), 9)

system = jx.Custom(low=0, high=1, spec=jx.Spec((2,)))
explorer = jx.IMGEP(system, jx.Fixed(jnp.asarray), budget=60, batch_size=10, random_rollouts=10)
options = {"simulate": simulate, "workers": 2, "resume": True, "save_every": 0}
jx.run(explorer, sys.argv[1], callback=callback, **options)
"""


@pytest.mark.whole
def test_a_killed_run_leaves_no_worker_and_goes_on_exactly(tmp_path):
    def call(name, killed_at):
        command = [sys.executable, "-c", PROGRAM, tmp_path / name, str(killed_at)]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    killed = call("broken", 3)  # which returns only once the workers have closed their output
    assert (killed.returncode, len(jx.load(tmp_path / "broken").table()) > 15) == (-9, True)
    assert call("broken", -1).returncode == call("whole", -1).returncode == 0
    broken, whole = (jx.load(tmp_path / name) for name in ("broken", "whole"))
    assert broken.table(everything=True).equals(whole.table(everything=True))
    assert broken.failures == whole.failures != []


def test_a_simulator_may_use_its_arrays_again_or_exit():
    def simulate(seed, params, buffer=np.zeros(2)):  # noqa: B008
        buffer[:] = params["x"] if params["way"] == "fine" else sys.exit("bad mesh")
        return jx.Outcome(buffer, {"pid": 0})

    run = search(simulate, [0, 1, 0])
    assert run.discoveries["observation"][:, 0].tolist() == [0, 1]
    assert run.failures[0]["message"] == "SystemExit: bad mesh"
