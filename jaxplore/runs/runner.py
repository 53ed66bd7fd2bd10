"""The loop on the host: one compiled step, called until the budget is spent."""

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import psutil
from jaxtyping import PyTree
from tqdm import tqdm

from jaxplore.analysis.coverage import coverage
from jaxplore.core.protocols import Explorer
from jaxplore.core.settings import JaxploreError

_HOPELESS_ROLLOUTS = 500


class Result(NamedTuple):
    """Where a run ended."""

    state: Any
    rollouts: int
    invalid: int
    seconds: float
    """From the start, compilation included."""
    compile_seconds: float
    finished: bool
    """False if the run was stopped before its budget."""


def check_memory(explorer: Explorer) -> None:
    """Refuse, before anything is compiled, a state that is larger than the devices' memory."""
    shapes: PyTree = jax.eval_shape(lambda: explorer.init(jax.random.key(0)))
    needed = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))
    stats = [device.memory_stats() or {} for device in jax.devices()]
    on_accelerators = sum(device.get("bytes_limit", 0) for device in stats)
    available = on_accelerators or psutil.virtual_memory().total
    needed *= 1 if on_accelerators else 2  # saving gathers a copy
    if needed > available:
        raise JaxploreError(
            f"this run needs {needed / 1e9:,.1f} GB, but there are only {available / 1e9:,.1f} GB: "
            "lower budget, or the size of the observations"
        )


def explore(
    explorer: Explorer, seed: int, progress: bool = True, stop: threading.Event | None = None
) -> Result:
    """Spend an explorer's budget. Setting `stop` ends the run after the step in hand.

    With `init_key, steps_key = split(key(seed))`, step `n` takes the key `fold_in(steps_key, n)`.
    """
    start = time.perf_counter()
    if progress:
        print(f"compiling for {describe_devices()} ...", file=sys.stderr)
    init_key, steps_key = jax.random.split(jax.random.key(seed))
    state = jax.jit(explorer.init)(init_key)
    step = jax.jit(explorer.step, donate_argnums=1).lower(steps_key, state).compile()
    compile_seconds = time.perf_counter() - start

    total = explorer.steps * explorer.batch_size
    rollouts = invalid = 0
    shown: dict[str, str] = {}
    # Steps that train are much slower than the others, so time left follows the overall mean rate.
    bar = tqdm(total=total, unit=" rollouts", smoothing=0, disable=not progress)
    with bar:
        for number in range(explorer.steps):
            state, info = step(jax.random.fold_in(steps_key, number), state)
            info = jax.device_get(info)
            rollouts += explorer.batch_size
            invalid += int(info.invalid)
            if invalid == rollouts >= min(total, _HOPELESS_ROLLOUTS):
                raise JaxploreError(f"all {rollouts} rollouts so far were invalid or not finite")
            shown |= {"leaves": f"{info.leaves}"} if info.leaves > 1 else {}
            shown |= {"error": f"{info.lesson.loss:.4g}"} if info.lesson.steps else {}
            shown |= {"invalid": f"{invalid}"} if invalid else {}
            if progress and (covered := coverage_of(explorer, state)) is not None:
                shown["coverage"] = f"{covered:.1%}"
            bar.set_postfix(shown, refresh=False)
            bar.update(explorer.batch_size)
            if stop and stop.is_set():
                break
    seconds = time.perf_counter() - start
    return Result(state, rollouts, invalid, seconds, compile_seconds, finished=rollouts == total)


def coverage_of(explorer: Explorer, state: Any) -> float | None:
    """The archive's coverage, if the system has a `position` and `position_bounds`."""
    bounds = getattr(explorer.system, "position_bounds", None)
    if bounds is None:
        return None
    positions, count = jax.device_get((state.archive.measures["position"], state.archive.count))
    return coverage(positions[:count], bounds)


def describe_devices() -> str:
    return f"{jax.device_count()} × {jax.devices()[0].device_kind}"


@contextlib.contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into a flag: a step or a save that is cut short would lose the run."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return

    def on_interrupt(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        tqdm.write("stopping after this step; Ctrl-C again quits without saving", file=sys.stderr)

    before = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, before)
