"""`run`: spending an explorer's budget, from Python."""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path

from jaxtyping import PyTree

from jaxplore.api.result import Run, Source
from jaxplore.core.explorer import BaseExplorer, ExplorerState, Info, as_explorer
from jaxplore.core.options import with_options
from jaxplore.core.settings import JaxploreError, Setting, settings_of
from jaxplore.runs import hosts
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.runs.running.checkpoints import Checkpointer
from jaxplore.runs.running.finishing import run_and_summarise
from jaxplore.runs.running.opening import Request, open_run
from jaxplore.runs.running.outside import OutsideStep, with_a_simulator
from jaxplore.runs.running.rescue import InMemory
from jaxplore.runs.running.time_limit import TimeLimit
from jaxplore.runs.simulators.simulator import Simulator
from jaxplore.runs.storage import discoveries
from jaxplore.testing import check_shapes

_OUT_OF_TIME = "stopped when the time was up; to go on, call run again with resume=True"
_OUT_OF_TIME_IN_MEMORY = (
    "stopped when the time was up; only a run that is given out, a folder, can be resumed"
)


def run(
    explorer: object,
    out: str | os.PathLike | None = None,
    *,
    seed: int = 0,
    callback: Callable[[int, ExplorerState, Info], object] | None = None,
    progress: bool = True,
    resume: bool = False,
    allow_changes: bool = False,
    minutes: int | float | None = None,
    save_every: int | float = 60,
    simulate: Callable[[int, PyTree], PyTree] | None = None,
    workers: int = 0,
    executor: Executor | None = None,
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
        resume: if `out` holds this run, go on with it. Only the budget may have changed: other
            settings or other code are refused, with a line that names them.
        allow_changes: go on in spite of such a change. The run then mixes two searches, and its
            folder, its summary and its report say so.
        minutes: stop at the first step that ends so long after this call began, even if the budget
            is not spent. `summary["finished"]` is then false, and `resume=True` goes on.
        save_every: the seconds of work between two saves.
        simulate: `simulate(seed, params)`, a plain Python function for a system without rollout.
            It gives an array, a DataFrame, a dict of series or an `Outcome`. If it raises or blows
            up, that rollout is invalid, and is kept among the run's `failures`.
        workers: how many processes run `simulate`; 0: this one does. With an `executor`, how many
            calls that runs at once.
        executor: any `concurrent.futures.Executor` to run `simulate`, such as a cluster's.
        timeout: the seconds after which a call of `simulate` is killed, and counts as invalid.
            It needs a process of its own, so there is then at least one worker.
    """
    search, limit = as_explorer(explorer), TimeLimit(minutes)
    _check(search, out, seed, callback, resume, save_every)
    simulator = Simulator.of(search.system, simulate, workers, executor, timeout)
    path = None if out is None else Path(out).expanduser()
    is_shown = progress and hosts.is_writer()

    with contextlib.ExitStack() as held:
        opened = open_run(Request(search, int(seed), simulate), path, held, resume, allow_changes)
        began, step = time.perf_counter(), None
        if simulator:
            opened, step = with_a_simulator(opened, simulator, int(seed), held)
        checkpoints = Checkpointer(*opened, save_every) if path else InMemory(opened.explorer)
        checkpoints.count_in(time.perf_counter() - began)
        try:
            state, summary = run_and_summarise(
                checkpoints, int(seed), limit, is_shown, callback, step
            )
        except (Exception, KeyboardInterrupt, SystemExit) as error:
            _attach_the_partial_run(error, checkpoints, int(seed), step)
            raise

    if is_shown and not summary["finished"] and limit.seconds_left <= 0:
        print(_OUT_OF_TIME if path else _OUT_OF_TIME_IN_MEMORY, file=sys.stderr)
    return _run_of(checkpoints, state, len(checkpoints.metrics), int(seed), step)


def _check(
    explorer: BaseExplorer,
    out: object,
    seed: object,
    callback: object,
    resume: bool,
    save_every: object,
) -> None:
    settings_of(Experiment)["seed"].check("seed", seed)
    if not (callback is None or callable(callback)):
        raise JaxploreError(f"callback must be a function or None, not {callback!r:.60}")
    if resume and out is None:
        raise JaxploreError("resume needs out, the folder to go on in")
    Setting(60.0, "").check("save_every", save_every)
    check_shapes(explorer.system)


def _run_of(
    checkpoints: Checkpointer,
    state: ExplorerState,
    steps: int,
    seed: int,
    outside: OutsideStep | None,
) -> Run:
    explorer = checkpoints.explorer
    found = discoveries.of_state(state, explorer.hardware)
    result = Run(explorer.as_given, state, with_options(found, explorer.system.options, "params."))
    saves, record, metrics = checkpoints.saves, checkpoints.record, checkpoints.metrics[:steps]
    source = Source(saves, metrics, record, seed, checkpoints.compile_seconds)
    if outside:
        source.simulate, source.spec = outside.simulate, outside.spec
    return result._of(source)


def _attach_the_partial_run(
    error: BaseException, checkpoints: Checkpointer, seed: int, outside: OutsideStep | None
) -> None:
    # On several hosts, gathering a run takes them all, and the others may have gone.
    if not isinstance(checkpoints, InMemory) or hosts.count() > 1:
        return
    state, steps = checkpoints.rescued(seed)
    if state is None:
        return
    vars(error)["partial_run"] = _run_of(checkpoints, state, steps, seed, outside)
    error.add_note(
        f"The first {steps * checkpoints.explorer.batch_size:,} rollouts are not lost: this "
        "exception has their Run as its partial_run. At a prompt, that is "
        "sys.last_value.partial_run."
    )
