"""The README, from a wheel, a git URL and a clone, with a compiler and without one.

It takes minutes and a package index, so it runs only for the interpreters that are named:

    JAXPLORE_PYTHONS="python3.11 python3.13" pytest -m "whole or slow" tests/test_install.py
"""

import itertools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NOT_ASKED = pytest.param(None, marks=pytest.mark.skip(reason="JAXPLORE_PYTHONS is not set"))


WAYS = itertools.product(["wheel", "git", "editable"], ["cc", "no-such-compiler"])


@pytest.mark.parametrize(
    ("source", "compiler"),
    [
        pytest.param(*way, marks=pytest.mark.slow if n else pytest.mark.whole)
        for n, way in enumerate(WAYS)
    ],
)
@pytest.mark.parametrize("python", os.environ.get("JAXPLORE_PYTHONS", "").split() or [NOT_ASKED])
def test_an_installed_copy_runs_the_main_job_outside_the_checkout(
    python, source, compiler, tmp_path
):
    def call(*command):
        clean = os.environ | {"PYTHONPATH": "", "XLA_FLAGS": "", "CC": compiler}
        subprocess.run(command, cwd=tmp_path, env=clean, check=True)

    call(python, "-m", "venv", "venv")
    call("git", "clone", "--quiet", ROOT, clone := tmp_path / "clone")  # a build writes the kernel
    python, wanted = tmp_path / "venv/bin/python", [f"git+{ROOT.as_uri()}"]
    wanted = ["--editable", clone] if source == "editable" else wanted
    if source == "wheel":
        call(python, "-m", "pip", "wheel", "--quiet", "--no-deps", clone)
        wanted = list(tmp_path.glob("jaxplore-*.whl"))
    wanted += os.environ.get("JAXPLORE_ALSO", "").split()
    if source == "wheel" and (uv := shutil.which("uv")):  # which saves half a minute
        call(uv, "pip", "install", "--quiet", "--system-certs", "--python", python, *wanted)
    else:
        call(python, "-m", "pip", "install", "--quiet", "--no-compile", *wanted)
    places = "clone" if source == "editable" else "venv/lib/*/site-packages"
    assert list(tmp_path.glob(f"{places}/jaxplore/systems/brax/kuka.xml"))

    call(python, shutil.copy(ROOT / "examples/lenia_holmes.py", tmp_path), "--preset", "smoke")
    call(tmp_path / "venv/bin/jaxplore", "export", "runs/lenia-holmes-smoke", "--out", "found.csv")
    assert json.loads((tmp_path / "runs/lenia-holmes-smoke/summary.json").read_text())["leaves"] > 1
    record = json.loads((tmp_path / "runs/lenia-holmes-smoke/run.json").read_text())
    assert record["conditions"]["arithmetic"] == ("fused" if compiler == "cc" else "fft")
    if (source, compiler) == ("wheel", "cc"):
        for program in re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S):
            call(python, "-c", program)
    shutil.rmtree(tmp_path / "venv")
