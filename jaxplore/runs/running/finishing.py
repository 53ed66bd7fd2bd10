"""A run from its opening to its summary, for `run` and `compare`."""

import contextlib
import signal
from collections.abc import Callable
from typing import Any

from jaxplore.core.settings import JaxploreError
from jaxplore.runs.running import collection, results, runner
from jaxplore.runs.running.guide import CallbackGuide, Guide
from jaxplore.runs.running.keeping import Keeper
from jaxplore.runs.running.signals import deferred_signals
from jaxplore.runs.running.time_limit import TimeLimit
from jaxplore.runs.storage.steering import Steering


def run_and_summarise(
    keeper: Keeper,
    seed: int,
    limit: TimeLimit,
    progress: bool,
    callback: Callable | None = None,
    jitted: Any = None,
) -> tuple[Any, dict[str, Any]]:
    """The last state and the summary. An error or a signal is raised once the run is saved."""
    explorer, saves = keeper.explorer, keeper.saves
    with contextlib.ExitStack() as held:
        is_saved = keeper.record is not None
        stop = held.enter_context(deferred_signals(limit, may_kill=False, saves=is_saved))
        steering = Steering.read(saves.folder) if is_saved else Steering()
        guide = (
            CallbackGuide(explorer, steering, callback, stop)
            if callback
            else Guide(explorer, steering)
        )
        state = runner.explore(keeper, seed, stop, guide, progress, jitted)
        if saves.notes:
            results.write(saves, summary := results.summarise(explorer, state, saves))
            collection.write(saves.folder, explorer.system, state.archive)
        else:
            summary = results.totals(explorer, saves, keeper.metrics, keeper.compile_seconds)
    if stop.error:
        raise stop.error
    if stop.fault:
        raise JaxploreError(stop.fault + f"; the run is saved in {saves.folder}" * is_saved)
    if stop.signal:  # which has waited for the save
        signal.raise_signal(stop.signal)
        raise KeyboardInterrupt
    return state, summary
