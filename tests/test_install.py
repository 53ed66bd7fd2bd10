"""The README, from a built wheel and from a git URL, in clean environments.

It takes minutes and a package index, so it runs only for the interpreters that are named:

    JAXPLORE_PYTHONS="python3.11 python3.13" pytest tests/test_install.py
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NOT_ASKED = pytest.param(None, marks=pytest.mark.skip(reason="JAXPLORE_PYTHONS is not set"))


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("python", os.environ.get("JAXPLORE_PYTHONS", "").split() or [NOT_ASKED])
def test_an_installed_copy_runs_the_main_job_outside_the_checkout(python, source, tmp_path):
    def call(*command):
        clean = os.environ | {"PYTHONPATH": "", "XLA_FLAGS": ""}
        subprocess.run(command, cwd=tmp_path, env=clean, check=True)

    call(python, "-m", "venv", "venv")
    python, wanted = tmp_path / "venv/bin/python", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(python, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT)
        (wanted,) = tmp_path.glob("jaxplore-*.whl")
    call(python, "-m", "pip", "install", "--quiet", wanted)
    assert list(tmp_path.glob("venv/lib/*/site-packages/jaxplore/systems/brax/kuka.xml"))

    call(python, shutil.copy(ROOT / "examples/lenia_holmes.py", tmp_path), "--preset", "smoke")
    call(tmp_path / "venv/bin/jaxplore", "export", "runs/lenia-holmes-smoke", "--out", "found.csv")
    assert json.loads((tmp_path / "runs/lenia-holmes-smoke/summary.json").read_text())["leaves"] > 1
    if source == "wheel":
        for program in re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S):
            call(python, "-c", program)
    shutil.rmtree(tmp_path / "venv")
