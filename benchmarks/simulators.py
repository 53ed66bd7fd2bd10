"""What `explore` makes of a Python simulator's time, for the table of docs/performance.md.

    python -m benchmarks.simulators

Every call logs its seed and its times, so the figures do not rest on the run's own clock.
"""

import functools
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.tables import table, verdict

_RANGES = {"rate": (0, 1), "speed": (0, 5)}
_BUDGET, _WORKERS = 2000, 8
_LEAST_BUSY, _MOST_MILLISECONDS = 0.75, 3


def simulate(log: Path, seconds: float, seed: int, params: dict[str, float]) -> np.ndarray:
    """A damped wave, after a wait that is 40 times as long in 3 calls of 100."""
    began = time.time()
    if seconds:
        time.sleep(seconds * (40 if seed % 100 < 3 else 1))
    wave = np.exp(-params["rate"] * np.arange(100) / 10) * np.sin(params["speed"] * np.arange(100))
    with log.open("a") as file:
        file.write(f"{seed} {began} {time.time()}\n")
    return wave


def explore(home: Path, seconds: float, budget: int = _BUDGET, **options: object) -> np.ndarray:
    """Make or resume a run, and give the seed, the start and the end of each call so far."""
    import jaxplore as jx

    home.mkdir(exist_ok=True)
    function = functools.partial(simulate, home / "log", seconds)
    options |= {"budget": budget, "out": home / "run", "resume": True, "progress": False}
    jx.explore(function, _RANGES, **options)
    return np.loadtxt(home / "log")


def busy_share(home: Path) -> float:
    """The share of the workers' time in calls, from the first call to the end of the last."""
    _, began, ended = explore(home, 0.1, workers=_WORKERS).T
    return (ended - began).sum() / (_WORKERS * (ended.max() - began.min()))


def own_milliseconds(home: Path) -> float:
    """The time between calls, over the second half of a run, by when all has been compiled."""
    _, began, ended = explore(home, 0)[_BUDGET // 2 :].T
    return 1000 * (began[1:] - ended[:-1]).mean()


def in_mid_run(home: Path, kill: Callable[[], object]) -> None:
    """Call `kill`, in a thread, once 200 calls have ended, and note the time."""

    def wait_and_kill() -> None:
        while not (home / "log").exists() or (home / "log").read_text().count("\n") < 200:
            time.sleep(0.037)
        (home / "killed").write_text(str(time.time()))
        kill()

    threading.Thread(target=wait_and_kill, daemon=True).start()


def repeated(home: Path, calls: np.ndarray) -> int:
    """How many of the calls that had ended before the kill were made again."""
    seeds, _, ended = calls.T
    is_earlier = ended < float((home / "killed").read_text())
    return len(set(seeds[is_earlier]) & set(seeds[~is_earlier]))


def repeats_after_a_kill(home: Path) -> int:
    call = f"explore(Path({str(home)!r}), 0.05, 400, workers=4)"
    program = f"from benchmarks.simulators import *; {call}"
    with subprocess.Popen([sys.executable, "-c", program]) as search:
        in_mid_run(home, search.kill)
    if search.returncode != -signal.SIGKILL:
        raise RuntimeError("the search ended before it was killed")
    time.sleep(1)  # in which its workers end
    return repeated(home, explore(home, 0.05, 400, workers=4))


def repeats_on_dask(home: Path) -> int:
    from distributed import Client

    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with Client(n_workers=4, **local) as client:
        victim = min(client.run(os.getpid).values())
        in_mid_run(home, lambda: os.kill(victim, signal.SIGKILL))
        return repeated(home, explore(home, 0.05, 400, executor=client.get_executor(), workers=4))


def rows(home: Path) -> Iterator[tuple[str, str, str]]:
    own = own_milliseconds(home / "own")
    yield "own time for each call", f"{own:.2f} ms", verdict("3 ms", own < _MOST_MILLISECONDS)
    busy = busy_share(home / "busy")
    yield "8 workers are busy", f"{busy:.0%}", verdict("75%", busy >= _LEAST_BUSY)
    for victim, repeats in ("a Dask worker", repeats_on_dask), ("the search", repeats_after_a_kill):
        count = repeats(home / repeats.__name__)
        yield (
            f"finished calls repeated after kill -9 of {victim}",
            str(count),
            verdict("0", not count),
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        print(table("Python simulators|measured|target", rows(Path(home))))


if __name__ == "__main__":
    main()
