"""Calling a user's simulator, here or in other processes."""

import contextlib
import copy
import importlib
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from typing import Any, NamedTuple

from joblib.externals.loky import ProcessPoolExecutor

from jaxplore.core.settings import JaxploreError, one_line

_simulate: Any = None  # in a worker


class Failure(NamedTuple):
    message: str


class Workers(contextlib.AbstractContextManager):
    """Gives `simulate(*task)` for each task, or a `Failure`.

    Each worker is a pool of one process, so that one that overruns or crashes is replaced alone.
    With no workers, the function is called in this process.
    """

    def __init__(self, simulate: Callable, count: int, timeout: int | float | None) -> None:
        self._simulate, self._count, self._timeout = simulate, count, timeout
        self._idle: queue.SimpleQueue = queue.SimpleQueue()
        self._all: set[Any] = set()

    def map(self, tasks: Iterable[tuple]) -> list[Any]:
        if not self._count:
            return [_attempt(task, self._simulate) for task in tasks]
        threads = ThreadPoolExecutor(self._count)
        try:
            return list(threads.map(self._in_a_worker, tasks))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def __exit__(self, *error: object) -> None:
        for worker in list(self._all):
            worker.shutdown(kill_workers=True)

    def _in_a_worker(self, task: tuple) -> Any:
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            worker = self._started()
        try:
            result = worker.submit(_attempt, task).result(self._timeout)
        except (TimeoutError, BrokenExecutor) as error:
            self._all.discard(worker)
            worker.shutdown(kill_workers=True)
            is_late = isinstance(error, TimeoutError)
            return Failure(f"it overran {self._timeout} s" if is_late else "its process died")
        self._idle.put(worker)
        return result

    def _started(self) -> Any:
        """A worker that has made its imports, which must not count against a rollout's time."""
        self._all.add(worker := ProcessPoolExecutor(1))
        try:
            worker.submit(_settle_in, self._simulate, os.getpid(), bool(self._timeout)).result()
        except Exception as error:
            cause = one_line(error)
            raise JaxploreError(f"simulate cannot be sent to a worker process ({cause})") from error
        return worker


def _settle_in(simulate: Callable, parent: int, is_timed: bool) -> None:
    """Leave Ctrl-C and SIGTERM to the parent, which ends its step first; and do not outlive it."""
    global _simulate
    _simulate = simulate
    if is_timed:  # or the first use of `jx.Outcome` would spend seconds on imports
        _ = importlib.import_module("jaxplore").Outcome
    for kind in signal.SIGINT, signal.SIGTERM:
        signal.signal(kind, lambda *_: None)  # a program that it starts would inherit SIG_IGN

    def follow() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


def _attempt(task: tuple, simulate: Callable | None = None) -> Any:
    try:
        return copy.deepcopy((simulate or _simulate)(*task))  # it may use its arrays again
    except (Exception, SystemExit) as error:
        return Failure(one_line(error))
