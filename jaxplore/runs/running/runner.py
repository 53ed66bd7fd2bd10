"""The one run loop: a compiled step, called until the budget is spent, with saves between."""

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from jaxplore.analysis.bins import occupied
from jaxplore.core.offers import HasKinds, HasPositions, KeepsElites, hardware_of, offers
from jaxplore.core.protocols import Explorer, Info
from jaxplore.core.settings import JaxploreError, warn
from jaxplore.core.starts import first_state
from jaxplore.runs.machine import describe_devices
from jaxplore.runs.running.failures import InvalidStreak, callbacks_raising_here
from jaxplore.runs.running.guide import Guide, Stop
from jaxplore.runs.running.keeping import Keeper
from jaxplore.runs.running.outside import OutsideStep
from jaxplore.runs.running.time_limit import TimeLimit
from jaxplore.runs.storage import transfer
from jaxplore.runs.storage.saves import Saves
from jaxplore.testing import why_invalid


def keys(seed: int) -> tuple[jax.Array, jax.Array]:
    """The key of `init`, and the one into which each step's number is folded."""
    init_key, steps_key = jax.random.split(jax.random.key(seed))
    return init_key, steps_key


def check_budget(explorer: Explorer, saves: Saves) -> None:
    if saves.step > explorer.steps:
        raise JaxploreError(
            f"budget must be at least the {saves.step * explorer.batch_size} rollouts that the "
            f"run has made, not {explorer.steps * explorer.batch_size}"
        )


def saved_state(explorer: Explorer, seed: int, saves: Saves) -> Any:
    """The state at the last save, or at the start if there is none."""
    check_budget(explorer, saves)
    state = first_state(explorer.init, keys(seed)[0])
    if not saves.notes:
        return state
    return transfer.restore(state, saves.state, saves.blocks(), hardware_of(explorer))


def jitted_step(explorer: Explorer) -> Any:
    """`(steps_key, number, state) -> (state, info)`, which takes over the state's memory."""

    def step(steps_key: jax.Array, number: jax.Array, state: Any) -> tuple[Any, Any]:
        return explorer.step(jax.random.fold_in(steps_key, number), state)

    return jax.jit(step, donate_argnums=2)


def explore(
    keeper: Keeper,
    seed: int,
    stop: Stop,
    guide: Guide,
    progress: bool = True,
    jitted: Any = None,
) -> Any:
    """Spend the rest of an explorer's budget, and give its last state, which is then saved.

    Runs that share a `jitted_step` compile it once.

    Raises:
        StepError: if a step fails. Nearly all that came before it is then saved.
    """
    explorer, saves, history = keeper.explorer, keeper.saves, keeper.metrics
    if progress and saves.step < explorer.steps:
        print(f"compiling for {describe_devices()} ...", file=sys.stderr)
    state, steps_key = saved_state(explorer, seed, saves), keys(seed)[1]
    keeper.adopt_folder()
    guide.show(state, history)
    if saves.step == explorer.steps or stop.is_asked():
        return state
    step = jitted or jitted_step(explorer)
    if not isinstance(step, OutsideStep):
        step = step.lower(steps_key, np.int32(0), state).compile()
    keeper.start()

    size, total = explorer.batch_size, explorer.steps * explorer.batch_size
    invalid = sum(row["invalid"] for row in history)
    streak = InvalidStreak(saves.step * size, saves.step * size - invalid)
    shown: dict[str, str] = {}
    reach, has_dropped = _Reach(), False
    # Steps that train are much slower than the others, so time left follows the overall mean rate.
    bar = tqdm(
        total=total, initial=saves.step * size, unit=" rollouts", smoothing=0, disable=not progress
    )
    with bar:
        for number in range(saves.step, explorer.steps):
            paused = time.perf_counter()
            if guide.wait():
                keeper.leave_out(pause := time.perf_counter() - paused)
                stop.limit.extend(pause)
                bar.unpause()
                if stop.signal:
                    break
            state = guide.steer(number, state)
            try:
                with callbacks_raising_here(partial(keeper.failure, number)):
                    state, info = jax.block_until_ready(step(steps_key, np.int32(number), state))
                row = _metrics(explorer, number, state, jax.tree.map(np.asarray, info), reach)
            except Exception as error:
                if (failure := keeper.failure(number, error)) is error:
                    raise
                raise failure from error
            if (
                offers(explorer, KeepsElites)
                and not has_dropped
                and (has_dropped := bool(info.dropped))
            ):
                warn("the archive is full, so new cells get no elite: most_elites is too low")
            failures = step.failures if isinstance(step, OutsideStep) else []
            row |= {"failures": failures} if failures else {}
            history.append(row | {"seconds": round(keeper.seconds, 3)})
            streak.add(size, row["invalid"])
            if streak.is_hopeless(total):
                cause = failures[-1]["message"] if failures else why_invalid(explorer, state)
                stop.fault = f"{streak.in_words(total)}: {cause}"
                if not streak.valid:  # so there is nothing to save
                    raise JaxploreError(stop.fault)
            shown |= _headlines(row, streak.rollouts - streak.valid)
            bar.set_postfix(shown, refresh=False)
            bar.update(size)

            is_wanted = guide.watch(state, info, history)
            if row["rollouts"] < total:
                stop.check_time()
            is_last = stop.is_asked() or bool(stop.fault) or row["rollouts"] == total
            keeper.keep(state, must_save=is_last or is_wanted)
            if is_wanted:
                guide.show(state, history)
            if is_last:
                break
    if offers(explorer, KeepsElites):
        _check_floor(explorer.fitness_floor, state.archive)
    return state


