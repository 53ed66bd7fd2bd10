"""Timing a side by its CPU seconds on one core, which leaves out any wait for a busy machine."""

import time
from typing import Any
from unittest import mock

import psutil

from benchmarks.trial import find


def search(side: str, **arguments: Any) -> dict[str, Any]:
    """Call a side's function in this process, which must not yet have started JAX."""
    process = psutil.Process()
    process.cpu_affinity(process.cpu_affinity()[:1])
    with mock.patch("time.perf_counter", time.process_time):  # also for the log of `jx.run`
        return find(side)(**arguments)
