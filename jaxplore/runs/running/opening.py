"""Opening a run to work on, new or saved. The lock on its folder goes into `held`."""

import contextlib
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxplore.core.hardware import use_all_cores
from jaxplore.core.offers import HasArithmetic, HasWeights, offers, space_of
from jaxplore.core.options import check_unchanged
from jaxplore.core.settings import JaxploreError, warn
from jaxplore.runs import hosts
from jaxplore.runs.experiments import fingerprints, naming
from jaxplore.runs.experiments.catalogue import CUSTOM, SYSTEMS, creatures_as_json
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.runs.experiments.own_system import not_named
from jaxplore.runs.running import memory, runner
from jaxplore.runs.running.defaults import settings_to_resume, with_recorded_defaults
from jaxplore.runs.storage import files, folder, outline, verdicts, warm_start
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.folder import Record
from jaxplore.runs.storage.saves import NOWHERE, Saves
from jaxplore.runs.storage.steering import Steering
from jaxplore.testing import check_image_range

Build = Callable[[Experiment], Any]
Opened = tuple[Any, Record, Saves]


def create(
    experiment: Experiment,
    out: Path | None,
    build: Build | None,
    held: contextlib.ExitStack,
    warm: Callable[[], Columns] = dict,
    has_preset: bool = True,
) -> Opened:
    """A new run. `warm` reads what it begins with, which may be done only once JAX has devices."""
    explorer, record = _build(experiment if build else experiment.suited_to_the_devices(), build)
    record = record._replace(has_preset=has_preset)
    explorer, record = warm_start.applied(explorer, warm()), _with_conditions(record, explorer)
    _require_followed(experiment, record)
    if experiment.system not in SYSTEMS:
        check_image_range(explorer.system)
    if not hosts.is_writer():
        return explorer, record, Saves(NOWHERE)
    claim = folder.claimed(out, record, warm_start.of_explorer(explorer))
    return explorer, record, Saves(held.enter_context(claim))


def _require_followed(experiment: Experiment, record: Record) -> None:
    """Refuse a setting that was asked for, and that a script's `build` has ignored."""
    for name in experiment.changes.keys() & record.built.keys():
        # A system may keep a setting in another spelling, as Lenia does its ranges.
        as_asked = experiment.build_system() if experiment.system in SYSTEMS else None
        if getattr(as_asked, name, None) != record.built[name]:
            raise JaxploreError(
                f"this script builds {name} {record.built[name]}, not the "
                f"{experiment.changes[name]} that was asked for: change it there, or take it from "
                "experiment.settings(...)"
            )


def record_of(explorer: Any, seed: int) -> Record:
    """The record that a folder of this explorer's run would have."""
    experiment = naming.experiment_of(warm_start.removed(explorer), seed)
    return _build(experiment, lambda _: explorer)[1]._replace(has_preset=False)


def reopen(
    out: Path,
    wanted: Experiment | int | None,
    build: Build | None,
    held: contextlib.ExitStack,
    last_good: bool = False,
    named: str | None = None,
) -> Opened:
    """A run to resume.

    Args:
        wanted: the experiment that it must be, but for the budget; or else any new budget.
        named: the system, as the user named it. A `module:object` is not imported without that.
    """
    before, saves = _locked(out, held, last_good)
    require_script(before, build, out)
    settings, asked = before.experiment.describe(), wanted
    if isinstance(wanted, Experiment):
        asked = wanted.changes.get("budget")
        same = settings_to_resume(wanted, before.experiment)
        _require_same(out, before.experiment, settings, same, wanted.creatures)
        # A job's restart must not undo a `resume --budget`.
        settings["budget"] = max(wanted.describe()["budget"], settings["budget"])
    else:
        _require_named(out, before.experiment, named)
        if wanted is not None:
            settings["budget"] = wanted
    explorer, record = _build(
        Experiment.from_settings(settings, before.experiment.creatures),
        build and (lambda experiment: with_recorded_defaults(build(experiment), before)),
    )
    budget = record.settings.get("budget")
    is_new = asked not in (None, before.experiment.describe().get("budget"), budget)
    if is_new and budget == before.settings.get("budget") and "budget" in record.built:
        raise JaxploreError(
            f"this script builds a budget of {budget} whatever it is asked for: "
            "change it there, or take it from experiment.settings(...)"
        )
    return _ready_to_resume(explorer, record, before, saves)


def of_object(
    explorer: Any, seed: int, out: Path, resume: bool, held: contextlib.ExitStack
) -> Opened:
    """The run of an explorer that is already built: a new one, or with `resume` the folder's."""
    if not (resume and folder.holds_run(out)):
        experiment = naming.experiment_of(warm_start.removed(explorer), seed)
        return create(experiment, out, lambda _: explorer, held, has_preset=False)
    before, saves = _locked(out, held, last_good=False)
    if before.experiment.imports_code:
        raise not_named(before.experiment.system, out, "use jaxplore resume with --system {}")
    explorer = with_recorded_defaults(explorer, before)
    values, creatures = naming.settings_in(explorer) | {"seed": seed}, naming.creatures_in(explorer)
    # Without an outline, a script's folder does not say which settings it really had.
    known = ["seed"] if before.own_explorer and not before.outline else before.settings
    shared = {name: values[name] for name in values if name in known}
    shared.pop("model", None)  # whose weights are compared, wherever they now are
    _require_same(out, before.experiment, before.settings, shared, creatures)
    settings = before.experiment.describe()
    if "budget" in settings:
        settings["budget"] = values.get("budget", settings["budget"])
    _, record = _build(Experiment.from_settings(settings, creatures), lambda _: explorer)
    return _ready_to_resume(explorer, record, before, saves)