def _check_floor(floor: float, archive: Any) -> None:
    least = np.asarray(archive.ledger.fitness)[: int(archive.count)].min(initial=floor)
    if least < floor:
        warn(
            f"an elite's fitness is {least:.4g}, but the QD score and thresholds start at "
            f"{floor:g}: set least_fitness below it"
        )


class _Reach:
    """The cells that an archive's positions have reached. Only new rows are looked at."""

    def __init__(self) -> None:
        self._rows = 0
        self._cells: Any = False

    def coverage(self, archive: Any, count: int, bounds: Any) -> float:
        if archive.ledger is not None:  # whose rows are replaced
            self._rows, self._cells = 0, False
        new = np.asarray(archive.measures["position"])[self._rows : count]
        self._rows, self._cells = count, self._cells | occupied(new, bounds)
        return float(self._cells.mean())


def _metrics(
    explorer: Explorer, number: int, state: Any, info: Info, reach: _Reach
) -> dict[str, Any]:
    count = int(np.asarray(state.archive.count))
    row = {
        "step": number,
        "rollouts": (number + 1) * explorer.batch_size,
        "discoveries": count,
        "invalid": int(info.invalid),
        "leaves": int(info.leaves),
        "gradient_steps": int(info.training.steps),
        "loss": float(info.training.loss) if info.training.steps else None,
    }
    if offers(explorer.system, HasPositions):
        row["coverage"] = reach.coverage(state.archive, count, explorer.system.position_bounds)
    if offers(explorer.system, HasKinds):
        measures = jax.device_get(state.archive.measures)
        row |= explorer.system.census({name: rows[:count] for name, rows in measures.items()})
    if offers(explorer, KeepsElites):
        row = row | explorer.figures(state)
        row.setdefault("coverage", count / explorer.container.slots)
    return row


def _headlines(row: dict[str, Any], invalid: int) -> dict[str, str]:
    shown = {"leaves": f"{row['leaves']}"} if row["leaves"] > 1 else {}
    shown |= {"error": f"{row['loss']:.4g}"} if row["gradient_steps"] else {}
    shown |= {"invalid": f"{invalid}"} if invalid else {}
    if "kinds" in row:
        return shown | {"kinds": f"{row['kinds']}", "travelling": f"{row['travelling_kinds']}"}
    shown |= {"best": f"{row['best_fitness']:.4g}"} if row.get("best_fitness") is not None else {}
    return shown | ({"coverage": f"{row['coverage']:.1%}"} if "coverage" in row else {})


@contextlib.contextmanager
def deferred_signals(limit: TimeLimit, may_kill: bool = True) -> Iterator[Stop]:
    """Turn the first Ctrl-C or SIGTERM into a request, so that the run can save before it goes.

    Args:
        limit: the time after which the run is to stop without any signal.
        may_kill: whether a second Ctrl-C ends the process at once, which would lose a notebook.
    """
    stop = Stop(limit)
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return

    def on_signal(number: int, _: object) -> None:
        stop.signal = number
        signal.signal(signal.SIGINT, signal.SIG_DFL if may_kill else signal.default_int_handler)
        tqdm.write("saving after this step; Ctrl-C now quits at once", file=sys.stderr)

    before = {kind: signal.signal(kind, on_signal) for kind in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)
