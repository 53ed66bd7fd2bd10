"""Opening a run to work on, new or saved. The lock on its folder goes into `held`."""

import contextlib
import dataclasses
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from jaxplore.core.hardware import use_all_cores
from jaxplore.core.settings import JaxploreError, settings_of, warn
from jaxplore.explorers.base import BatchedExplorer
from jaxplore.runs import hosts
from jaxplore.runs.experiments import fingerprints
from jaxplore.runs.experiments.experiment import SYSTEMS, Experiment
from jaxplore.runs.running import memory, runner
from jaxplore.runs.storage import files, folder, triage
from jaxplore.runs.storage.folder import Record
from jaxplore.runs.storage.saves import Saves
from jaxplore.runs.storage.steering import Steering
from jaxplore.systems.lenia.creature_files import as_json
from jaxplore.testing import check_image_range

Build = Callable[[Experiment], BatchedExplorer]
Opened = tuple[BatchedExplorer, Record, Saves]


def new(
    experiment: Experiment, out: Path | None, build: Build | None, held: contextlib.ExitStack
) -> Opened:
    explorer, record = _build(experiment, build)
    for name in experiment.changes.keys() & record.built.keys():
        warn(
            f"this script builds {name} {record.built[name]}, "
            f"not the {experiment.changes[name]} that was asked for"
        )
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
    settings, asked = before.experiment.describe(), wanted
    if isinstance(wanted, Experiment):
        asked = wanted.changes.get("budget")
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
    is_new = asked not in (None, before.experiment.describe()["budget"], explorer.budget)
    if is_new and explorer.budget == before.settings["budget"] and "budget" in record.built:
        raise JaxploreError(
            f"this script builds a budget of {explorer.budget} whatever it is asked for: "
            "change it there, or take it from experiment.settings(...)"
        )
    runner.check_budget(explorer, saves)
    if saves.notes and (changed := record.changes_since(saves.notes[-1])):
        warn(
            f"changed since the last save: {', '.join(changed)}; the run goes on, "
            "but perhaps not as it would have"
        )
    if hosts.is_writer():
        _forget_the_unsaved(saves)
        folder.write(out, record)
    return explorer, record, saves


def _forget_the_unsaved(saves: Saves) -> None:
    """Other discoveries may now get the ids past the last save, so nothing may still name them."""
    count, steering = saves.total("count"), Steering.read(saves.folder)
    if (kept := steering.without_stars_from(count)) != steering:
        kept.write(saves.folder)
        rows = ", ".join(str(row) for row in steering.stars if row >= count)
        warn(
            f"the starred discoveries {rows} were not saved; their notes are kept as lost_stars "
            f"in {saves.folder / folder.STEERING}"
        )
    triage.forget_from(saves.folder, count)
    if folder.summary_of(saves.folder).get("discoveries", 0) > count:
        files.remove(saves.folder / folder.SUMMARY)
    saves.tidy()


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
    memory.check(explorer)
    try:
        is_own = build is not None and explorer != experiment.explorer(explorer.mesh)
    except JaxploreError:  # the script made what the recipe cannot
        is_own = True
    if is_own:
        programs = fingerprints.of_explorer(explorer)
        return explorer, Record(experiment, True, _as_built(experiment, explorer), programs)
    programs = {} if experiment.system in SYSTEMS else fingerprints.of_system(explorer.system)
    return explorer, Record(experiment, False, {}, programs)


def _as_built(experiment: Experiment, explorer: BatchedExplorer) -> dict[str, Any]:
    """The experiment's settings that a script's explorer has otherwise."""
    space, asked = getattr(explorer, "space", None), experiment.describe()
    parts = explorer.system, explorer, space, getattr(space, "training", None)
    has = {
        name: getattr(part, name)
        for part in parts
        if dataclasses.is_dataclass(part)
        for name in settings_of(part)
    }
    plain = {name: np.asarray(value).item() for name, value in has.items() if np.isscalar(value)}
    return {name: value for name, value in plain.items() if asked.get(name, value) != value}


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
