import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("fault", ["ModuleNotFoundError", "AttributeError"])
def test_without_a_working_brax_its_systems_say_what_to_install_and_others_work(fault, tmp_path):
    for name in ("brax", "mujoco"):
        (tmp_path / f"{name}.py").write_text(f"raise {fault}('{name} is no good')")
    program = """
import jaxplore as jx
from jaxplore.cli import main
jx.NoveltySearch(jx.Maze(), jx.Autoencoder())
assert [main(["run", system, "taxons"]) for system in ("ant", "kuka")] == [2, 2]
"""
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    ant, kuka = done.stderr.splitlines()
    assert ant == kuka
    assert f"{fault}: brax is no good" in ant
    assert 'pip install "jaxplore[brax]"' in ant
    assert not (tmp_path / "runs").exists()
