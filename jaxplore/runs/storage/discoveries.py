"""What a saved run found, as a table of arrays: for `load`, and for exports."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from jaxplore.core.archive import Archive
from jaxplore.core.protocols import Explorer
from jaxplore.core.settings import JaxploreError, warn
from jaxplore.runs.experiments import fingerprints
from jaxplore.runs.running import memory, runner
from jaxplore.runs.storage import files, folder
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.saves import Saves

_OWN_NAMES = {"id", "step", "parent", "founder", "depth", "trainable", "key", "observation"}
_OWN_NAMES |= {"params", "leaf", "code", "error", "starred", "note"}


class Run(NamedTuple):
    """A run as of its last save."""

    explorer: Explorer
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
        explorer: for a run whose script built its own explorer, that explorer.
        mesh: devices for the explorer that is built from the run's settings.
        last_good: if a file is damaged, go back to the last save that is whole.
    """
    record, saves = folder.read_saved(Path(path).expanduser(), last_good)
    if explorer is None:
        if record.own_explorer:
            raise JaxploreError(f"a script built the explorer of {path}: call load(path, explorer)")
        explorer = record.experiment.explorer(mesh)
    memory.check(explorer, "jaxplore export gives the discoveries without the state")
    state = runner.saved_state(explorer, record.experiment.seed, saves)
    if programs := saves.notes[-1].get("programs"):
        own = record.own_explorer
        now = fingerprints.of_explorer(explorer) if own else fingerprints.of_system(explorer.system)
        if changed := fingerprints.changed(programs, now):
            warn(f"changed since {path} was saved: {', '.join(changed)}")
    return Run(explorer, state, table(saves))


def table(saves: Saves, images: bool = True) -> Columns:
    """The saved discoveries, with their lineage and their places in the space."""
    count = saves.total("count")
    stored: Columns = {"parent": np.full(count, -1, np.int32)}
    for first, block in saves.blocks(images):
        for name, rows in block.items():
            rows = _plain(rows)
            if name not in stored:
                stored[name] = np.zeros((count, *rows.shape[1:]), rows.dtype)
            stored[name][first : first + len(rows)] = rows

    columns = {"parent": stored.pop("parent")}
    columns |= _lineage(columns["parent"], saves.is_kept)
    for name, unknown in ("leaf", -1), ("code", np.nan), ("error", np.nan):
        # The last whole state of a damaged run may be older than its last discoveries.
        if (places := saves.state.get(f"encodings.{name}")) is not None:
            columns[name] = np.full((count, *places.shape[1:]), unknown, places.dtype)
            columns[name][: len(places)] = places
    columns |= {column_name(name): values for name, values in stored.items()}
    return dict(sorted(columns.items(), key=lambda column: column[0].startswith("params")))


def of_archive(archive: Archive) -> Columns:
    """`table` for an archive in memory, with no places in a space."""
    fields = files.named(archive)
    count = int(fields.pop("count"))
    columns = {column_name(name): _plain(np.asarray(rows)[:count]) for name, rows in fields.items()}
    return columns | _lineage(columns["parent"], np.ones(count, bool))


def _plain(rows: np.ndarray) -> np.ndarray:
    is_bfloat16 = rows.dtype.kind == "V"  # which is all that NumPy and its files know of that
    return rows.view(jnp.bfloat16).astype(np.float32) if is_bfloat16 else rows


def column_name(stored: str) -> str:
    """A measure goes by its own name, unless that is taken or could be read as a formula."""
    kind, _, name = stored.partition(".")
    return name if kind == "measures" and name.isidentifier() and name not in _OWN_NAMES else stored


def _lineage(parents: np.ndarray, is_kept: np.ndarray) -> Columns:
    """Both are −1 where an ancestor is lost."""
    founder, depth = np.arange(len(parents), dtype=np.int32), np.zeros(len(parents), np.int32)
    founder[~is_kept] = -1
    for row in np.flatnonzero(parents >= 0):
        founder[row], depth[row] = founder[parents[row]], depth[parents[row]] + 1
    return {"founder": founder, "depth": np.where(founder < 0, np.int32(-1), depth)}
