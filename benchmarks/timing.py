"""Timing a fast path beside its plain twin."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax


class Race(NamedTuple):
    """Two calls that do the same `items` pieces of work."""

    name: str
    unit: str
    items: int
    fast: Callable[[], Any]
    plain: Callable[[], Any]
    cpu_target: float
    """How many times faster the fast path should be on a CPU."""


def plain_jit(function: Callable) -> Callable:
    """`jit` with XLA's own threading, which `use_all_cores` turns off and a twin should keep."""
    return jax.jit(function, compiler_options={"xla_cpu_multi_thread_eigen": True})


def rates(race: Race, repeats: int) -> tuple[list[float], list[float]]:
    """Items a second for each side. They take turns, so that a noisy machine slows both alike."""

    def rate(call: Callable[[], Any]) -> float:
        start = time.perf_counter()
        jax.block_until_ready(call())
        return race.items / (time.perf_counter() - start)

    _warm_up, *turns = [(rate(race.fast), rate(race.plain)) for _ in range(1 + repeats)]
    return [fast for fast, _ in turns], [plain for _, plain in turns]


def spread(values: list[float]) -> str:
    """The median, and the range."""
    digits = 0 if min(values) >= 100 else 1
    median, low, high = (f"{pick(values):,.{digits}f}" for pick in (statistics.median, min, max))
    return f"{median} ({low} to {high})"
