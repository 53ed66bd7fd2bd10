import subprocess
import sys


def test_importing_and_building_change_no_setting_start_no_device_and_print_nothing():
    program = """
import os, jax
before = dict(jax.config.values), dict(os.environ)
import jaxplore as jx
jx.IMGEP(jx.Lenia(), jx.Holmes())
assert {name: jax.config.values[name] for name in before[0]} == before[0]
assert os.environ.get("XLA_FLAGS") == before[1].get("XLA_FLAGS")
jax.config.update("jax_num_cpu_devices", 5)  # raises if a device has been started
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_help_comes_without_jax_and_the_names_come_when_they_are_asked_for():
    program = """
import contextlib, sys, jaxplore.cli
for words in "--help", "--version", "export --help", "export --ot":
    with contextlib.suppress(SystemExit):
        jaxplore.cli.main(words.split())
assert "jax" not in sys.modules
from jaxplore import *
assert Lenia is jaxplore.systems.lenia.Lenia and "Holmes" in dir(jaxplore)
assert not hasattr(jaxplore, "Lena")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("usage:")) == (0, 2), done.stderr