def _locked(out: Path, held: contextlib.ExitStack, last_good: bool) -> tuple[Record, Saves]:
    folder.require_run(out)
    if hosts.is_writer():
        held.enter_context(folder.locked(out))
    return folder.read(out, last_good, to_resume=True)


def _ready_to_resume(explorer: Any, record: Record, before: Record, saves: Saves) -> Opened:
    if record.own_explorer != before.own_explorer:
        raise JaxploreError(f"this script builds another explorer than that of {saves.folder}")
    runner.check_budget(explorer, saves)
    check_unchanged(before.outline.get("options", {}), explorer.system)
    explorer = with_recorded_weights(_as_recorded(explorer, before), before)
    explorer = warm_start.resumed(explorer, saves.folder)
    record = _with_conditions(record, explorer)._replace(has_preset=before.has_preset)
    if saves.notes and (changed := record.changes_since(saves.notes[-1])):
        warn(
            f"changed since the last save: {', '.join(changed)}; the run goes on, "
            "but perhaps not as it would have"
        )
    if hosts.is_writer():
        _forget_the_unsaved(saves)
        if not saves.notes:  # else the runner writes it, once the saved state is seen to fit
            folder.write(saves.folder, record)
    return explorer, record, saves


def _as_recorded(explorer: Any, record: Record) -> Any:
    """The explorer whose system rounds as the run's did, so that it goes on bit for bit."""
    if not offers(explorer.system, HasArithmetic):
        return explorer
    if (system := explorer.system.with_arithmetic(record.arithmetic)) is explorer.system:
        return explorer
    if "system" in getattr(explorer, "__dataclass_fields__", ()):
        return dataclasses.replace(explorer, system=system)
    warn(f"the run goes on with other rounding, unless the explorer is given {system!r:.200}")
    return explorer


def with_recorded_weights(explorer: Any, record: Record) -> Any:
    if not (record.weights and offers(space := space_of(explorer), HasWeights)):
        return explorer
    pinned = space.at_revision(record.weights)
    return explorer if pinned is space else dataclasses.replace(explorer, space=pinned)


def _with_conditions(record: Record, explorer: Any) -> Record:
    system, space = explorer.system, space_of(explorer)
    return record._replace(
        arithmetic=system.arithmetic() if offers(system, HasArithmetic) else "",
        weights=space.revision() if offers(space, HasWeights) else "",
    )


def _forget_the_unsaved(saves: Saves) -> None:
    """Remove the stars, verdicts and summary of unsaved discoveries, whose ids are given anew."""
    count, steering = saves.total("count"), Steering.read(saves.folder)
    if (kept := steering.without_stars_from(count)) != steering:
        kept.write(saves.folder)
        rows = ", ".join(str(row) for row in steering.stars if row >= count)
        warn(
            f"the starred discoveries {rows} were not saved; their notes are kept as lost_stars "
            f"in {saves.folder / folder.STEERING}"
        )
    verdicts.forget_from(saves.folder, count)
    if folder.summary_of(saves.folder).get("rollouts", 0) > sum(
        row["rollouts"] for row in saves.metrics[-1:]
    ):
        files.remove(saves.folder / folder.SUMMARY)
    saves.tidy()


def require_script(record: Record, build: Build | None, out: Path) -> None:
    if record.own_explorer and build is None:
        raise JaxploreError(
            f"a script built the explorer of {out}, so only it can go on: "
            "run it with --resume or resume=True, or pass its build to jaxplore.cli.main"
        )


def _build(experiment: Experiment, build: Build | None) -> tuple[Any, Record]:
    explorer = build(experiment) if build else experiment.explorer(use_all_cores())
    memory.check(explorer)
    cold = warm_start.removed(explorer)
    try:
        is_own = build is not None and cold != experiment.explorer(getattr(explorer, "mesh", None))
    except JaxploreError:  # the script made what the recipe cannot
        is_own = True
    if is_own:
        asked, built = experiment.describe(), naming.settings_in(explorer)
        if experiment.method != CUSTOM:  # whose experiment says nothing of the explorer
            built = {name: value for name, value in built.items() if name in asked}
        built = {name: value for name, value in built.items() if asked.get(name) != value}
        shapes = outline.outline_of(explorer, naming.names_the_system(experiment, explorer.system))
        return explorer, Record(experiment, True, built, fingerprints.of_explorer(cold), shapes)
    if experiment.system in SYSTEMS:
        return explorer, Record(experiment, False)
    shapes = outline.outline_of(explorer, is_system_named=False)
    return explorer, Record(experiment, False, {}, fingerprints.of_system(explorer.system), shapes)


def _require_named(out: Path, before: Experiment, named: str | None) -> None:
    if named is not None:
        _require_same(out, before, before.describe(), {"system": named}, before.creatures)
    elif before.imports_code:
        raise not_named(before.system, out)


def _require_same(
    out: Path, before: Experiment, had: dict[str, Any], wanted: dict[str, Any], creatures: Any
) -> None:
    for name, value in wanted.items():
        if name != "budget" and value != had.get(name):
            raise JaxploreError(
                f"{out} holds a run with {name} {had.get(name)}, not {value}: "
                "only the budget can change"
            )
    if creatures_as_json(creatures) != creatures_as_json(before.creatures):
        raise JaxploreError(
            f"{out} holds a run with another start_from: only the budget can change"
        )
