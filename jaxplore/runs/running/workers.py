"""Calling a user's simulator, here or in other processes."""

import contextlib
import copy
import importlib
import os
import pickle
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from typing import Any, NamedTuple

from joblib import wrap_non_picklable_objects
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.backend import get_context

from jaxplore.core.settings import JaxploreError, Json, one_line

_given: Json = {}
"""In a worker process, what the parent has sent it."""


class Failure(NamedTuple):
    message: str


class _Worker(NamedTuple):
    pool: ProcessPoolExecutor
    has_begun: Any
    """Set by the process when it calls the simulator."""


class Workers(contextlib.AbstractContextManager):
    """Gives `simulate(*task)` for each task, or a `Failure`.

    Each worker is a pool of one process, so that one that overruns or crashes is replaced alone.
    With no workers, the function is called in this process.
    """

    def __init__(self, simulate: Callable, count: int, timeout: int | float | None) -> None:
        self._simulate, self._count, self._timeout = simulate, count, timeout
        self._idle: queue.SimpleQueue = queue.SimpleQueue()
        self._all: set[_Worker] = set()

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
            worker.pool.shutdown(kill_workers=True)

    def _in_a_worker(self, task: tuple) -> Any:
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            worker = self._started()
        try:
            worker.has_begun.clear()
            call = worker.pool.submit(_attempt_in_a_worker, task)
            # A process that has just been replaced first makes its imports, which are not timed.
            while not (worker.has_begun.wait(0.05) or call.done()):
                pass
            result = call.result(self._timeout)
        except (TimeoutError, BrokenExecutor) as error:
            self._all.discard(worker)
            worker.pool.shutdown(kill_workers=True)
            is_late = isinstance(error, TimeoutError)
            return Failure(f"it overran {self._timeout} s" if is_late else "its process died")
        self._idle.put(worker)
        return result

    def _started(self) -> _Worker:
        """A worker that is seen to be able to load the simulator.

        loky replaces a process that has grown by 300 MB, and gives the new one only the arguments
        of its initializer. So all that a process needs is among those.
        """
        try:
            sent = pickle.dumps(wrap_non_picklable_objects(self._simulate, keep_wrapper=False))
            has_begun = get_context().Event()
            given = sent, has_begun, os.getpid(), bool(self._timeout)
            pool = ProcessPoolExecutor(1, initializer=_settle_in, initargs=given)
            self._all.add(worker := _Worker(pool, has_begun))
            pool.submit(_load).result()
        except Exception as error:
            cause = one_line(error)
            raise JaxploreError(f"simulate cannot be sent to a worker process ({cause})") from error
        return worker


def _settle_in(sent: bytes, has_begun: Any, parent: int, is_timed: bool) -> None:
    """Leave Ctrl-C and SIGTERM to the parent, which ends its step first; and do not outlive it."""
    _given.update(sent=sent, has_begun=has_begun)
    if is_timed:  # or the first use of `jx.Outcome` would spend seconds on imports
        _ = importlib.import_module("jaxplore").Outcome
    for kind in signal.SIGINT, signal.SIGTERM:
        signal.signal(kind, lambda *_: None)  # a program that it starts would inherit SIG_IGN

    def follow() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


def _load() -> None:
    """This is no part of the initializer, where an error would kill the process without a word."""
    if "simulate" not in _given:
        _given["simulate"] = pickle.loads(_given.pop("sent"))


def _attempt_in_a_worker(task: tuple) -> Any:
    _load()
    _given["has_begun"].set()
    return _attempt(task, _given["simulate"])


def _attempt(task: tuple, simulate: Callable) -> Any:
    try:
        return copy.deepcopy(simulate(*task))  # it may use its arrays again
    except (Exception, SystemExit) as error:
        return Failure(one_line(error))
