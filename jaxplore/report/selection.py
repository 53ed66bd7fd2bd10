"""Selecting the discoveries that a figure or a table shows."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
from jaxtyping import PyTree

from jaxplore.core.settings import JaxploreError, Setting
from jaxplore.core.system import System
from jaxplore.core.verdicts import BOUNDED, BY_FATE, Verdict
from jaxplore.report.snapshot import Snapshot


def members(snapshot: Snapshot, only: PyTree) -> np.ndarray:
    """A mask of the rows that `only` names: a class, a node, a fate, some ids, or a mask."""
    if only is None:
        return np.ones(snapshot.count, bool)
    if isinstance(only, str):
        return _by_name(snapshot, only.replace("_", "-"))
    given = as_array(only)
    if given.dtype == bool:
        if given.shape != (snapshot.count,):
            raise JaxploreError(
                f"a mask must have a flag for each of the {snapshot.count:,} discoveries, "
                f"not the shape {given.shape}"
            )
        # A column of a table may have been sorted, and its index says which ids it is of.
        is_a_column = hasattr(only, "iloc")
        return np.isin(snapshot.ids, only.index[given]) if is_a_column else given
    if unknown := given.ravel()[~np.isin(given.ravel(), snapshot.ids)].tolist():
        id = unknown[0]
        Setting(0, "", 0, int(snapshot.ids.max(initial=-1))).check("an id", id)
        raise JaxploreError(f"an id must be that of an elite, not {id}")
    return np.isin(snapshot.ids, given)


def as_array(only: PyTree) -> np.ndarray:
    """Ids or a mask as an array. Some rows of a run's table stand for their ids."""
    return np.asarray(only.index if hasattr(only, "columns") else only)


def triaged(
    snapshot: Snapshot, known: Collection[int] = (), progress: bool = False
) -> Iterator[dict[int, Verdict]]:
    """Triage the discoveries that are not in `known`, and yield their verdicts in batches."""
    return (snapshot.system or System()).triage(
        snapshot.archive, known, snapshot.hardware, progress
    )


def with_fate(verdicts: Mapping[int, Verdict], fate: str) -> list[int]:
    fates = BOUNDED if fate == "bounded" else (fate,)
    return [id for id, verdict in verdicts.items() if verdict.fate in fates]


def _by_name(snapshot: Snapshot, name: str) -> np.ndarray:
    fates = BY_FATE if snapshot.fates else ()
    if not snapshot.classes and len(snapshot.names) == 1 and name != "0":
        raise JaxploreError("only names a class, but this system has none")
    Setting("", "", choices=(*snapshot.classes, *snapshot.names, *fates)).check("only", name)
    if name in snapshot.classes:
        return np.asarray(snapshot.labels == snapshot.classes.index(name))
    if name in snapshot.names:
        return snapshot.members(name)
    batches = triaged(snapshot)
    return np.isin(snapshot.ids, [id for batch in batches for id in with_fate(batch, name)])
