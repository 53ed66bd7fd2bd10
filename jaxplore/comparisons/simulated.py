"""The independent set of a simulator outside JAX, which is a run of its own."""

import contextlib
from pathlib import Path

from jaxplore.core.system import System
from jaxplore.explorers.random import RandomSearch
from jaxplore.runs.running.checkpoints import Checkpointer
from jaxplore.runs.running.finishing import run_and_summarise
from jaxplore.runs.running.opening import Request, open_run
from jaxplore.runs.running.outside import with_a_simulator
from jaxplore.runs.running.time_limit import TimeLimit
from jaxplore.runs.simulators.simulator import Simulator
from jaxplore.runs.storage.folder import holds_run, read

INDEPENDENT_SET = "independent-set"

_SEED = 2**31 - 1  # which no run of a comparison has
_BATCH = 25


def informed(
    out: Path,
    system: System,
    simulator: Simulator,
    patterns: int,
    progress: bool,
    allow_changes: bool,
) -> System:
    """Make the random rollouts of the independent set, and give the system with their form.

    Every method then has the same form of outcome, such as the same length of a series.
    """
    if system.knows_its_form and not patterns:
        return system
    made = 0
    if holds_run(path := out / INDEPENDENT_SET):
        made = read(path)[1].step * _BATCH
    search = RandomSearch(system, budget=max(patterns, made, 1), batch_size=_BATCH)
    with contextlib.ExitStack() as held:
        opened = open_run(
            Request(search, _SEED, simulator.function), path, held, True, allow_changes
        )
        opened, step = with_a_simulator(opened, simulator, _SEED, held)
        run_and_summarise(Checkpointer(*opened), _SEED, TimeLimit(), progress, None, step)
    return opened.explorer.system
