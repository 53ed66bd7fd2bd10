"""Opening a run to work on, new or saved. The lock on its folder goes into `held`."""

import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxplore.core.hardware import use_all_cores
from jaxplore.core.settings import JaxploreError
from jaxplore.explorers.base import BatchedExplorer
from jaxplore.runs import folder, hosts, machine, runner
from jaxplore.runs.experiment import SYSTEMS, Experiment
from jaxplore.runs.folder import Record
from jaxplore.runs.saves import Saves
from jaxplore.systems.lenia.creature_files import as_json
from jaxplore.testing import check_image_range

Build = Callable[[Experiment], BatchedExplorer]
Opened = tuple[BatchedExplorer, Record, Saves]


def new(
    experiment: Experiment, out: Path | None, build: Build | None, held: contextlib.ExitStack
) -> Opened:
    explorer, record = _build(experiment, build)
    if experiment.system not in SYSTEMS:
        check_image_range(explorer.system)
    if not hosts.is_writer():
        return explorer, record, Saves(Path(os.devnull))
    return explorer, record, Saves(held.enter_context(folder.claimed(out, record)))


def saved(
    out: Path,
    wanted: Experiment | int | None,
    build: Build | None,
    held: contextlib.ExitStack,
    last_good: bool = False,
) -> Opened:
    """A run to resume.

    Args:
        wanted: the experiment that it must be, but for the budget; or else any new budget.
    """
    folder.require_run(out)
    if hosts.is_writer():
        held.enter_context(folder.locked(out))
    before, saves = folder.read(out, last_good)
    require_script(before, build, out)
    settings = before.experiment.describe()
    if isinstance(wanted, Experiment):
        _require_same(out, before.experiment, wanted)
        # A job's restart must not undo a `resume --budget`.
        settings["budget"] = max(wanted.describe()["budget"], settings["budget"])
    elif wanted is not None:
        settings["budget"] = wanted
    explorer, record = _build(
        Experiment.from_settings(settings, before.experiment.creatures), build
    )
    if record.own_explorer != before.own_explorer:
        raise JaxploreError(f"this script builds another explorer than that of {out}")
    runner.check_budget(explorer, saves)
    if saves.notes and (changed := record.changes_since(saves.notes[-1])):
        print(
            f"note: changed since the last save: {', '.join(changed)}; the run goes on, "
            "but perhaps not as it would have",
            file=sys.stderr,
        )
    if hosts.is_writer():
        saves.tidy()
        folder.write(out, record)
    return explorer, record, saves


def require_script(record: Record, build: Build | None, out: Path) -> None:
    if record.own_explorer and build is None:
        raise JaxploreError(
            f"a script built the explorer of {out}, so only it can go on: "
            "run it with --resume, or pass its build to jaxplore.cli.main"
        )


def start_of(experiment: Experiment) -> list[dict[str, Any]]:
    return [as_json(creature) for creature in experiment.creatures]


def _build(experiment: Experiment, build: Build | None) -> tuple[BatchedExplorer, Record]:
    explorer = build(experiment) if build else experiment.explorer(use_all_cores())
    machine.check_memory(explorer)
    try:
        is_own = build is not None and explorer != experiment.explorer(explorer.mesh)
    except JaxploreError:  # the script made what the recipe cannot
        is_own = True
    return explorer, Record(experiment, is_own)


def _require_same(out: Path, before: Experiment, wanted: Experiment) -> None:
    settings = before.describe()
    for name, value in wanted.describe().items():
        if name != "budget" and value != settings.get(name):
            raise JaxploreError(
                f"{out} holds a run with {name} {settings.get(name)}, not {value}: "
                "only the budget can change"
            )
    if start_of(wanted) != start_of(before):
        raise JaxploreError(
            f"{out} holds a run with another start_from: only the budget can change"
        )
