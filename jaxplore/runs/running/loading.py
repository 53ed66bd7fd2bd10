"""Rebuilding a saved run's system and explorer as objects, for work that must run them.

Opening a folder reads data only. A system that is the user's own code must come from the caller, as
an object or by its name `module:object`.
"""

import dataclasses
from pathlib import Path

from jax.sharding import Mesh

from jaxplore.core.explorer import BaseExplorer, ExplorerState
from jaxplore.core.options import require_same_order
from jaxplore.core.plain_system import as_system
from jaxplore.core.settings import JaxploreError
from jaxplore.core.system import System
from jaxplore.runs.experiments.description import is_ours, rebuilt
from jaxplore.runs.experiments.experiment import Experiment
from jaxplore.runs.experiments.own_system import import_system, not_named
from jaxplore.runs.running import memory, opening, runner
from jaxplore.runs.storage.record import Record
from jaxplore.runs.storage.saves import Saves


def system_of(record: Record, place: Path, given: object = None) -> System | None:
    """The system that is given, as an object or a name; or else the run's, if it is one of ours."""
    described = record.description["explorer"].get("system", {})
    if given is not None and not isinstance(given, str):
        system = as_system(given)
    elif given is not None and record.experiment and not is_ours(described):
        system = experiment_of(record, place, given).build_system()
    elif given is not None and not is_ours(described):
        system = import_system(given)
    elif is_ours(described):
        _require_its_name(record, place, given)
        system = rebuilt(described, record.creatures)
    else:
        return None
    require_same_order(record.outline.options, system.options)
    spec = record.outline.spec
    return system.with_spec(spec) if spec and not system.knows_its_form else system


def required_system(record: Record, place: Path, given: object = None) -> System:
    """`system_of`, for work that cannot be done without one."""
    system = system_of(record, place, given)
    if system is not None:
        return system
    if record.own_system:
        raise not_named(record.own_system, place)
    raise JaxploreError(
        f"this needs the system of {place}, which only its script has: put the system in a module, "
        "and add --system module:object"
    )


def experiment_of(record: Record, place: Path, named: str | None) -> Experiment:
    """The run's experiment.

    The name that the user gives for their own system replaces the stored one, as the file may have
    moved.
    """
    assert record.experiment is not None
    if record.own_system and named is None:
        raise not_named(record.own_system, place)
    if record.own_system and named and ":" in named:
        return dataclasses.replace(record.experiment, system=named)
    _require_its_name(record, place, named)
    return record.experiment


def explorer_of(
    record: Record, system: System, mesh: Mesh | None, budget: int | None = None
) -> BaseExplorer:
    """Rebuild the run's explorer around `system`. The record's `needs_its_script` must be false."""
    if record.recipe:
        return record.recipe.explorer(mesh, system)
    changes = {} if budget is None else {"budget": budget}
    described = record.description["explorer"]
    return rebuilt(described, record.creatures, system=system, mesh=mesh, **changes)


def restored(
    explorer: BaseExplorer, record: Record, saves: Saves, if_too_large: str
) -> tuple[BaseExplorer, ExplorerState]:
    """The explorer with the run's defaults and weights, and its state at the last save."""
    explorer = opening.with_form(opening.as_recorded(explorer, record), record.outline.spec)
    require_same_order(record.outline.options, explorer.system.options)
    memory.check(explorer, if_too_large)
    return explorer, runner.saved_state(explorer, record.seed, saves)


def _require_its_name(record: Record, place: Path, named: str | None) -> None:
    if named not in (None, own := record.settings["system"]):
        raise JaxploreError(f"{place} holds a run with system {own}, not {named}")
