"""A stage that kills a run and resumes it, and checks that it ends as an unbroken run does.

Each of the three processes has an empty compilation cache. So a compiler that chose its kernels by
timing them, or a sum whose order varied, would show here.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxplore as jx
from benchmarks import apart
from benchmarks.accelerator.measuring import where
from jaxplore.cli import Experiment
from jaxplore.runs.storage import saves

_KILLED_AFTER = 1 / 3  # of the steps


def killed_and_resumed(
    report: apart.Report, system: str, method: str, preset: str, **_: Any
) -> None:
    settings = Experiment(system, method, preset).describe()
    steps = -(-settings["budget"] // settings["batch_size"])
    with tempfile.TemporaryDirectory() as scratch:
        unbroken, broken = Path(scratch, "unbroken"), Path(scratch, "broken")

        def start(out: Path, *options: str) -> subprocess.Popen:
            command = ["run", system, method, "--preset", preset, "--out", str(out), *options]
            # Two runs share the card, so neither may claim most of its memory at the start.
            variables = {"XDG_CACHE_HOME": tempfile.mkdtemp(dir=scratch)}
            variables["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
            program = [sys.executable, "-m", "jaxplore", *command, "--quiet", "--no-report"]
            return subprocess.Popen(program, env=os.environ | variables)

        with start(unbroken) as whole:
            with start(broken, "--save-every", "0") as doomed:
                while doomed.poll() is None and _saved_step(broken) < _KILLED_AFTER * steps:
                    time.sleep(0.01)
                doomed.kill()
            killed_at = _saved_step(broken)
            statuses = start(broken, "--resume").wait(), whole.wait()
        if any(statuses) or not 0 < killed_at < steps:
            raise SystemExit(f"killed after step {killed_at} of {steps}, with statuses {statuses}")
        first, second = (jax.tree.leaves(jx.load(out).state) for out in (unbroken, broken))

    differing = sum(_bytes_of(a) != _bytes_of(b) for a, b in zip(first, second, strict=True))
    facts = {"killed_at": killed_at, "steps": steps, "arrays": len(first), "differing": differing}
    name = f"{system} {method} --preset {preset}, killed and resumed"
    report(where() | {"name": name, "agrees": not differing} | facts)


def _saved_step(folder: Path) -> int:
    return max((int(path.name) for path in saves.listed(folder)), default=0)


def _bytes_of(array: jax.Array) -> bytes:
    return np.asarray(array).tobytes()
