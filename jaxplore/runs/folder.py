"""The folder of a run, and exports from it."""

import contextlib
import csv
import itertools
import json
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxplore.core.settings import JaxploreError
from jaxplore.runs.results import Columns

SETTINGS = "settings.json"
SUMMARY = "summary.json"
DISCOVERIES = "discoveries.npz"
TREE = "tree.png"
POSITIONS = "positions.png"
RECONSTRUCTIONS = "reconstructions.png"
GALLERY = "gallery{}.png"


def unused_folder(name: str) -> Path:
    """`runs/NAME`, or else the first of `runs/NAME-2`, `runs/NAME-3`, ... that does not exist."""
    candidates = (Path("runs", name if n == 1 else f"{name}-{n}") for n in itertools.count(1))
    return next(folder for folder in candidates if not folder.exists())


@contextlib.contextmanager
def claimed(folder: Path, settings: dict[str, Any]) -> Iterator[None]:
    """Make a folder a new run's, by writing its settings there. Nothing is ever overwritten.

    A run that fails, and so has nothing to save, gives the folder back.
    """
    if folder.exists() and not folder.is_dir():
        raise JaxploreError(f"out must be a folder, but {folder} is a file")
    for pattern in (
        SETTINGS,
        SUMMARY,
        DISCOVERIES,
        TREE,
        POSITIONS,
        RECONSTRUCTIONS,
        GALLERY.format("*"),
    ):
        for taken in folder.glob(pattern):
            raise JaxploreError(
                f"out must be a folder without a run, but {folder} holds one ({taken.name})"
            )
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / SETTINGS, settings)
    try:
        yield
    except BaseException:
        (folder / SETTINGS).unlink()
        if is_new:
            folder.rmdir()
        raise


def read_discoveries(folder: Path) -> Columns:
    if not (folder / DISCOVERIES).is_file():
        raise JaxploreError(f"{folder} is not the folder of an ended run: it has no {DISCOVERIES}")
    try:
        with (folder / DISCOVERIES).open("rb") as file, np.load(file) as stored:
            return {"parent": stored["parent"], **stored}
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError, zlib.error) as error:
        raise JaxploreError(f"{folder / DISCOVERIES} is damaged or cut short") from error


def export(folder: Path, out: Path) -> int:
    """Write a run's discoveries to a new file, of the kind that its name says. Returns how many."""
    write = {".npz": write_npz, ".csv": _write_csv}.get(out.suffix.lower())
    if write is None:
        raise JaxploreError(f"out must end in .npz or .csv, not {out.name!r}")
    if out.exists():
        raise JaxploreError(f"out must be a new file, but {out} exists")
    found = read_discoveries(folder)
    out.parent.mkdir(parents=True, exist_ok=True)
    write(out, found)
    return len(found["parent"])


def write_json(path: Path, values: dict[str, Any]) -> None:
    with path.open("x", encoding="utf-8") as file:
        print(json.dumps(values, indent=2, ensure_ascii=False), file=file)


def write_npz(path: Path, columns: Columns) -> None:
    with _whole(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **columns)


def _write_csv(path: Path, columns: Columns) -> None:
    """A column for each number and for each entry of a vector. Matrices and images are left out."""
    table = {"id": np.arange(len(columns["parent"]))}
    for name, values in columns.items():
        if values.ndim == 1:
            table[name] = values
        elif values.ndim == 2:
            table |= {f"{name}.{index}": entry for index, entry in enumerate(values.T)}
    with _whole(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([table, *zip(*table.values(), strict=True)])


@contextlib.contextmanager
def _whole(path: Path) -> Iterator[Path]:
    """Where to write a file, so that it gets its name only once it is complete."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        partial.rename(path)
    finally:
        partial.unlink(missing_ok=True)
