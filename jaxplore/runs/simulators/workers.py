"""The places where a simulator is called: worker processes of our own, or a user's executor."""

import contextlib
import importlib
import os
import pickle
import queue
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from typing import Any, NamedTuple

import joblib
import psutil
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.backend import get_context

from jaxplore.core.settings import JaxploreError, Number, one_line
from jaxplore.runs.simulators.calls import Failure, Task, attempt

_THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS"),
)

_given: dict[str, Any] = {}
"""In a worker process, what the parent has sent it."""


class OnAnExecutor:
    """Calls a simulator through any `concurrent.futures.Executor`, which stays the user's."""

    def __init__(self, simulate: Callable, executor: Executor) -> None:
        self._simulate, self._executor = _sendable(simulate), executor
        self._running: set[Future] = set()

    def call(self, task: Task) -> object:
        """Wait for the result of one call. Several threads may do this at once."""
        try:
            future = self._executor.submit(attempt, self._simulate, task)
        except Exception as error:
            raise JaxploreError(f"the executor takes no call ({one_line(error)})") from error
        self._running.add(future)
        try:
            return future.result()
        except (BrokenExecutor, CancelledError, OSError) as error:  # no fault of the parameters
            raise JaxploreError(f"the executor has failed ({one_line(error)})") from error
        except Exception as error:  # as when this very call has killed several workers
            return Failure(one_line(error))
        finally:
            self._running.discard(future)

    def close(self) -> None:
        for future in list(self._running):
            future.cancel()


class _Worker(NamedTuple):
    pool: ProcessPoolExecutor
    has_begun: Any
    """An event that the process sets when it calls the simulator."""


class Workers:
    """Calls a simulator in up to `count` processes.

    Each worker is a pool of one process, so that one that overruns or crashes is replaced alone.
    """

    def __init__(self, simulate: Callable, count: int, timeout: Number | None) -> None:
        self._simulate, self._timeout, self._is_closed = simulate, timeout, False
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._all: set[_Worker] = set()
        threads = str(max(joblib.cpu_count() // count, 1))
        self._environment = {name: os.environ.get(name, threads) for name in _THREAD_VARIABLES}

    def call(self, task: Task) -> object:
        """Wait for the result of one call. Up to `count` threads may do this at once."""
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            worker = self._started()
        try:
            worker.has_begun.clear()
            call = worker.pool.submit(_attempt_in_a_worker, task)
            # A process that has just been replaced first makes its imports, which are not timed.
            while self._timeout and not (worker.has_begun.wait(0.05) or call.done()):
                pass
            result = call.result(self._timeout)
        except (TimeoutError, BrokenExecutor) as error:
            self._all.discard(worker)
            worker.pool.shutdown(kill_workers=True)
            if self._is_closed:
                raise CancelledError from error
            is_late = isinstance(error, TimeoutError)
            return Failure(f"it overran {self._timeout} s" if is_late else "its process died")
        except Exception as error:
            if self._is_closed:
                raise CancelledError from error
            result = Failure(f"its result cannot be sent back ({one_line(error)})", True)
        self._idle.put(worker)
        return result

    def close(self) -> None:
        """End every worker, and any program that it has started."""
        self._is_closed = True
        for worker in list(self._all):
            worker.pool.shutdown(kill_workers=True)

    def _started(self) -> _Worker:
        """A worker that is seen to be able to load the simulator.

        loky replaces a process that has grown by 300 MB, and gives the new one only the arguments
        of its initializer. So all that a process needs is among those.
        """
        try:
            has_begun = get_context().Event()
            sent = pickle.dumps(_sendable(self._simulate))
            given = sent, has_begun, os.getpid(), bool(self._timeout)
            pool = ProcessPoolExecutor(
                1, initializer=_settle_in, initargs=given, env=self._environment
            )
            self._all.add(worker := _Worker(pool, has_begun))
            pool.submit(_load).result()
        except Exception as error:
            cause = one_line(error)
            raise JaxploreError(f"simulate cannot be sent to a worker process ({cause})") from error
        if self._is_closed:
            pool.shutdown(kill_workers=True)
            raise CancelledError
        return worker


def _sendable(simulate: Callable) -> Callable:
    """A function that plain pickling can send, also if it is a closure or is in a notebook."""
    return joblib.wrap_non_picklable_objects(simulate, keep_wrapper=False)


def _settle_in(sent: bytes, has_begun: object, parent: int, is_timed: bool) -> None:
    """Leave Ctrl-C and SIGTERM to the parent, which saves first; and do not outlive it."""
    _given.update(sent=sent, has_begun=has_begun)
    if os.name == "posix":  # or Ctrl-C would kill a program that it has started, and fail its call
        os.setpgrp()
    for kind in signal.SIGINT, signal.SIGTERM:
        signal.signal(kind, lambda *_: None)  # a program that it starts would inherit SIG_IGN
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    if is_timed:  # or the first use of `jx.Outcome` would spend seconds on imports
        _ = importlib.import_module("jaxplore").Outcome


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            child.kill()
    os._exit(1)


def _load() -> None:
    """This is no part of the initializer, where an error would kill the process without a word."""
    if "simulate" not in _given:
        _given["simulate"] = pickle.loads(_given.pop("sent"))


def _attempt_in_a_worker(task: Task) -> object:
    _load()
    _given["has_begun"].set()
    return attempt(_given["simulate"], task)
