"""Opening the folder of a run to look at it, with as much of its code as the caller has."""

from typing import NamedTuple

from jax.sharding import Mesh

from jaxplore.core.explorer import BaseExplorer, ExplorerState
from jaxplore.core.system import System
from jaxplore.report.snapshot import Snapshot
from jaxplore.runs.running import loading
from jaxplore.runs.storage import discoveries
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.record import Record
from jaxplore.runs.storage.saves import Saves


class Opened(NamedTuple):
    explorer: BaseExplorer | None
    """The explorer, or `None` if it holds a user's code that was not given."""
    state: ExplorerState
    """The explorer's state, or a `Snapshot` if there is no explorer."""
    rows: Columns | None
    """The discoveries, if they were `gathered` to make that snapshot."""


def opened(
    record: Record,
    saves: Saves,
    explorer: BaseExplorer | None,
    system: System | None,
    mesh: Mesh | None,
    if_too_large: str,
) -> Opened:
    """Restore the explorer and its state if it is given or can be rebuilt; else just the data."""
    if explorer is None and system is not None and not record.needs_its_script:
        explorer = loading.explorer_of(record, system, mesh)
    if explorer is not None:
        return Opened(*loading.restored(explorer, record, saves, if_too_large), None)
    rows = discoveries.gathered(saves.blocks(), saves.ids)
    return Opened(None, Snapshot.stored(record.outline, saves, rows, system), rows)
