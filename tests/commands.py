"""Ways to call the command line from a test."""

import contextlib
import warnings
from pathlib import Path

import jaxplore as jx
from jaxplore.cli import main
from jaxplore.runs.storage.folder import read

NEEDLE = ["run", "tests.toys:Needle", "imgep", "--preset", "smoke", "--quiet", "--no-report"]
"""Ten steps of 20, which compile in moments."""


_ON_A_FOLDER = "resume", "steer", "report", "triage", "replay", "export"


def own_system(folder):
    """The `module:object` of a run, which its owner knows; or `None` for any other system."""
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(jx.JaxploreError):
        return read(Path(folder), last_good=True)[0].own_system
    return None


def load(folder, *arguments, **options):
    """`jx.load` as the run's owner calls it, who names the system."""
    return jx.load(folder, *arguments, system=own_system(folder), **options)


def succeed(*arguments, status=0, build=None):
    """Run a command as the run's owner, who names the system."""
    words = [str(argument) for argument in arguments]
    if words[0] in _ON_A_FOLDER and (system := own_system(words[1])):
        words += ["--system", system]
    assert main(words, build) == status


def refusal(capture, *arguments, build=None):
    """The one line with which a command fails."""
    capture.readouterr()
    succeed(*arguments, status=2, build=build)
    (line,) = capture.readouterr().err.splitlines()
    return line


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
