"""`load`: opening the folder of a run, from Python."""

import os
from collections.abc import Callable
from pathlib import Path

from jax.sharding import Mesh

from jaxplore.api.result import Run, Source
from jaxplore.core.explorer import BaseExplorer, as_explorer
from jaxplore.core.options import with_options
from jaxplore.core.settings import JaxploreError, warn
from jaxplore.core.system import System
from jaxplore.report import stored
from jaxplore.runs.experiments.description import describe, differences
from jaxplore.runs.running import loading, opening
from jaxplore.runs.storage import discoveries, folder
from jaxplore.runs.storage.record import Record


def load(
    path: str | os.PathLike,
    explorer: object = None,
    *,
    system: object = None,
    simulate: Callable | None = None,
    mesh: Mesh | None = None,
    last_good: bool = False,
) -> Run:
    """Open the folder of a run, which may still be going on.

    This reads data only, and that is enough for the table, the figures and the report. What runs
    your own system again, such as an animation, needs you to give that system.

    Args:
        path: the folder.
        explorer: the run's explorer, if it holds more of your own code than its system, and you
            want its whole state. A system may be given in this place too.
        system: the run's system, if it is your own: the object, or its name `module:object`.
        simulate: the run's simulator, if it had one and you want to `rerun` a discovery.
        mesh: devices for the explorer that is built from the folder.
        last_good: if a file is damaged, go back to the last save that is whole.

    Returns:
        The run. Its `explorer` is `None` if that holds code which was not given.
    """
    record, saves = folder.read_saved(Path(path).expanduser(), last_good)
    if explorer is not None and "tell" not in dir(explorer):
        if system is not None:
            raise JaxploreError("give the system once, and not as explorer too")
        explorer, system = None, explorer

    given = None if explorer is None else as_explorer(explorer)
    given = given and opening.with_form(given, record.outline.spec)
    explored = given.system if given else loading.system_of(record, saves.folder, system)
    advice = "jaxplore export gives the discoveries without the state"
    search, state, rows = stored.opened(record, saves, given, explored, mesh, advice)
    if explored is not None:
        _warn_of_changes(record, search if given else None, explored, saves.folder)

    rows = rows or discoveries.gathered(saves.blocks(), saves.ids)
    found = discoveries.as_table(rows, saves.is_kept, saves.state)
    options = explored.options if explored else record.outline.options
    run = Run(search and search.as_given, state, with_options(found, options, "params."))
    return run._of(Source(saves, saves.metrics, record, simulate=simulate))


def _warn_of_changes(
    record: Record, explorer: BaseExplorer | None, system: System, place: Path
) -> None:
    """Warn if the code has changed since the run was saved, as a replay would use the new code."""
    now = describe(explorer) if explorer else {"system": describe(system, depth=1)}
    then = record.description["explorer"]
    if not explorer:
        then = {"system": then.get("system", {})}
    if changed := differences(record.description | {"explorer": then}, {"explorer": now}):
        warn(f"{place} was saved with {'; '.join(changed[:3])}, so a replay may differ from it")
