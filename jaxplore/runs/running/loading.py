"""A saved run as objects again, for `load` and for the commands that only read.

Opening a folder reads data only. A system that is the user's own code is imported only if the
caller gives its name, which is `named` below. Otherwise stand-ins take its place.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

from jax.sharding import Mesh

from jaxplore.core.offers import HasArithmetic, offers
from jaxplore.core.options import check_unchanged
from jaxplore.core.settings import JaxploreError
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.runs.experiments.own_system import not_named
from jaxplore.runs.running import memory, runner
from jaxplore.runs.running.defaults import with_recorded_defaults
from jaxplore.runs.running.opening import with_recorded_weights
from jaxplore.runs.storage import outline
from jaxplore.runs.storage.folder import Record
from jaxplore.runs.storage.saves import Saves


def restored(
    record: Record,
    saves: Saves,
    explorer: Any,
    named: str | None,
    mesh: Mesh | None,
    if_too_large: str,
) -> tuple[Any, Any]:
    """The explorer that is given, or that the settings build, or a stand-in; and its state."""
    if explorer is None and needs_stand_ins(record, named):
        return outline.stand_in(_outline(record, saves), system_of(record, saves, named), saves)
    explorer = explorer or experiment_of(record, saves, named).explorer(mesh)
    explorer = with_recorded_weights(explorer, record)
    explorer = with_recorded_defaults(explorer, record)
    check_unchanged(record.outline.get("options", {}), explorer.system)
    memory.check(explorer, if_too_large)
    return explorer, runner.saved_state(explorer, record.experiment.seed, saves)


def needs_stand_ins(record: Record, named: str | None) -> bool:
    """Whether the run's explorer cannot be built again from its settings."""
    return record.own_explorer or lacks_code(record, named)


def lacks_code(record: Record, named: str | None) -> bool:
    """Whether the run's system is a `module:object` that the user has not named."""
    return record.experiment.imports_code and named is None


def experiment_of(record: Record, saves: Saves, named: str | None) -> Experiment:
    """The run's experiment, to be built. The user's name counts, as the file may have moved."""
    experiment = record.experiment
    if lacks_code(record, named):
        raise not_named(experiment.system, saves.folder)
    if named is None or named == experiment.system:
        return experiment
    if not (experiment.imports_code and ":" in named):
        raise JaxploreError(
            f"{saves.folder} holds a run with system {experiment.system}, not {named}"
        )
    return dataclasses.replace(experiment, system=named)


def system_of(record: Record, saves: Saves, named: str | None) -> Any:
    """The run's system if the user names it or its settings build it, and else a stand-in."""
    is_by_script = record.own_explorer and not record.outline.get("is_system_named")
    if named is None and (is_by_script or record.experiment.imports_code):
        return outline.SavedSystem(_outline(record, saves))
    system: Any = experiment_of(record, saves, named).build_system()
    check_unchanged(record.outline.get("options", {}), system)
    return system.with_arithmetic(record.arithmetic) if offers(system, HasArithmetic) else system


def _outline(record: Record, saves: Saves) -> Mapping[str, Any]:
    if record.outline:
        return record.outline
    if record.own_explorer:
        raise JaxploreError(
            f"a script built the explorer of {saves.folder}: call load(path, explorer), or pass "
            "its build to jaxplore.cli.main"
        )
    if not saves.total("count"):
        raise not_named(record.experiment.system, saves.folder)
    return outline.outline_from_saves(saves, record.settings)
