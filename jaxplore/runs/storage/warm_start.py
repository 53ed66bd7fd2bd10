"""What a run begins with from an earlier one, as named arrays. Its folder keeps a copy."""

import dataclasses
import zipfile
from pathlib import Path
from typing import cast

import jax
import numpy as np
from jaxtyping import PyTree

from jaxplore.core.checks import traced
from jaxplore.core.explorer import BaseExplorer
from jaxplore.core.options import with_options
from jaxplore.core.settings import JaxploreError, one_line
from jaxplore.core.start_tables import Table, from_table
from jaxplore.core.starts import StaticArrays, as_starts, check_same_observations, without_unsaved
from jaxplore.core.system import System
from jaxplore.explorers.base import BatchedExplorer
from jaxplore.runs.storage import exports, folder, transfer
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.formats import named
from jaxplore.runs.storage.spreadsheets import table_of

_FIELDS = {"starts": "params", "space_from": "space"}
_OBSERVED, _OPTIONS = "observed", "options"


def of_explorer(explorer: BaseExplorer) -> Columns:
    """The `starts` and the `space_from` that an explorer was given."""
    arrays: Columns = {}
    for field, prefix in _FIELDS.items():
        if isinstance(given := vars(explorer).get(field), StaticArrays):
            arrays |= named(given.arrays, prefix)
    for name, options in explorer.system.options.items():
        if f"params.{name}" in arrays:
            arrays[f"{_OPTIONS}.{name}"] = np.array(options)
    return arrays | {_OBSERVED: np.array(explorer.system.spec.shape)} if arrays else {}


def replaced(explorer: BaseExplorer, **changes: PyTree) -> BaseExplorer:
    """One of our explorers with other fields. If there are none, any explorer as it is."""
    return dataclasses.replace(cast(BatchedExplorer, explorer), **changes) if changes else explorer


def resumed(explorer: BaseExplorer, run: Path) -> BaseExplorer:
    """The explorer that begins as a folder's run did. What it was given must be the same."""
    kept = _read(path) if (path := run / folder.WARM_START).exists() else {}
    for name, given in of_explorer(explorer).items():
        if not (name.startswith(_OPTIONS) or np.array_equal(given, kept.get(name, np.nan))):
            raise JaxploreError(
                f"{run} holds a run with other starts or space_from: only the budget can change"
            )
    kept = with_options(kept, explorer.system.options, "params.")
    return applied(explorer, kept, is_new=False)


def applied(explorer: BaseExplorer, arrays: Columns, is_new: bool = True) -> BaseExplorer:
    """The explorer that begins with these arrays. A new run's budget must exceed its starts."""
    if arrays and not isinstance(explorer, BatchedExplorer):
        raise JaxploreError("only jaxplore's own explorers can begin with an earlier run")
    changes: dict[str, PyTree] = {}
    if params := _part(arrays, "params"):
        starts = _as_params(params, explorer.system)
        changes["starts"] = starts if is_new else StaticArrays(as_starts(starts, explorer.system))
    if trained := _part(arrays, "space"):
        if (space := explorer.goal_space) is None:
            raise JaxploreError("space_from needs a method that has a space")
        spec = explorer.system.spec
        check_same_observations(tuple(arrays[_OBSERVED].tolist()), spec.shape)
        like = jax.eval_shape(lambda: space.init(jax.random.key(0), spec))
        try:
            state = transfer.shaped({"space": without_unsaved(like)}, trained)["space"]
        except JaxploreError as error:
            raise JaxploreError(f"space_from needs the same space and sizes, but {error}") from None
        changes["space_from"] = StaticArrays(state)
    return replaced(explorer, **changes)


def is_a_source(path: Path) -> bool:
    """Whether a path is of a run or of its table, and not of a file of creatures."""
    return path.is_dir() or path.suffix.lower() in (".npz", ".csv")


def parameters(path: Path, is_starred: bool) -> Columns:
    """Those of the discoveries in a run's folder or in an export."""
    if path.is_dir():
        record, saves = folder.read_saved(path)
        columns, _ = exports.selection(saves, [], [], record.outline, images=False)
    else:
        columns = _read(path)
        listed = _part(columns, _OPTIONS)
        options = {name.partition(".")[2]: listed[name].tolist() for name in listed}
        columns = with_options(columns, options, "params.")
    found = _part(columns, "params")
    if path.suffix.lower() == ".csv":  # whose columns may have the parameters' own names
        found = {f"params.{name}": rows for name, rows in columns.items()} | found
    if not found:
        raise JaxploreError(f"start_from must be a run or its export, but {path} has no params")
    if not is_starred:
        return found
    if not (stars := np.char.lower(np.asarray(columns.get("starred", []), str)) == "true").any():
        raise JaxploreError(f"{path} has no starred discovery")
    return {name: rows[stars] for name, rows in found.items()}


def trained_space(path: Path) -> Columns:
    """That of a run's folder, or of the copy that such a folder keeps."""
    if path.is_dir():
        saves = folder.read_saved(path)[1]
        shapes = (np.array(block["observation"].shape[1:]) for _, block in saves.blocks())
        arrays = saves.state | {_OBSERVED: next(shapes, np.zeros(0))}
    else:
        arrays = _read(path)
    if not (found := _part(arrays, "space")):
        raise JaxploreError(f"space_from must be a run whose space learns, which {path} is not")
    return found | {_OBSERVED: arrays[_OBSERVED]}


def _part(arrays: Columns, prefix: str) -> Columns:
    return {name: rows for name, rows in arrays.items() if name.partition(".")[0] == prefix}


def _read(path: Path) -> Columns:
    try:
        if path.suffix.lower() == ".csv":
            return {name.strip(): rows.to_numpy() for name, rows in table_of(path).items()}
        with np.load(path) as arrays:
            return {name: arrays[name] for name in arrays if name != "observation"}
    except JaxploreError:
        raise
    except (EOFError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise JaxploreError(f"{path} is not an export of a run ({one_line(error)})") from error


def _as_params(columns: Columns, system: System) -> PyTree:
    """The starts in a table, with each choice as its option."""
    like = traced("sample", system.sample, jax.eval_shape(lambda: jax.random.key(0)))
    arrays = from_table(cast(Table, columns), named(like), system)
    return with_options(jax.tree.unflatten(jax.tree.structure(like), arrays), system.options)
