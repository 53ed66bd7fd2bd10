"""A run's discoveries, or some of them, as a file."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxplore.core.settings import JaxploreError, warn
from jaxplore.runs.storage import files, triage
from jaxplore.runs.storage.discoveries import table
from jaxplore.runs.storage.files import Columns
from jaxplore.runs.storage.saves import Saves
from jaxplore.runs.storage.steering import Steering
from jaxplore.systems.lenia import CLASSES, Verdict
from jaxplore.systems.lenia.creature_files import as_json, as_text
from jaxplore.systems.lenia.fates import BOUNDED, FATES

BY_CLASS = tuple(name.replace("_", "-") for name in CLASSES)
BY_FATE = "bounded", *FATES
SELECTIONS = *BY_CLASS, *BY_FATE, "starred"


def check_name(out: Path) -> None:
    if out.suffix.lower() not in (".npz", ".csv", ".json"):
        raise JaxploreError(f"out must end in .npz, .csv or .json, not {out.name!r}")
    files.require_new(out)


def export(saves: Saves, out: Path, only: Sequence[str], ids: Sequence[int], system: Any) -> int:
    """Write a new file, of the kind that its name says. Returns how many discoveries it has.

    Args:
        only, ids: if there are any, just the discoveries that one of them selects.
        system: the run's. Only a .json file needs it.
    """
    kind = out.suffix.lower()
    columns = table(saves, images=kind == ".npz")
    columns |= _opinions(saves.folder, len(columns["parent"]))
    wanted = _selected(columns, only, ids) & saves.is_kept
    with files.new_file(out) as partial:
        if kind == ".json":
            with partial.open("w", encoding="utf-8") as file:
                file.writelines(as_text(_entries(system, saves, wanted, columns)))
        else:
            if not wanted.all():
                columns = {name: values[wanted] for name, values in columns.items()}
            write = files.write_npz if kind == ".npz" else _write_csv
            write(partial, {"id": np.flatnonzero(wanted)} | columns)
    return int(wanted.sum())


def _opinions(folder: Path, count: int) -> Columns:
    """Columns for the triage and for the stars, if there are any."""
    columns: Columns = {}
    if verdicts := triage.read(folder, count):
        rows = zip(*(verdicts.get(row, Verdict("")) for row in range(count)), strict=True)
        columns |= zip(Verdict._fields, map(np.array, rows), strict=True)
    if stars := Steering.read(folder).stars:
        if unsaved := [str(row) for row in stars if row >= count]:
            warn(f"the starred discoveries {', '.join(unsaved)} are in no save, and are left out")
        columns["starred"] = np.isin(np.arange(count), list(stars))
        columns["note"] = np.array([stars.get(row, "") for row in range(count)], str)
    return columns


def _selected(columns: Columns, only: Sequence[str], ids: Sequence[int]) -> np.ndarray:
    count = len(columns["parent"])
    wanted = np.full(count, not (only or ids))
    for row in ids:
        if not 0 <= row < count:
            raise JaxploreError(f"id must be from 0 to {count - 1}, not {row}")
        wanted[row] = True
    for name in only:
        if name == "starred":
            wanted |= columns.get("starred", False)
        elif name in BY_CLASS:
            wanted |= columns["label"] == BY_CLASS.index(name)
        else:
            wanted |= np.isin(columns.get("fate", ""), BOUNDED if name == "bounded" else name)
    return wanted


def _entries(system: Any, saves: Saves, wanted: np.ndarray, columns: Columns) -> Iterator[dict]:
    for row, creature in triage.creatures(system, saves, wanted):
        known = {name: values[row] for name, values in columns.items()}
        name = str(known.get("note", "")) or f"{BY_CLASS[known['label']]} {row}"
        verdict = {part: known[part].item() for part in Verdict._fields if known.get("fate")}
        yield as_json(creature) | {"code": f"#{row}", "name": name} | verdict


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
