"""The fates of many discoveries, for a system that can tell them."""

import itertools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from jaxplore.core.classes import featured_label
from jaxplore.core.control import take
from jaxplore.core.hardware import Hardware
from jaxplore.core.offers import HasFates, hardware_of, offers
from jaxplore.core.settings import JaxploreError
from jaxplore.core.verdicts import Verdict

_EACH_DEVICE = 16


def in_batches(
    system: Any, waiting: Iterator[tuple[int, Any]], count: int, hardware: Hardware, progress: bool
) -> Iterator[dict[int, Verdict]]:
    """By id, the verdicts on so many creatures, some at a time."""
    size = min(_EACH_DEVICE * hardware.devices, count)
    with tqdm(total=count, unit=" animals", disable=not (progress and count)) as bar:
        while batch := dict(itertools.islice(waiting, size)):
            full = list(itertools.islice(itertools.cycle(batch.values()), size))  # one shape
            yield dict(zip(batch, system.verdicts(full, hardware), strict=False))
            bar.update(len(batch))


def of_state(
    explorer: Any, state: Any, known: Any = (), progress: bool = False
) -> Iterator[dict[int, Verdict]]:
    """`in_batches` for the animals of a state, but for those whose ids are known."""
    if not offers(system := explorer.system, HasFates):
        raise JaxploreError("only the discoveries of Lenia have fates")
    archive, ids, hardware = state.archive, state.archive.ids(), hardware_of(explorer)
    is_animal = np.asarray(archive.measures["label"])[: len(ids)] == featured_label(system)
    rows = np.flatnonzero(is_animal & ~np.isin(ids, list(known))).tolist()
    params = jax.device_get(archive.params)
    waiting = (
        (int(ids[row]), system.creature(take(params, (row, ...)), archive.observation[row]))
        for row in rows
    )
    return in_batches(system, waiting, len(rows), hardware, progress)
