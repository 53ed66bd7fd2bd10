"""A run from its opening to its summary, for `run` and `compare`."""

import signal
from collections.abc import Callable

from jax.stages import Wrapped

from jaxplore.core.explorer import ExplorerState
from jaxplore.core.settings import JaxploreError, Json
from jaxplore.runs.running import results, runner
from jaxplore.runs.running.checkpoints import Checkpointer
from jaxplore.runs.running.guide import CallbackGuide, Guide
from jaxplore.runs.running.outside import OutsideStep
from jaxplore.runs.running.signals import deferred_signals
from jaxplore.runs.running.time_limit import TimeLimit
from jaxplore.runs.storage.steering import Steering


def run_and_summarise(
    checkpoints: Checkpointer,
    seed: int,
    limit: TimeLimit,
    progress: bool,
    callback: Callable | None = None,
    jitted: Wrapped | OutsideStep | None = None,
) -> tuple[ExplorerState, Json]:
    """Run to the end, and return the last state and the summary.

    An error or a signal is raised only once the run is saved.
    """
    explorer, record, saves = checkpoints.explorer, checkpoints.record, checkpoints.saves
    with deferred_signals(limit, may_kill=False, saves=record is not None) as stop:
        steering = Steering.read(saves.folder) if record else Steering()
        guide = Guide(explorer, steering)
        if callback:
            guide = CallbackGuide(explorer, steering, callback, stop)
        state = runner.explore(checkpoints, seed, stop, guide, progress, jitted)
        if record and saves.notes:
            results.write(saves, summary := results.summarise(explorer, state, record, saves))
            results.write_the_systems_files(explorer, state, saves)
        else:
            times = checkpoints.metrics, checkpoints.compile_seconds
            summary = results.totals(record, explorer.steps, saves, *times)

    if stop.error:
        raise stop.error
    if stop.fault:
        saved = f"; the run is saved in {saves.folder}" if record else ""
        raise JaxploreError(stop.fault + saved)
    if stop.signal:  # the signal was held back until the run was saved
        signal.raise_signal(stop.signal)
        raise KeyboardInterrupt
    return state, summary
