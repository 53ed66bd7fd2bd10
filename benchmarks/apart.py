"""Calling a function in a process of its own, for its own devices, flags, compiler and memory."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import psutil

from benchmarks.trial import find

Environment = Iterable[tuple[str, str]]
Report = Callable[[Any], None]

_LAST_LINES = 12


class UnfinishedError(Exception):
    """A process crashed, or was stopped at its time limit. The message is its last lines."""

    def __init__(self, output: str, is_late: bool) -> None:
        super().__init__("\n".join(line[:300] for line in output.splitlines()[-_LAST_LINES:]))
        self.is_late = is_late


def call(function: str, environment: Environment = (), **arguments: Any) -> Any:
    """`function(**arguments)`, both ways as JSON. Unless told where, it has a new, empty cache."""
    with _started("call", function, environment, arguments, sys.__stderr__) as (process, results):
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, function)
        return json.loads(results.read_text())


def stream(
    function: str, seconds: float, grace: float, environment: Environment = (), **arguments: Any
) -> Iterator[Any]:
    """What `function(report, **arguments)` reports, as they come, for `seconds` at most.

    The process is asked to stop `grace` seconds before its time is up, and then it is killed.

    Raises:
        UnfinishedError: if it crashed or had to be stopped.
    """
    deadline, is_late, count = time.monotonic() + seconds, False, 0
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        _started("stream", function, environment, arguments, log) as (process, results),
    ):
        while True:
            has_ended = process.poll() is not None or time.monotonic() >= deadline
            lines = results.read_text().split("\n")[:-1]  # the last may be half written
            yield from map(json.loads, lines[count:])
            count = len(lines)
            if has_ended:
                break
            if not is_late and time.monotonic() >= deadline - grace:
                is_late = True
                process.terminate()
            time.sleep(0.05)
        if process.poll() != 0:
            log.seek(0)
            is_late |= process.returncode is None
            status = "" if is_late else f"exit status {process.returncode}"
            raise UnfinishedError(f"{log.read().rstrip()}\n{status}".strip(), is_late)


@contextlib.contextmanager
def _started(
    how: str, function: str, environment: Environment, arguments: dict[str, Any], output: IO | None
) -> Iterator[tuple[subprocess.Popen, Path]]:
    """The process, and the file of its results. Neither it nor its own children outlive this."""
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.jsonl")
        results.touch()
        command = [sys.executable, "-um", __name__, how, function, json.dumps(arguments), results]
        variables = os.environ | {"XDG_CACHE_HOME": folder, "TMPDIR": folder} | dict(environment)
        variables.pop("JAX_COMPILATION_CACHE_DIR", None)
        process = subprocess.Popen(command, env=variables, stdout=output, stderr=output)
        try:
            yield process, results
        finally:
            if process.poll() is None:
                for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        each.kill()
                process.wait()


def _serve(how: str, function: str, arguments: str, results: str) -> None:
    """The other end, in the new process."""

    def report(value: Any) -> None:
        with Path(results).open("a") as file:
            print(json.dumps(value), file=file)

    if how == "stream":
        find(function)(report, **json.loads(arguments))
    else:
        report(find(function)(**json.loads(arguments)))


if __name__ == "__main__":
    _serve(*sys.argv[1:])
