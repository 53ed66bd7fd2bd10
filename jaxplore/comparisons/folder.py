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
"""What is read of a run's result."""


def budget_of(out: Path) -> int | None:
    """The budget of the comparison in a folder, if any. One that we would harm is refused."""
    if out.exists() and not out.is_dir():
        raise JaxploreError(f"out must be a folder, but {out} is a file")
    if (out / MARK).exists():
        with contextlib.suppress(DamageError):  # it holds nothing that the results do not
            return read_json(out / MARK, "budget")["budget"]
        return None
    for pattern in folder.RECORD, PATTERNS, _MARKDOWN, _TABLE, _CURVES, _PICTURE, "*/seed-*.npz":
        for taken in out.glob(pattern):
            raise JaxploreError(f"out must be a comparison's or a new folder, but {taken} exists")
    return None


@contextlib.contextmanager
def claimed(out: Path, budget: int) -> Iterator[None]:
    """Be the only writer."""
    out.mkdir(parents=True, exist_ok=True)
    with folder.locked(out):
        write_json(out / MARK, {"budget": budget})
        yield


def run_folder(out: Path, method: str, seed: int) -> Path:
    """Beside this is the run's result, as `.json`."""
    return out / method / f"seed-{seed}"


def read_result(path: Path) -> Json:
    return migrations.comparison_result(read_json(path, *RESULT))


def discoveries_of(run: Path) -> files.Columns:
    """Those of a finished run. Format 1 kept those of an object in a file, and no run's folder."""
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
    """A line for each entry, where indenting would give one to each number."""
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
