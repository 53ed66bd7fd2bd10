"""An archive of elites with fewer rows than its container has slots grows before it is full."""

import sys
from typing import Any

import numpy as np

from jaxplore.core.offers import Grows, offers
from jaxplore.runs.running import memory
from jaxplore.runs.storage.saves import Saves


def with_room_for_the_saved(explorer: Any, saves: Saves) -> Any:
    """The explorer whose `init` has a row for each saved elite."""
    return explorer.with_room_for(len(saves.ids)) if offers(explorer, Grows) else explorer


def steps_with_room(explorer: Any, state: Any) -> int:
    """How many steps may be made before a new elite could find no row."""
    if not offers(explorer, Grows) or state.archive.capacity >= explorer.possible_elites:
        return sys.maxsize
    return (state.archive.capacity - int(np.asarray(state.archive.count))) // explorer.batch_size


def with_more_room(explorer: Any, state: Any) -> Any:
    """The state with rows for two more batches. Only its shapes change.

    Raises:
        JaxploreError: if that does not fit in memory. The state is then as it was.
    """
    larger = explorer.with_room_for(int(np.asarray(state.archive.count)) + 2 * explorer.batch_size)
    memory.check(larger)
    return larger.enlarge(state)
