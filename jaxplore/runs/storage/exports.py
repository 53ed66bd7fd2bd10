"""A run's discoveries, or some of them, as a file."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxplore.core.options import with_options
from jaxplore.core.settings import JaxploreError, warn
from jaxplore.core.verdicts import BOUNDED, Verdict
from jaxplore.runs.storage import files, verdicts
from jaxplore.runs.storage.discoveries import table
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.saves import Saves
from jaxplore.runs.storage.steering import Steering


def as_words(classes: Sequence[str] | None) -> list[str]:
    """The names of classes as people type and read them."""
    return [name.replace("_", "-") for name in classes or ()]


def check_name(out: Path) -> None:
    if out.suffix.lower() not in (".npz", ".csv", ".json"):
        raise JaxploreError(f"out must end in .npz, .csv or .json, not {out.name!r}")
    files.require_new(out)


def selection(
    saves: Saves, only: Sequence[str], ids: Sequence[int], classes: list[str], images: bool
) -> tuple[Columns, np.ndarray]:
    """All the columns; and a mask of what `only` or `ids` name, or of all if both are empty."""
    stars, current = Steering.read(saves.folder).stars, saves.ids
    others = np.setdiff1d([id for id in (*stars, *ids) if 0 <= id < saves.total("count")], current)
    replaced = [id for id, *_ in saves.find(others)] if len(others) else []
    options = saves.notes[-1].get("outline", {}).get("options", {}) if saves.notes else {}
    columns = with_options(table(saves, images, replaced), options, "params.")
    every = np.hstack([current, np.array(replaced, np.int32)])
    for id in set(ids) - set(every.tolist()):
        raise saves.no_such(id)
    if replaced:
        columns["elite"] = np.arange(len(every)) < len(current)
    opinions = _opinions(saves, every, stars)
    columns = {f"measures.{name}" if name in opinions else name: x for name, x in columns.items()}
    columns = {"id": every} | columns | opinions
    is_kept = np.pad(saves.is_kept, (0, len(replaced)), constant_values=True)
    return columns, _selected(columns, only, ids, classes) & is_kept


def write(out: Path, columns: Columns, wanted: np.ndarray) -> None:
    """Write the wanted rows to a new .npz or .csv file."""
    if not wanted.all():
        columns = {name: values[wanted] for name, values in columns.items()}
    with files.new_file(out) as partial:
        writer = files.write_npz if out.suffix.lower() == ".npz" else _write_csv
        writer(partial, columns)


def _opinions(saves: Saves, ids: np.ndarray, stars: dict[int, str]) -> Columns:
    """Columns for the triage and for the stars, if there are any."""
    columns: Columns = {}
    if judged := verdicts.read(saves.folder, saves.total("count")):
        rows = zip(*(judged.get(id, Verdict("")) for id in ids.tolist()), strict=True)
        columns |= zip(Verdict._fields, map(np.array, rows), strict=True)
    if stars:
        if unsaved := [str(id) for id in stars if id not in ids]:
            warn(f"the starred discoveries {', '.join(unsaved)} are in no save, and are left out")
        columns["starred"] = np.isin(ids, list(stars))
        columns["note"] = np.array([stars.get(id, "") for id in ids.tolist()], str)
    return columns


def _selected(
    columns: Columns, only: Sequence[str], ids: Sequence[int], classes: list[str]
) -> np.ndarray:
    wanted = np.isin(columns["id"], ids) | (not (only or ids))
    for name in only:
        if name == "starred":
            wanted |= columns.get("starred", False)
        elif name in classes:
            wanted |= columns["label"] == classes.index(name)
        else:
            wanted |= np.isin(columns.get("fate", ""), BOUNDED if name == "bounded" else name)
    return wanted


def _write_csv(path: Path, columns: Columns) -> None:
    """A column for each number, and for each entry of an array."""
    flat: dict[str, Any] = {}
    for name, values in columns.items():
        for index in np.ndindex(values.shape[1:]):
            flat[".".join([name, *map(str, index)])] = values[:, *index]
    for name, values in flat.items():
        if values.dtype.kind == "U":  # or a spreadsheet would take some notes for formulas
            flat[name] = [
                f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text for text in values
            ]
    files.write_csv(path, itertools.chain([list(flat)], zip(*flat.values(), strict=True)))
