"""The one run loop: compiled steps, called until the budget is spent, with saves between."""

import sys
import time
from collections.abc import Callable

import jax
import numpy as np
from jax.stages import Wrapped
from jaxtyping import PyTree

from jaxplore.analysis.bins import occupied
from jaxplore.core.archive import Archive
from jaxplore.core.control import take
from jaxplore.core.explorer import BaseExplorer, ExplorerState
from jaxplore.core.settings import JaxploreError, Json
from jaxplore.core.space import TrainingStats
from jaxplore.core.starts import first_state
from jaxplore.runs.machine import describe_devices
from jaxplore.runs.running import growth
from jaxplore.runs.running.checkpoints import Checkpointer
from jaxplore.runs.running.failures import FailureLog, InvalidStreak
from jaxplore.runs.running.guide import Guide, Stop
from jaxplore.runs.running.outside import OutsideStep
from jaxplore.runs.running.pacing import Pace
from jaxplore.runs.running.progress import ProgressBar
from jaxplore.runs.running.stepping import StepRecord, Steps, jitted_steps, run_keys
from jaxplore.runs.storage import transfer
from jaxplore.runs.storage.saves import Saves
from jaxplore.testing import why_invalid

_NO_TRAINING = TrainingStats._make([0, 0.0])


def saved_state(explorer: BaseExplorer, seed: int, saves: Saves) -> ExplorerState:
    """The state at the last save, or at the start if there is none."""
    if saves.step > explorer.steps:
        raise JaxploreError(
            f"budget must be at least the {saves.step * explorer.batch_size} rollouts that the "
            f"run has made, not {explorer.steps * explorer.batch_size}"
        )
    roomy = explorer.with_room_for(len(saves.ids))
    state = first_state(roomy.init, run_keys(seed)[0])
    if not saves.notes:
        return state
    return transfer.restore(state, saves.state, saves.blocks(), explorer.hardware)


def explore(
    checkpoints: Checkpointer,
    seed: int,
    stop: Stop,
    guide: Guide,
    progress: bool = True,
    jitted: Wrapped | OutsideStep | None = None,
) -> ExplorerState:
    """Spend the rest of an explorer's budget, and give its last state, which is then saved.

    Runs that share a `jitted_steps` compile it once.

    Raises:
        StepError: if a step fails. Nearly all that came before it is then saved.
    """
    explorer, saves, history = checkpoints.explorer, checkpoints.saves, checkpoints.metrics
    resumed_at, failed = saves.step, FailureLog(history)
    if progress and saves.step < explorer.steps:
        print(f"compiling for {describe_devices(explorer.hardware.devices)} ...", file=sys.stderr)
    state, steps_key = saved_state(explorer, seed, saves), run_keys(seed)[1]
    checkpoints.adopt_folder()
    guide.show(state, history)
    if saves.step == explorer.steps or stop.is_asked():
        return state
    if growth.steps_with_room(explorer, state) < 2:  # so as not to compile again at once
        state = growth.with_more_room(explorer, state)
    jitted = jitted or jitted_steps(explorer)
    steps: Callable[..., Steps | None] = jitted
    if isinstance(jitted, OutsideStep):
        # A run advances by one step, however short its time limit is.
        jitted.is_asked_to_stop = lambda: (
            bool(stop.signal) or (len(history) > resumed_at and stop.limit.seconds_left <= 0)
        )
    else:
        steps = jitted.lower(steps_key, np.int32(0), np.int32(1), state).compile()
    checkpoints.start()

    size, total = explorer.batch_size, explorer.steps * explorer.batch_size
    invalid = sum(row["invalid"] for row in history)
    streak = InvalidStreak(saves.step * size, saves.step * size - invalid)
    pace, room, reach = Pace(), 1, _Reach()
    with ProgressBar(saves.step * size, total, progress) as bar:
        while (first := len(history)) < explorer.steps:
            paused = time.perf_counter()
            if guide.wait():
                checkpoints.leave_out(pause := time.perf_counter() - paused)
                stop.limit.extend(pause)
                bar.unpause()
                if stop.signal:
                    break
            state = guide.steer(first, state)
            count = pace.count(min(room, guide.steps_without_acting(first)), checkpoints.save_every)
            began = checkpoints.seconds
            try:
                made = steps(steps_key, np.int32(first), np.int32(count), state)
                if made is None:  # the calls that have ended are in the journal
                    stop.check_time()
                    checkpoints.keep(state, must_save=len(history) > saves.step)
                    break
                state, info = jax.block_until_ready((made.state, made.info))
                room = min(made.room, growth.steps_with_room(explorer, state))
                rows = _rows_of(explorer, first, made, reach)
            except Exception as error:
                if (failure := checkpoints.failure(first, count, error)) is error:
                    raise
                raise failure from error
            failures = steps.failures if isinstance(steps, OutsideStep) else []
            failed.add(
                rows[-1], failures or failed.of_jax(explorer.system, rows[-1], made.attempts)
            )
            for row, seconds in zip(
                rows, pace.add(len(rows), began, checkpoints.seconds), strict=True
            ):
                history.append(row | {"seconds": round(seconds, 3)})
                streak.add(size, row["invalid"])
            if streak.is_hopeless(total):
                cause = failures[-1]["message"] if failures else why_invalid(explorer, state)
                stop.fault = f"{streak.in_words(total)}: {cause}"
                if not streak.valid:  # so there is nothing to save
                    raise JaxploreError(stop.fault)
            if not room and len(history) < explorer.steps:
                try:  # `jitted` compiles again for the new shapes
                    state, steps, room = growth.with_more_room(explorer, state), jitted, 1
                except JaxploreError as error:
                    stop.fault = f"the archive is full and cannot grow, as {error}"
            bar.advance_to(rows[-1], streak.rollouts - streak.valid)

            is_wanted, is_spent = guide.watch(state, info, history), len(history) == explorer.steps
            if not is_spent:
                stop.check_time()
            is_last = stop.is_asked() or bool(stop.fault) or is_spent
            checkpoints.keep(state, must_save=is_last or is_wanted)
            if is_wanted:
                guide.show(state, history)
            if is_last:
                break
    return state


