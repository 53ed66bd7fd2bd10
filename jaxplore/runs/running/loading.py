"""A saved run as objects again, for `load` and for the commands that only read."""

from typing import Any

from jax.sharding import Mesh

from jaxplore.core.offers import HasArithmetic, offers
from jaxplore.core.settings import JaxploreError
from jaxplore.runs.running import memory, runner
from jaxplore.runs.running.opening import with_recorded_weights
from jaxplore.runs.storage import outline
from jaxplore.runs.storage.folder import Record
from jaxplore.runs.storage.saves import Saves


def restored(
    record: Record, saves: Saves, explorer: Any, mesh: Mesh | None, if_too_large: str
) -> tuple[Any, Any]:
    """The explorer that is given, or that the settings build, or a stand-in; and its state."""
    if explorer is None and record.own_explorer:
        return outline.stand_in(record.outline, system_of(record, saves), saves)
    explorer = with_recorded_weights(explorer or record.experiment.explorer(mesh), record)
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
