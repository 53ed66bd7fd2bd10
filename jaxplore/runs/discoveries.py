"""What a saved run found, as a table of arrays: for `load`, and for exports."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from jaxplore.core.archive import Archive
from jaxplore.core.protocols import Explorer
from jaxplore.core.settings import JaxploreError
from jaxplore.runs import files, folder, machine, runner
from jaxplore.runs.files import Columns
from jaxplore.runs.saves import Saves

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
    machine.check_memory(explorer, "jaxplore export gives the discoveries without the state")
    return Run(explorer, runner.saved_state(explorer, record.experiment.seed, saves), table(saves))


def table(saves: Saves, images: bool = True) -> Columns:
    """The saved discoveries, with their lineage and their places in the space."""
    stored: Columns = {"parent": np.zeros(saves.total("count"), np.int32)}
    first = 0
    for block in saves.blocks(images):
        for name, rows in block.items():
            rows = _plain(rows)
            if name not in stored:
                stored[name] = np.empty((saves.total("count"), *rows.shape[1:]), rows.dtype)
            stored[name][first : first + len(rows)] = rows
        first += len(block["parent"])

    columns = {"parent": stored.pop("parent")}
    columns |= _lineage(columns["parent"])
    for name in ("leaf", "code", "error"):
        if f"encodings.{name}" in saves.state:
            columns[name] = saves.state[f"encodings.{name}"]
    columns |= {column_name(name): values for name, values in stored.items()}
    return dict(sorted(columns.items(), key=lambda column: column[0].startswith("params")))


def of_archive(archive: Archive) -> Columns:
    """`table` for an archive in memory, with no places in a space."""
    fields = files.named(archive)
    count = int(fields.pop("count"))
    columns = {column_name(name): _plain(np.asarray(rows)[:count]) for name, rows in fields.items()}
    return columns | _lineage(columns["parent"])


def _plain(rows: np.ndarray) -> np.ndarray:
    is_bfloat16 = rows.dtype.kind == "V"  # which is all that NumPy and its files know of that
    return rows.view(jnp.bfloat16).astype(np.float32) if is_bfloat16 else rows


def column_name(stored: str) -> str:
    """A measure goes by its own name, unless that is taken or could be read as a formula."""
    kind, _, name = stored.partition(".")
    return name if kind == "measures" and name.isidentifier() and name not in _OWN_NAMES else stored


def _lineage(parents: np.ndarray) -> Columns:
    founder, depth = np.arange(len(parents), dtype=np.int32), np.zeros(len(parents), np.int32)
    for row in np.flatnonzero(parents >= 0):
        founder[row], depth[row] = founder[parents[row]], depth[parents[row]] + 1
    return {"founder": founder, "depth": depth}
