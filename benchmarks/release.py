"""Time whole commands of this checkout beside those of another, such as a release.

git worktree add ../before b8e6e49 && python -m benchmarks.release ../before
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]


class Command(NamedTuple):
    title: str
    words: str
    target: int
    turns: int = 1
    """How often it is run with one cache of compiled programs. The last turn counts."""


COMMANDS = {
    "example": Command("`examples/lenia_holmes.py`, cold", "examples/lenia_holmes.py --quiet", 2),
    "smoke": Command("`smoke`, a second time", "examples/lenia_holmes.py --preset smoke", 3, 2),
    "cheap": Command("IMGEP, 100,000 rollouts of 4 numbers", "benchmarks/cheap.py 100000 4", 8),
    "longer": Command("the same, of 50 numbers", "benchmarks/cheap.py 100000 50", 8),
}


def measure(checkout: Path, command: Command) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    script, *arguments = command.words.split()
    with tempfile.TemporaryDirectory() as home:
        variables = os.environ | {"PYTHONPATH": str(checkout.resolve()), "XDG_CACHE_HOME": home}
        variables.pop("JAX_COMPILATION_CACHE_DIR", None)
        for _ in range(command.turns):
            start, words = time.perf_counter(), [sys.executable, ROOT / script, *arguments]
            process = subprocess.Popen(words, cwd=home, env=variables, stdout=sys.stderr)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise SystemExit(f"{command.words} failed in {checkout}")
        return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.release", description=__doc__)
    parser.add_argument("before", type=Path, help="the other checkout")
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    options = parser.parse_args()
    print("| command | before | now | ratio | target |\n|---|---|---|---|---|")
    for command in map(COMMANDS.__getitem__, options.only):
        before, now = (measure(checkout, command) for checkout in (options.before, ROOT))
        ratio, sides = before[0] / now[0], (f"{s:.1f} s, {gb:.2f} GB" for s, gb in (before, now))
        verdict = f"{command.target}×, {'met' if ratio >= command.target else '**missed**'}"
        print("", command.title, *sides, f"{ratio:.1f}×", verdict, "", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