class _Reach:
    """Tracks the cells that an archive's positions have reached, reading only the new rows."""

    def __init__(self) -> None:
        self._rows = 0
        self._cells: np.ndarray | bool = False

    def coverage(self, positions: PyTree, count: int, bounds: PyTree, are_replaced: bool) -> float:
        if are_replaced:
            self._rows, self._cells = 0, False
        new = np.asarray(positions)[self._rows : count]
        self._rows, self._cells = count, self._cells | occupied(new, bounds)
        return float(np.mean(self._cells))


def _rows_of(explorer: BaseExplorer, first: int, made: Steps, reach: _Reach) -> list[Json]:
    """The metrics of each step of a call.

    The records may be views of the state's memory. They must not outlive this function, or the next
    call would copy the state.
    """
    records = made.records()
    return [
        _metrics(explorer, number, record, made.state.archive, reach)
        for number, record in enumerate(records, first)
    ]


def _metrics(
    explorer: BaseExplorer, number: int, record: StepRecord, archive: Archive, reach: _Reach
) -> Json:
    """One step's row of metrics. The archive may be that of a later step."""
    count, info, system = int(record.discoveries), record.info, explorer.system
    training = info.training or _NO_TRAINING
    row: Json = {
        "step": number,
        "rollouts": (number + 1) * explorer.batch_size,
        "discoveries": count,
        "invalid": int(info.invalid),
        "leaves": int(info.leaves),
        "gradient_steps": int(training.steps),
        "loss": float(training.loss) if training.steps else None,
    }
    are_replaced = archive.ledger is not None
    measures = record.measures if are_replaced else archive.measures
    if system.position_bounds is not None:
        positions, bounds = measures["position"], system.position_bounds
        row["coverage"] = reach.coverage(positions, count, bounds, are_replaced)
    if system.defines("summary"):
        row |= system.summary(take(jax.device_get(measures), slice(count)))
    row |= explorer.figures(record.for_figures)
    if explorer.slots:
        row.setdefault("coverage", count / explorer.slots)
    return row
