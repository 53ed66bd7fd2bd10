"""What a run found, as a table of arrays: for `run`, `load` and exports."""

from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxplore.core.hardware import Hardware
from jaxplore.runs.storage import transfer
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.saves import Saves

_OWN_NAMES = {"id", "step", "parent", "founder", "depth", "trainable", "key", "observation"}
_OWN_NAMES |= {"params", "leaf", "code", "error", "starred", "note"}


def table(saves: Saves, images: bool = True) -> Columns:
    """The saved discoveries, with their lineage and their places in the space."""
    return _table(saves.blocks(images), saves.is_kept, saves.state)


def of_state(state: Any, hardware: Hardware) -> Columns:
    """The `table` that a save of this state would give."""
    blocks, is_kept = (
        transfer.blocks(state.archive, 0, hardware),
        np.ones(int(state.archive.count), bool),
    )
    return _table(blocks, is_kept, transfer.beside_archive(state, hardware))


def _table(blocks: Iterator[tuple[int, Columns]], is_kept: np.ndarray, rest: Columns) -> Columns:
    count = len(is_kept)
    stored: Columns = {"parent": np.full(count, -1, np.int32)}
    for first, block in blocks:
        for name, rows in block.items():
            rows = _plain(rows)
            if name not in stored:
                stored[name] = np.zeros((count, *rows.shape[1:]), rows.dtype)
            stored[name][first : first + len(rows)] = rows

    columns = {"parent": stored.pop("parent")}
    columns |= _lineage(columns["parent"], is_kept)
    for name, unknown in ("leaf", -1), ("code", np.nan), ("error", np.nan):
        # The last whole state of a damaged run may be older than its last discoveries.
        if (places := rest.get(f"encodings.{name}")) is not None:
            columns[name] = np.full((count, *places.shape[1:]), unknown, places.dtype)
            columns[name][: len(places)] = places
    columns |= {column_name(name): values for name, values in stored.items()}
    return dict(sorted(columns.items(), key=lambda column: column[0].startswith("params")))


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
