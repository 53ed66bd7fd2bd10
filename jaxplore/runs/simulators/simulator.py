"""A user's simulator with the place where it runs, and the queue of its calls."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait

import jax
import numpy as np
from jaxtyping import Array, PyTree

from jaxplore.core.archive import Proposal
from jaxplore.core.settings import JaxploreError, Number, Setting
from jaxplore.core.system import System
from jaxplore.runs.simulators import outputs
from jaxplore.runs.simulators.calls import Failure, Task, attempt
from jaxplore.runs.simulators.journal import Journal
from jaxplore.runs.simulators.outputs import Output
from jaxplore.runs.simulators.workers import OnAnExecutor, Workers

Result = Output | Failure

_SECONDS_BETWEEN_LOOKS = 0.1  # at whether the run is to stop


@dataclasses.dataclass(frozen=True)
class Simulator:
    """The arguments of `run` that are about a simulator outside JAX."""

    function: Callable
    workers: int = 0
    executor: Executor | None = None
    timeout: Number | None = None

    @staticmethod
    def of(
        system: System, function: PyTree, workers: PyTree, executor: PyTree, timeout: PyTree
    ) -> "Simulator | None":
        """The checked arguments; or `None` if the system is run by JAX."""
        Setting(0, "", high=4096).check("workers", workers)
        if timeout is not None:
            Setting(1.0, "", low=0.001, high=1e6).check("timeout", timeout)
        if function is None:
            if workers or timeout or executor:
                raise JaxploreError(
                    "workers, executor and timeout are for simulate, a function outside JAX"
                )
            return None
        if not callable(function):
            raise JaxploreError(f"simulate must be a function or None, not {function!r:.60}")
        if system.can_make("rollout"):
            raise JaxploreError(
                "simulate is for a system without rollout: leave that out of Custom"
            )
        if executor is not None:
            _check_executor(executor, workers, timeout)
        return Simulator(function, int(workers or timeout is not None), executor, timeout)

    @contextlib.contextmanager
    def started(self, journal: Journal) -> Iterator["Queue"]:
        """A queue for calls. When the block ends, so does every call that is still running."""
        if not self.workers:
            yield Queue(lambda task: attempt(self.function, task), None, journal)
            return
        place: OnAnExecutor | Workers
        if self.executor:
            place = OnAnExecutor(self.function, self.executor)
        else:
            place = Workers(self.function, self.workers, self.timeout)
        threads = ThreadPoolExecutor(self.workers)
        queue = Queue(place.call, threads, journal)
        try:
            yield queue
        finally:
            queue.is_closed = True
            threads.shutdown(wait=False, cancel_futures=True)
            place.close()


def _check_executor(executor: object, workers: int, timeout: Number | None) -> None:
    if not isinstance(executor, Executor):
        raise JaxploreError(
            "executor must be a concurrent.futures.Executor, such as a Dask client's "
            f"get_executor(), not {executor!r:.60}"
        )
    if not workers:
        raise JaxploreError("with an executor, give workers: how many calls it runs at once")
    if timeout is not None:
        raise JaxploreError(
            "timeout is not for an executor, as that cannot end a call: let simulate raise instead"
        )


@dataclasses.dataclass
class Batch:
    """The calls of one step."""

    step: int
    proposal: Proposal
    tasks: list[Task]
    results: dict[int, Result]
    """By row, as far as they are known."""
    futures: dict[int, Future] = dataclasses.field(default_factory=dict)


class Queue:
    """Makes calls in the order in which they were queued, and notes each result in the journal."""

    def __init__(
        self, call: Callable[[Task], object], threads: ThreadPoolExecutor | None, journal: Journal
    ) -> None:
        self._call, self._threads, self.journal, self.is_closed = call, threads, journal, False

    def add(self, step: int, proposal: Proposal, tasks: list[Task]) -> Batch:
        """Queue the calls of a step, but for those whose results the journal has."""
        batch = Batch(step, proposal, tasks, self.journal.results(step))
        for row in range(len(tasks)):
            if self._threads and row not in batch.results:
                batch.futures[row] = self._threads.submit(self._result, batch, row)
        return batch

    def results(self, batch: Batch, gives_up: Callable[[], bool] = bool) -> Iterator[Result]:
        """Each result of a batch in turn. It ends early if `gives_up` says so while it waits."""
        for row in range(len(batch.tasks)):
            while row not in batch.results:
                if gives_up():
                    return
                if not self._threads:
                    batch.results[row] = self._result(batch, row)
                elif wait([batch.futures[row]], _SECONDS_BETWEEN_LOOKS).done:
                    batch.results[row] = batch.futures[row].result()
            yield batch.results[row]

    def _result(self, batch: Batch, row: int) -> Result:
        began = time.monotonic()
        result = outputs.read(self._call(batch.tasks[row]))
        if not self.is_closed:  # or the folder may already be another run's
            self.journal.add(batch.step, row, result, time.monotonic() - began)
        return result


@jax.jit
def seeds_of(key_data: PyTree) -> Array:
    """The seed that a simulator is given for each rollout's key."""
    return jax.vmap(jax.random.bits)(jax.random.wrap_key_data(key_data)) >> 1


def tasks_of(
    system: System, key_data: PyTree, params: PyTree, rows: np.ndarray | None = None
) -> list[Task]:
    """The arguments of a call for some rows of a batch, with the parameters as written."""
    leaves, form = jax.tree.flatten(jax.device_get(params))
    seeds = np.asarray(seeds_of(key_data)).tolist()

    def task(row: int) -> Task:
        one = jax.tree.unflatten(form, [np.array(leaf[row]) for leaf in leaves])
        return Task(seeds[row], system.as_written(one))

    return [task(row) for row in (range(len(seeds)) if rows is None else rows.tolist())]
