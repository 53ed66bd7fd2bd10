"""Which discoveries a figure or a table is of."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxplore.analysis import triage
from jaxplore.core.offers import HasFates, offers
from jaxplore.core.settings import JaxploreError, Setting
from jaxplore.core.verdicts import BOUNDED, BY_FATE, Verdict
from jaxplore.report.snapshot import Snapshot


def members(snapshot: Snapshot, only: Any) -> np.ndarray:
    """A mask of the rows that `only` names: a class, a node, a fate, some ids, or a mask."""
    if only is None:
        return np.ones(snapshot.count, bool)
    if isinstance(only, str):
        return _by_name(snapshot, only.replace("_", "-"))
    given = np.asarray(only.index if hasattr(only, "columns") else only)  # a table's rows
    if given.dtype == bool:
        if given.shape != (snapshot.count,):
            raise JaxploreError(
                f"a mask must have a flag for each of the {snapshot.count:,} discoveries, "
                f"not the shape {given.shape}"
            )
        labels = getattr(only, "index", None)  # a column of a table that may have been sorted
        return given if labels is None or callable(labels) else np.isin(snapshot.ids, labels[given])
    for id in given.ravel()[~np.isin(given.ravel(), snapshot.ids)].tolist():
        Setting(0, "", 0, int(snapshot.ids.max(initial=-1))).check("an id", id)
        raise JaxploreError(f"an id must be that of an elite, not {id}")
    return np.isin(snapshot.ids, given)


def with_fate(verdicts: Mapping[int, Verdict], fate: str) -> list[int]:
    fates = BOUNDED if fate == "bounded" else (fate,)
    return [id for id, verdict in verdicts.items() if verdict.fate in fates]


def _by_name(snapshot: Snapshot, name: str) -> np.ndarray:
    fates = BY_FATE if offers(snapshot.explorer.system, HasFates) else ()
    if not snapshot.classes and len(snapshot.names) == 1 and name != "0":
        raise JaxploreError("only names a class, but this system has none")
    Setting("", "", choices=(*snapshot.classes, *snapshot.names, *fates)).check("only", name)
    if name in snapshot.classes:
        return np.asarray(snapshot.labels == snapshot.classes.index(name))
    if name in snapshot.names:
        return snapshot.members(name)
    batches = triage.of_state(snapshot.explorer, snapshot.state)
    return np.isin(snapshot.ids, [id for batch in batches for id in with_fate(batch, name)])
