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
"""The inputs of a race, with the `items`, `operations` and `bytes` of one call.

A mask `comparable` leaves some rows out of the evidence.
"""

_LEAST_SECONDS = 0.3


class Trial(NamedTuple):
    call: Callable[[], Any]
    """Does the work once, and returns when it is done."""
    evidence: Callable[[Any], np.ndarray]
    """From the first call's result, rows of numbers on which all sides should agree."""


def find(name: str) -> Callable[..., Any]:
    module, _, function = name.partition(":")
    return getattr(importlib.import_module(f"benchmarks.{module}"), function)


def prepare(work: str, sizes: dict[str, Any], folder: str) -> dict[str, float]:
    """Write the inputs, and give the counts."""
    made = find(work)(**sizes)
    np.savez(Path(folder, "work.npz"), **made)
    return {name: float(made[name]) for name in ("items", "operations", "bytes")}


def measure(
    trial: str, settings: dict[str, Any], folder: str, tolerance: float, repeats: int
) -> dict[str, Any]:
    """Items a second. The first side to run in a folder leaves the evidence for the others."""
    work, expected = dict(np.load(Path(folder, "work.npz"))), Path(folder, "evidence.npy")
    if settings.get("cores"):  # before the peer's import, which may start JAX's devices
        importlib.import_module("jaxplore").use_all_cores()
    try:
        side = find(trial)
    except ImportError as error:
        return {"skipped": str(error).partition(" (")[0]}
    call, evidence = side(work, **settings)
    start = time.perf_counter()
    result = call()
    first = time.perf_counter() - start
    if expected.exists():
        rows = work.get("comparable", ...)
        check(evidence(result)[rows], np.load(expected)[rows], tolerance)
    else:
        np.save(expected, evidence(result))
    del result

    seconds = [seconds_a_call(call) for _ in range(repeats)]
    return {
        "settings": settings,
        "rates": [float(work["items"]) / each for each in seconds],
        "compile_seconds": max(first - statistics.median(seconds), 0),
        "peak_bytes": peak_bytes(),
    }


def check(theirs: np.ndarray, ours: np.ndarray, tolerance: float) -> None:
    """Nine rows in ten must agree: at a threshold, rounding can tip a few either way."""
    gaps = np.abs(theirs - ours).reshape(len(ours), -1).max(axis=1) / np.abs(ours).max()
    if not np.mean(gaps <= tolerance) >= 0.9:
        raise AssertionError(f"this is not the same work: the gaps are {np.sort(gaps)}")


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
