"""Growing an archive of elites before it is full, if it has fewer rows than there are slots."""

import sys

import numpy as np

from jaxplore.core.explorer import BaseExplorer, ExplorerState
from jaxplore.runs.running import memory


def steps_with_room(explorer: BaseExplorer, state: ExplorerState) -> int:
    """How many steps may be made before a new elite could find no row."""
    if state.archive.capacity >= explorer.possible_elites:
        return sys.maxsize
    return (state.archive.capacity - int(np.asarray(state.archive.count))) // explorer.batch_size


def with_more_room(explorer: BaseExplorer, state: ExplorerState) -> ExplorerState:
    """The state with rows for two more batches. Only its shapes change.

    Raises:
        JaxploreError: if that does not fit in memory. The state is then as it was.
    """
    larger = explorer.with_room_for(int(np.asarray(state.archive.count)) + 2 * explorer.batch_size)
    memory.check(larger)
    return larger.enlarge(state)
