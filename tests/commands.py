"""Ways to call the command line from a test."""

from jaxplore.cli import main

NEEDLE = ["run", "tests.toys:Needle", "imgep", "--preset", "smoke", "--quiet", "--no-report"]
"""Ten steps of 20, which compile in moments."""


def succeed(*arguments, status=0, build=None):
    assert main([str(argument) for argument in arguments], build) == status


def refusal(capture, *arguments, build=None):
    """The one line with which a command fails."""
    capture.readouterr()
    succeed(*arguments, status=2, build=build)
    (line,) = capture.readouterr().err.splitlines()
    return line


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
