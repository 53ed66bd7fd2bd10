"""`run` and `load`."""

import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jax.sharding import Mesh
from typing_extensions import get_protocol_members

from jaxplore.api.result import Run, Source
from jaxplore.core.offers import hardware_of
from jaxplore.core.options import options_of, with_options
from jaxplore.core.protocols import Explorer
from jaxplore.core.rollout import has_rollout
from jaxplore.core.settings import JaxploreError, Setting, settings_of, warn
from jaxplore.runs import hosts
from jaxplore.runs.experiments import fingerprints
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.runs.running import memory, opening
from jaxplore.runs.running.finishing import run_and_summarise
from jaxplore.runs.running.keeping import Keeper
from jaxplore.runs.running.loading import needs_stand_ins, restored
from jaxplore.runs.running.outside import OutsideStep
from jaxplore.runs.running.rescue import MemoryKeeper
from jaxplore.runs.running.time_limit import TimeLimit
from jaxplore.runs.running.workers import Workers
from jaxplore.runs.storage import discoveries, folder, warm_start
from jaxplore.runs.storage.files import Columns
from jaxplore.testing import check_shapes


def run(
    explorer: Any,
    out: str | os.PathLike | None = None,
    *,
    seed: int = 0,
    callback: Callable[[int, Any, Any], Any] | None = None,
    progress: bool = True,
    resume: bool = False,
    minutes: int | float | None = None,
    save_every: int | float = 60,
    simulate: Callable[[int, Any], Any] | None = None,
    workers: int = 0,
    timeout: int | float | None = None,
) -> Run:
    """Spend an explorer's budget, and return it with its last state and its discoveries.

        explorer, state, discoveries = run(IMGEP(Lenia(), Holmes()), out="runs/mine")

    Args:
        explorer: any object that keeps the `Explorer` protocol.
        out: a folder to save in, now and then and at the end, which `load` and the commands open.
            Ctrl-C then saves before it interrupts. Without it, nothing is written, and the
            exception of a Ctrl-C or an error has the run so far as its `partial_run`.
        seed: of every random draw.
        callback: `callback(step, state, info)` is called after each step, which counts from 0. If
            it returns `True`, the run stops. The next step takes over the state's memory, so copy
            what you keep. Without a callback, cheap steps are faster, as many share one call.
        progress: whether to show a progress bar.
        resume: if `out` holds this run, go on with it. Only the budget may have changed.
        minutes: stop at the first step that ends so long after this call began, even if the budget
            is not spent. `summary["finished"]` is then false, and `resume=True` goes on.
        save_every: the seconds of work between two saves.
        simulate: `simulate(seed, params)`, a plain Python function that gives the observation or
            the `Outcome` of one individual, for a system that has no rollout. If it raises, that
            rollout is invalid, and its message is kept in the run's `failures`.
        workers: how many processes run `simulate`; 0: this one does.
        timeout: the seconds after which a call of `simulate` is killed, and counts as invalid.
            It needs a process of its own, so there is then at least one worker.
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
    limit = TimeLimit(minutes)
    Setting(60.0, "").check("save_every", save_every)
    check_shapes(explorer.system)
    pool = _workers(explorer, simulate, workers, timeout)

    with contextlib.ExitStack() as held:
        if out is None:
            memory.check(explorer)
            keeper: Keeper = MemoryKeeper(explorer)
        else:
            with hosts.together():
                path = Path(out).expanduser()
                keeper = Keeper(
                    *opening.of_object(explorer, int(seed), path, resume, held), save_every
                )
        step = pool and OutsideStep(keeper.explorer, held.enter_context(pool))
        is_shown = progress and hosts.is_writer()
        try:
            state, summary = run_and_summarise(keeper, int(seed), limit, is_shown, callback, step)
        except (Exception, KeyboardInterrupt, SystemExit) as error:
            # On several hosts, gathering a run takes them all, and the others may have gone.
            if isinstance(keeper, MemoryKeeper) and hosts.count() == 1:
                _attach_the_partial_run(error, keeper, int(seed))
            raise
    if is_shown and not summary["finished"] and limit.seconds_left <= 0:
        advice = "to go on, call run again with resume=True"
        if out is None:
            advice = "only a run that is given out, a folder, can be resumed"
        print(f"stopped when the time was up; {advice}", file=sys.stderr)
    return _run_of(explorer, state, keeper, len(keeper.metrics), int(seed))


def _run_of(explorer: Any, state: Any, keeper: Keeper, steps: int, seed: int) -> Run:
    found = _as_a_run(explorer, state, discoveries.of_state(state, hardware_of(explorer)))
    metrics = keeper.metrics[:steps]
    return found._of(Source(keeper.saves, metrics, keeper.record, seed, keeper.compile_seconds))


def _attach_the_partial_run(error: BaseException, keeper: MemoryKeeper, seed: int) -> None:
    state, steps = keeper.rescued(seed)
    if state is None:
        return
    vars(error)["partial_run"] = _run_of(keeper.explorer, state, keeper, steps, seed)
    error.add_note(
        f"The first {steps * keeper.explorer.batch_size:,} rollouts are not lost: this exception "
        "has their Run as its partial_run. At a prompt, that is sys.last_value.partial_run."
    )


def _as_a_run(explorer: Any, state: Any, columns: Columns) -> Run:
    return Run(explorer, state, with_options(columns, options_of(explorer.system), "params."))


def _workers(explorer: Any, simulate: Any, count: Any, timeout: Any) -> Workers | None:
    Setting(0, "", high=1024).check("workers", count)
    if timeout is not None:
        Setting(1.0, "", low=0.001, high=1e6).check("timeout", timeout)
    if simulate is None:
        if count or timeout:
            raise JaxploreError("workers and timeout are for simulate, a function outside JAX")
        return None
    if not callable(simulate):
        raise JaxploreError(f"simulate must be a function or None, not {simulate!r:.60}")
    if has_rollout(explorer.system):
        raise JaxploreError("simulate is for a system without rollout: leave that out of Custom")
    return Workers(simulate, count or int(timeout is not None), timeout)


def load(
    path: str | os.PathLike,
    explorer: Any = None,
    *,
    system: str | None = None,
    mesh: Mesh | None = None,
    last_good: bool = False,
) -> Run:
    """Open the folder of a run, which may still be going on.

    This reads data only. No code is imported unless you name it in `system`.

    Args:
        path: the folder.
        explorer: for a run whose script built its own explorer, that explorer. Without it,
            the explorer and the state are stand-ins, which hold the discoveries but no networks.
        system: for a run of `module:object`, that name. Without it or an `explorer`, the explorer
            and the state are stand-ins too.
        mesh: devices for the explorer that is built from the run's settings.
        last_good: if a file is damaged, go back to the last save that is whole.
    """
    record, saves = folder.read_saved(Path(path).expanduser(), last_good)
    advice = "jaxplore export gives the discoveries without the state"
    if system is not None:
        Setting("", "").check("system", system)
    is_checked = explorer is not None or not needs_stand_ins(record, system)
    explorer, state = restored(record, saves, explorer, system, mesh, advice)
    if is_checked and (programs := saves.notes[-1].get("programs")):
        own = record.own_explorer
        cold = warm_start.removed(explorer)
        now = fingerprints.of_explorer(cold) if own else fingerprints.of_system(cold.system)
        if changed := fingerprints.changed(programs, now):
            warn(f"changed since {path} was saved: {', '.join(changed)}")
    found = _as_a_run(explorer, state, discoveries.table(saves))
    return found._of(Source(saves, saves.metrics, record))
