"""One side of a race: its first call, the check of what it did, and its timed calls."""

import importlib
import resource
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Work = dict[str, np.ndarray]
"""The inputs of a race, with one call's `items`, and for a floor its `operations` and `bytes`.

A mask `comparable` leaves some rows out of the evidence.
"""

WORK, EVIDENCE = "work.npz", "evidence.npz"

_LEAST_SECONDS = 0.3


class Trial(NamedTuple):
    call: Callable[[], Any]
    """Does the work once, and returns when it is done."""
    evidence: Callable[[Any], np.ndarray]
    """From the first call's result, rows of numbers on which all sides should agree."""
    turns: int = 1
    """How many times a call goes through the items."""


def find(name: str) -> Callable[..., Any]:
    module, _, function = name.partition(":")
    return getattr(importlib.import_module(f"benchmarks.{module}"), function)


def prepare(work: str, sizes: dict[str, Any], folder: str) -> dict[str, float]:
    """Write the inputs, and give the counts."""
    made = find(work)(**sizes)
    _save(Path(folder, WORK), made)
    return {name: float(made[name]) for name in ("items", "operations", "bytes") if name in made}


def load(folder: str | Path, count: int = 0) -> Work:
    """The inputs; with a `count`, only those of the first so many items."""
    work = dict(np.load(Path(folder, WORK)))
    if not count:
        return work
    by_item = {name for name, values in work.items() if values.shape[:1] == (work["items"],)}
    return work | {name: work[name][:count] for name in by_item} | {"items": np.array(count)}


def answer(trial: str, settings: dict[str, Any], folder: str, count: int) -> None:
    """Leave the evidence of a side for the others, and do not time it."""
    call, evidence, _ = find(trial)(load(folder, count), **settings)
    _save(Path(folder, EVIDENCE), {"rows": evidence(call())})


def measure(
    trial: str,
    settings: dict[str, Any],
    folder: str,
    tolerance: float | None,
    repeats: int,
    count: int = 0,
) -> dict[str, Any]:
    """Items a second. The first side to run in a folder leaves the evidence for the others.

    A side whose `gap` to that is over the tolerance is not timed, unless there is no tolerance.
    """
    work, expected = load(folder, count), Path(folder, EVIDENCE)
    if settings.get("cores"):  # before the peer's import, which may start JAX's devices
        importlib.import_module("jaxplore").use_all_cores()
    try:
        side = find(trial)
    except ImportError as error:
        return {"skipped": str(error).partition(" (")[0]}
    call, evidence, turns = side(work, **settings)
    start = time.perf_counter()
    result = call()
    first = time.perf_counter() - start
    found = evidence(result)
    del result
    if not expected.exists():
        _save(expected, {"rows": found})
    apart = gap(found, np.load(expected)["rows"], work.get("comparable"))
    if tolerance is not None and not apart <= tolerance:
        raise AssertionError(f"this is not the same work: the gap is {apart}")

    seconds = [seconds_a_call(call) for _ in range(repeats)]
    return {
        "settings": settings,
        "rates": [turns * float(work["items"]) / each for each in seconds],
        "compile_seconds": max(first - statistics.median(seconds), 0),
        "peak_bytes": peak_bytes(),
        "gap": apart,
    }


def gap(theirs: np.ndarray, ours: np.ndarray, comparable: np.ndarray | None = None) -> float:
    """Within which nine in ten of the rows that both have agree, over the largest value of ours.

    Not all must: at a threshold, rounding can tip a few either way.
    """
    rows = np.arange(min(len(theirs), len(ours)))
    rows = rows if comparable is None else rows[comparable[rows]]
    gaps = np.abs(theirs[rows] - ours[rows]).reshape(len(rows), -1).max(axis=1)
    most = np.quantile(np.where(np.isnan(gaps), np.inf, gaps), 0.9, method="inverted_cdf")
    return float(most / np.abs(ours[rows]).max())


def _save(path: Path, arrays: Work) -> None:
    """In one piece, as the process may be killed and the next one reads it."""
    partial = path.with_stem("partial")
    np.savez(partial, **arrays)
    partial.replace(path)


def seconds_a_call(call: Callable[[], Any]) -> float:
    start, calls = time.perf_counter(), 0
    while (passed := time.perf_counter() - start) < _LEAST_SECONDS:
        call()
        calls += 1
    return passed / calls


def peak_bytes() -> int:
    """On the accelerator if the work ran on one, else of the whole process."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        return torch.cuda.max_memory_allocated()
    if (jax := sys.modules.get("jax")) and (memory := jax.local_devices()[0].memory_stats()):
        return memory["peak_bytes_in_use"]
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
