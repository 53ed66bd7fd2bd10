"""A run's discoveries, or some of them, as a file."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxplore.core.settings import JaxploreError, warn
from jaxplore.core.verdicts import BOUNDED, FATES, Verdict
from jaxplore.runs.storage import files, verdicts
from jaxplore.runs.storage.discoveries import table
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.saves import Saves
from jaxplore.runs.storage.steering import Steering

BY_FATE = "bounded", *FATES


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
    columns = table(saves, images)
    columns |= _opinions(saves.folder, len(columns["parent"]))
    return columns, _selected(columns, only, ids, classes) & saves.is_kept


def write(out: Path, columns: Columns, wanted: np.ndarray) -> None:
    """Write the wanted rows to a new .npz or .csv file."""
    if not wanted.all():
        columns = {name: values[wanted] for name, values in columns.items()}
    with files.new_file(out) as partial:
        writer = files.write_npz if out.suffix.lower() == ".npz" else _write_csv
        writer(partial, {"id": np.flatnonzero(wanted)} | columns)


def _opinions(folder: Path, count: int) -> Columns:
    """Columns for the triage and for the stars, if there are any."""
    columns: Columns = {}
    if judged := verdicts.read(folder, count):
        rows = zip(*(judged.get(row, Verdict("")) for row in range(count)), strict=True)
        columns |= zip(Verdict._fields, map(np.array, rows), strict=True)
    if stars := Steering.read(folder).stars:
        if unsaved := [str(row) for row in stars if row >= count]:
            warn(f"the starred discoveries {', '.join(unsaved)} are in no save, and are left out")
        columns["starred"] = np.isin(np.arange(count), list(stars))
        columns["note"] = np.array([stars.get(row, "") for row in range(count)], str)
    return columns


def _selected(
    columns: Columns, only: Sequence[str], ids: Sequence[int], classes: list[str]
) -> np.ndarray:
    count = len(columns["parent"])
    wanted = np.full(count, not (only or ids))
    for row in ids:
        if not 0 <= row < count:
            raise JaxploreError(f"id must be from 0 to {count - 1}, not {row}")
        wanted[row] = True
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
    if "note" in flat:  # or a spreadsheet would take some for formulas
        flat["note"] = [
            f"'{note}" if note.lstrip().startswith(tuple("=+-@")) else note for note in flat["note"]
        ]
    files.write_csv(path, itertools.chain([list(flat)], zip(*flat.values(), strict=True)))
