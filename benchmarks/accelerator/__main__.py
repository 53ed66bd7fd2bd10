"""Time jaxplore on whatever JAX finds, in stages from cheap to dear.

Each stage has a process and a time limit of its own, and each result is written as it comes. With
the same folder, a second call goes on where the first stopped.
"""

import argparse
import json
import math
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks import apart
from benchmarks.accelerator import results
from benchmarks.accelerator.stages import STAGES, Stage

_LEAST_SECONDS = 5  # in which no stage could do more than start
_CLOSING_SECONDS = 1


def main(arguments: list[str] | None = None, stages: Mapping[str, Stage] = STAGES) -> int:
    """Gives the exit status: 1 if a stage failed, or an answer differs from the CPU's."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accelerator", description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder of the results")
    parser.add_argument("--minutes", type=float, default=math.inf, help="for all stages together")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=stages,
        metavar="STAGE",
        help=f"these stages, in the order given, from: {', '.join(stages)}",
    )
    options = parser.parse_args(arguments)
    if not 60 * options.minutes >= 2 * _LEAST_SECONDS:
        parser.error(f"minutes must be at least {2 * _LEAST_SECONDS / 60:.2f}")
    deadline = time.monotonic() + 60 * options.minutes - _CLOSING_SECONDS
    try:
        log = results.Log(options.out)
    except (OSError, json.JSONDecodeError) as error:
        parser.error(f"cannot keep results in {options.out}: {error}")

    wanted = list(dict.fromkeys(options.only or stages))
    with tempfile.TemporaryDirectory() as scratch:
        try:
            for name in wanted:
                if not log.has_ended(name) and deadline - time.monotonic() >= _LEAST_SECONDS:
                    run_stage(name, stages[name], deadline, log, scratch)
        except KeyboardInterrupt:
            print("interrupted", file=sys.stderr)
    print(f"\n{log.markdown()}\nThe tables and their JSON are in {options.out}")
    if left := [name for name in wanted if not log.has_ended(name)]:
        print(f"The same command goes on with: {' '.join(left)}")
    return int(log.has_faults)


def run_stage(name: str, stage: Stage, deadline: float, log: results.Log, scratch: str) -> None:
    """A stage that the deadline cuts short is `paused`, and has not ended."""
    start = time.monotonic()
    seconds = min(stage.seconds, deadline - start)
    print(f"{name}, for up to {seconds:.0f} s ...", flush=True)
    given = {"out": str(log.folder.resolve()), "scratch": scratch, "done": log.names(name)}
    ending: dict[str, Any] = {"status": "done"}
    try:
        for result in apart.stream(
            stage.function, seconds, stage.grace, stage.environment, **stage.arguments, **given
        ):
            log.add(name, result)
            print(f"  {results.line(result)}", flush=True)
    except apart.UnfinishedError as error:
        late = "overran" if seconds == stage.seconds else "paused"
        ending = {"status": late if error.is_late else "failed", "last_lines": str(error)}
        print(f"  {ending['status']}\n{error}".rstrip(), flush=True)
    log.end(name, ending | {"seconds": round(time.monotonic() - start, 1)})


if __name__ == "__main__":
    sys.exit(main())
