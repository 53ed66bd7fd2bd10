"""`run`: the run loop for any explorer, from Python."""

import contextlib
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

from typing_extensions import get_protocol_members

from jaxplore.core.offers import hardware_of
from jaxplore.core.protocols import Explorer
from jaxplore.core.settings import JaxploreError, settings_of
from jaxplore.runs import hosts
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.runs.running import collection, memory, opening, results, runner
from jaxplore.runs.running.guide import CallbackGuide, Guide, Stop
from jaxplore.runs.running.keeping import Keeper
from jaxplore.runs.running.loading import Run
from jaxplore.runs.storage import discoveries
from jaxplore.runs.storage.saves import Saves
from jaxplore.runs.storage.steering import Steering
from jaxplore.testing import check_shapes


def run(
    explorer: Any,
    out: str | os.PathLike | None = None,
    *,
    seed: int = 0,
    callback: Callable[[int, Any, Any], Any] | None = None,
    progress: bool = True,
    resume: bool = False,
) -> Run:
    """Spend an explorer's budget, and return it with its last state and its discoveries.

        explorer, state, discoveries = run(IMGEP(Lenia(), Holmes()), out="runs/mine")

    Args:
        explorer: any object that keeps the `Explorer` protocol.
        out: a folder to save in, each minute and at the end, which `load` and the commands open.
            Ctrl-C then saves before it interrupts. Without it, nothing is written.
        seed: of every random draw.
        callback: `callback(step, state, info)` is called after each step, which counts from 0. If
            it returns `True`, the run stops. The next step takes over the state's memory, so copy
            what you keep.
        progress: whether to show a progress bar.
        resume: if `out` holds this run, go on with it. Only the budget may have changed.
    """
    if isinstance(explorer, type):
        raise JaxploreError(f"explorer must be an object, not the class {explorer.__name__}")
    if missing := sorted(n for n in get_protocol_members(Explorer) if not hasattr(explorer, n)):
        raise JaxploreError(f"explorer must be an Explorer, but it lacks {', '.join(missing)}")
    settings_of(Experiment)["seed"].check("seed", seed)
    if not (callback is None or callable(callback)):
        raise JaxploreError(f"callback must be a function or None, not {callback!r:.60}")
    if resume and out is None:
        raise JaxploreError("resume needs out, the folder to go on in")
    check_shapes(explorer.system)

    with contextlib.ExitStack() as held:
        if out is None:
            memory.check(explorer)
            keeper = Keeper(explorer, None, Saves(Path(os.devnull)))
        else:
            with hosts.together():
                path = Path(out).expanduser()
                keeper = Keeper(*opening.of_object(explorer, int(seed), path, resume, held))
        state, _ = run_and_summarise(keeper, int(seed), progress and hosts.is_writer(), callback)
    return Run(explorer, state, discoveries.of_state(state, hardware_of(explorer)))


def run_and_summarise(
    keeper: Keeper, seed: int, progress: bool, callback: Callable | None = None, jitted: Any = None
) -> tuple[Any, dict[str, Any]]:
    """The last state and the summary. Whatever stops the run early is raised once it is saved."""
    explorer, saves = keeper.explorer, keeper.saves
    with contextlib.ExitStack() as held:
        is_saved = keeper.record is not None
        stop = held.enter_context(runner.deferred_signals(may_kill=False)) if is_saved else Stop()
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
            summary = results.totals(explorer, saves, keeper.metrics)
            summary["compile_seconds"] = round(keeper.compile_seconds, 1)
    if stop.error:
        raise stop.error
    if stop.fault:
        raise JaxploreError(stop.fault + f"; the run is saved in {saves.folder}" * is_saved)
    if stop.signal:  # which has waited for the save
        signal.raise_signal(stop.signal)
        raise KeyboardInterrupt
    return state, summary
