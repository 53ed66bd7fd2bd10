"""A saved run as objects again: `load`, and what the commands that only read need."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from jax.sharding import Mesh

from jaxplore.core.offers import HasArithmetic, offers
from jaxplore.core.settings import JaxploreError, warn
from jaxplore.runs.experiments import fingerprints
from jaxplore.runs.running import memory, runner
from jaxplore.runs.storage import discoveries, folder, outline
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.folder import Record
from jaxplore.runs.storage.saves import Saves


class Run(NamedTuple):
    """A run as of its last step, or of its last save."""

    explorer: Any
    state: Any
    discoveries: Columns
    """Named NumPy arrays with a row for each discovery, as in an export."""


def load(
    path: str | os.PathLike,
    explorer: Any = None,
    *,
    mesh: Mesh | None = None,
    last_good: bool = False,
) -> Run:
    """Open the folder of a run, which may still be going on.

    For a run of `module:object` this imports that module, so open only folders that you trust.

    Args:
        path: the folder.
        explorer: for a run whose script built its own explorer, that explorer. Without it,
            the explorer and the state are stand-ins, which hold the discoveries but no networks.
        mesh: devices for the explorer that is built from the run's settings.
        last_good: if a file is damaged, go back to the last save that is whole.
    """
    record, saves = folder.read_saved(Path(path).expanduser(), last_good)
    advice = "jaxplore export gives the discoveries without the state"
    is_checked = explorer is not None or not record.own_explorer
    explorer, state = restored(record, saves, explorer, mesh, advice)
    if is_checked and (programs := saves.notes[-1].get("programs")):
        own = record.own_explorer
        now = fingerprints.of_explorer(explorer) if own else fingerprints.of_system(explorer.system)
        if changed := fingerprints.changed(programs, now):
            warn(f"changed since {path} was saved: {', '.join(changed)}")
    return Run(explorer, state, discoveries.table(saves))


def restored(
    record: Record, saves: Saves, explorer: Any, mesh: Mesh | None, if_too_large: str
) -> tuple[Any, Any]:
    """The explorer that is given, or that the settings build, or a stand-in; and its state."""
    if explorer is None and record.own_explorer:
        return outline.stand_in(record.outline, system_of(record, saves), saves)
    explorer = explorer or record.experiment.explorer(mesh)
    memory.check(explorer, if_too_large)
    return explorer, runner.saved_state(explorer, record.experiment.seed, saves)


def system_of(record: Record, saves: Saves) -> Any:
    """The run's system if its settings build that, and else a stand-in."""
    if not record.own_explorer or record.outline.get("is_system_named"):
        system: Any = record.experiment.build_system()
        return (
            system.with_arithmetic(record.arithmetic) if offers(system, HasArithmetic) else system
        )
    if not record.outline:
        raise JaxploreError(
            f"a script built the explorer of {saves.folder}: call load(path, explorer), or pass "
            "its build to jaxplore.cli.main"
        )
    return outline.SavedSystem(record.outline)
