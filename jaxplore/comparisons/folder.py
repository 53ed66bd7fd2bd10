"""The folder of a comparison. docs/comparing.md describes the format."""

import contextlib
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxplore.comparisons import tables
from jaxplore.core.settings import JaxploreError, Json
from jaxplore.runs.storage import discoveries, files, folder, migrations
from jaxplore.runs.storage.saves import DamageError

FORMAT = 2

MARK = "comparison.json"
PATTERNS = "independent-set.npz"
_MARKDOWN, _TABLE, _CURVES, _PICTURE = "table.md", "table.csv", "curves.csv", "curves.png"
RESULT = "settings", "hardware", "summary", "rollouts", "patterns", "curves"
"""The entries that a run's result must have."""


def budget_of(out: Path) -> int | None:
    """The budget of the comparison in a folder, or `None` if there is none.

    A folder with other files that a comparison would overwrite is refused.
    """
    if out.exists() and not out.is_dir():
        raise JaxploreError(f"out must be a folder, but {out} is a file")
    if (out / MARK).exists():
        with contextlib.suppress(DamageError):  # the results hold the budget too
            return read_json(out / MARK, "budget")["budget"]
        return None
    for pattern in folder.RECORD, PATTERNS, _MARKDOWN, _TABLE, _CURVES, _PICTURE, "*/seed-*.npz":
        if taken := next(out.glob(pattern), None):
            raise JaxploreError(f"out must be a comparison's or a new folder, but {taken} exists")
    return None


@contextlib.contextmanager
def claimed(out: Path, budget: int | None) -> Iterator[None]:
    """Lock the folder against other writers, and mark it as a comparison's."""
    out.mkdir(parents=True, exist_ok=True)
    with folder.locked(out):
        if budget is not None or not (out / MARK).exists():
            write_json(out / MARK, {"budget": budget})
        yield


def run_folder(out: Path, method: str, seed: int) -> Path:
    """The folder of one run. Its result lies beside it, with the suffix `.json`."""
    return out / method / f"seed-{seed}"


def read_result(path: Path) -> Json:
    return migrations.comparison_result(read_json(path, *RESULT))


def discoveries_of(run: Path) -> files.Columns:
    """Read the discoveries of a finished run.

    In format 1, a method that was given as an object had no run folder, and kept its discoveries in
    an `.npz` file.
    """
    if folder.holds_run(run):
        return discoveries.table(folder.read_saved(run)[1])
    return read_npz(run.with_suffix(".npz"))


def read_npz(path: Path) -> files.Columns:
    try:
        with np.load(path) as columns:
            return dict(columns)
    except (EOFError, ValueError, zipfile.BadZipFile) as error:
        raise DamageError(path, "is damaged: delete it, and any .json of its name") from error


def read_json(path: Path, *parts: str) -> Json:
    try:
        values = json.loads(path.read_bytes())
        is_newer = values["format"] > FORMAT
        is_whole = values.keys() >= set(parts)
    except (KeyError, TypeError, ValueError):
        is_newer = is_whole = False
    if is_newer:
        raise JaxploreError(
            f"{path} has format {values['format']}, but this jaxplore reads only up to {FORMAT}: "
            "upgrade it"
        )
    if not is_whole:
        raise DamageError(path, "is damaged: delete it, and it is made again")
    return values


def write_json(path: Path, values: Json) -> None:
    """Write JSON with a line for each entry. Indenting would give a line to each number."""
    lines = [
        f"{json.dumps(name)}: {json.dumps(value, ensure_ascii=False)}"
        for name, value in ({"format": FORMAT} | values).items()
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    with files.whole(path) as partial:
        partial.write_text("{\n " + ",\n ".join(lines) + "\n}\n", "utf-8")


def write_tables(out: Path, comparison: tables.Comparison) -> None:
    with files.whole(out / _MARKDOWN) as partial:
        partial.write_text(str(comparison), "utf-8")
    for name, rows in (_TABLE, tables.table_rows), (_CURVES, tables.curve_rows):
        with files.whole(out / name) as partial:
            files.write_csv(partial, rows(comparison))
    with files.whole(out / _PICTURE) as partial:
        comparison.figure().savefig(partial)
