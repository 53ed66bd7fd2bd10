"""Opening the run that a command asks for, by names and settings."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from jaxplore.core.explorer import as_explorer
from jaxplore.core.hardware import use_all_cores
from jaxplore.core.settings import JaxploreError, Json
from jaxplore.runs.experiments.catalogue import creatures_as_json
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.runs.running import loading, opening
from jaxplore.runs.running.opening import OpenRun, Request
from jaxplore.runs.storage import warm_start
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.record import Record
from jaxplore.runs.storage.saves import Saves

Build = Callable[[Experiment], object]
"""A script's function that makes the explorer, in place of the experiment's method."""


def create(
    experiment: Experiment,
    out: Path | None,
    build: Build | None,
    held: contextlib.ExitStack,
    warm: Callable[[], Columns] = dict,
) -> OpenRun:
    """Open a new run. `warm` reads its warm start, which must wait until JAX has devices."""
    request = _request(experiment if build else experiment.suited_to(use_all_cores()), build)
    request = request._replace(explorer=warm_start.applied(request.explorer, warm()))
    record = request.record()
    _require_followed(experiment, record)
    return opening.begin(request, record, out, held)


def run_again(
    wanted: Experiment, before: Record, saves: Saves, build: Build | None, allow_changes: bool
) -> OpenRun:
    """Open a run for `run --resume`. Only the budget may differ from the flags it began with."""
    if before.experiment is None:  # it began in Python, so only the descriptions can be compared
        return opening.go_on(_request(wanted, build), before, saves, allow_changes)
    _require_script(before, build, saves.folder)
    had = before.experiment.describe()
    settings = _with_the_runs_defaults(wanted, had)
    changed = [
        f"{name} {had.get(name)}, not {value}"
        for name, value in settings.items()
        if name != "budget" and value != had.get(name)
    ]
    if creatures_as_json(wanted.creatures) != creatures_as_json(before.creatures):
        changed.append("another start_from")
    if changed and not allow_changes:
        raise opening.refusal(saves.folder, changed[:1])

    # A job's restart must not undo a `resume --budget`.
    settings["budget"] = max(settings["budget"], had["budget"])
    request = _request(Experiment.from_settings(settings, wanted.creatures), build)
    _require_budget_followed(wanted.changes.get("budget"), request, before)
    return opening.go_on(request, before, saves, allow_changes, tuple(changed))


def resume(
    before: Record,
    saves: Saves,
    budget: int | None,
    named: str | None,
    build: Build | None,
    allow_changes: bool,
) -> OpenRun:
    """Open a run for `resume` or `steer`, with everything but a new budget from its folder.

    Args:
        named: the system, as the user named it. A `module:object` is not imported without that.
    """
    _require_script(before, build, saves.folder)
    experiment = before.experiment and loading.experiment_of(before, saves.folder, named)
    if experiment and budget is not None:
        experiment = experiment.with_changes(budget=budget)
    if experiment and (build or before.recipe):
        request = _request(experiment, build)
        _require_budget_followed(budget, request, before)
    else:
        mesh = use_all_cores()
        system = loading.required_system(before, saves.folder, named)
        explorer = loading.explorer_of(before, system, mesh, budget)
        request = Request(explorer, before.seed, None, experiment, before.by_script)
    return opening.go_on(request, before, saves, allow_changes)


def _request(experiment: Experiment, build: Build | None) -> Request:
    explorer = as_explorer(build(experiment)) if build else experiment.explorer(use_all_cores())
    return Request(explorer, experiment.seed, None, experiment, by_script=build is not None)


def _with_the_runs_defaults(wanted: Experiment, had: Json) -> Json:
    """A command's settings, with the run's values for defaults that follow budget or devices."""
    adapting = [name for name, known in wanted.declared.items() if known.adapts]
    return wanted.describe() | {
        name: had[name]
        for name in (*adapting, *wanted.on_an_accelerator)
        if name in had and name not in wanted.changes
    }


def _require_script(record: Record, build: Build | None, out: Path) -> None:
    if record.needs_its_script and not (build and record.experiment):
        raise JaxploreError(
            f"a script built the explorer of {out}, so only it can go on: "
            "run it with --resume or resume=True, or pass its build to jaxplore.cli.main"
        )


def _require_followed(experiment: Experiment, record: Record) -> None:
    """Refuse a setting that was asked for, and that a script's `build` has ignored."""
    for name, asked in experiment.changes.items():
        built = record.settings[name]
        if built == asked:
            continue
        # A system may keep a setting in another spelling, as Lenia does its ranges.
        if experiment.imports_code or vars(experiment.build_system()).get(name) != built:
            raise JaxploreError(
                f"this script builds {name} {built}, not the {asked} that was asked for: "
                "change it there, or take it from experiment.settings(...)"
            )


def _require_budget_followed(asked: int | None, request: Request, before: Record) -> None:
    """Refuse a new budget that a script's `build` has ignored."""
    explorer, had = request.explorer, before.experiment and before.experiment.describe()["budget"]
    is_new = (
        asked is not None and asked != had and -(-asked // explorer.batch_size) != explorer.steps
    )
    if request.by_script and is_new and explorer.steps == before.outline.steps:
        raise JaxploreError(
            f"this script builds a budget of {explorer.steps * explorer.batch_size} whatever it is "
            "asked for: change it there, or take it from experiment.settings(...)"
        )
